"""Tasks keep their word through odd answers, outages, moved files and a wrong clock."""

import shutil
from datetime import timedelta
from itertools import pairwise

import pytest

from retinue.agents.history import changes
from retinue.agents.history.changes import OWNER, Author
from retinue.agents.profile import edits
from retinue.agents.tasks import files, inbox
from tests.daemon.world import NEW_YORK, march
from tests.support.standin import http_error, reply, tool

HOUR, YEAR = timedelta(hours=1), timedelta(days=365)
SILENCE = "NOTHING_TO_REPORT"


async def told(world):
    return [each.text for each in await world.query(inbox.newest, 99)]


async def test_a_run_is_quiet_only_if_the_model_said_so_and_nothing_else(world, api):
    mixed = f"The boiler is overdue.\nGarden: {SILENCE}"
    api.script(f"**{SILENCE}.**", f"```\n{SILENCE}\n```", mixed, reply("Cut", stop="max_tokens"))
    api.script(reply("It leaks.", tool("memory_read")), SILENCE)
    world.task("t", every="1h", prompt="Check")
    async with world.running():
        await world.run_until(march(10, 5))
        assert await told(world) == [
            mixed,
            "Cut\n\n[The reply was cut at its length limit.]",
            "It leaks.",
        ]


async def test_an_empty_reply_fails_and_the_prompts_own_words_arrive(world, api):
    api.script(reply())
    world.task("t", at="2027-03-10", prompt="Call Ana")
    async with world.running():
        assert [run.outcome for run in await world.runs("t")] == ["failed"]
        assert (await told(world))[0].startswith("Call Ana")


@pytest.mark.parametrize("action", [{"prompt": "Check"}, {"pulse": True}])
async def test_an_outage_backs_off_and_recovers(world, api, action):
    (world.agent / "knowledge/kb").mkdir()
    (world.agent / "agent.toml").write_text('[knowledge.kb]\npath = "knowledge/kb"\n')
    world.configure("[model]\nretry_seconds = 0\n")
    api.script(*[http_error(529, "overloaded_error")] * 4, '{"findings": []}')
    world.task("t", every="1h", **action)
    async with world.running():
        await world.run_until(march(10, 13))
        assert [(b - a) / HOUR for a, b in pairwise(await world.starts("t"))] == [1, 2, 4, 4, 1]
        assert sum("keeps trying" in text for text in await told(world)) == 1


async def test_a_finished_task_stays_finished_wherever_its_file_goes(world):
    world.task("t", at="2027-03-10T00:00", remind="Pills")
    world.task("late", at="2027-03-01T00:00", remind="Pills", missed="skip")
    async with world.running():
        assert await told(world) == ["Pills"]
    shutil.rmtree(world.agent / "sessions")
    (world.agent / "sessions").mkdir()
    shutil.copy(world.agent / "tasks/t.toml", world.agent / "tasks/copy.toml")
    world.configure(zone="America/Denver")
    async with world.running():
        await world.run_until(march(11))
        assert [await world.runs(name) for name in ("t", "copy", "late")] == [[], [], []]


async def test_a_finished_task_runs_at_a_later_time_that_is_edited_in(world):
    file = world.agent / "tasks/t.toml"
    world.task("t", at="2027-03-10", remind="Pills")
    async with world.running():
        file.write_text(file.read_text().replace('"2027-03-10"', '"2027-03-11"'))
        await world.look_again()
        await world.run_until(march(12))
        assert await world.starts("t") == [march(10), march(11)]


async def test_finishing_is_no_change_to_undo_and_spoils_no_proposed_removal(world):
    async with world.running(), world.daemon.profiles.open("main") as profile:
        for name in "ab":
            fields = {"at": "2027-03-10", "remind": "x"}
            edit = files.creation(world.agent, name, fields, march(10), NEW_YORK)
            added = await profile.db.run(profile.files.write, files.path_of(name), edit, OWNER)
        removal = "tasks/a.toml", edits.overwrite(None), Author("agent")
        proposed = await profile.db.run(profile.files.propose, *removal)
        await world.look_again()
        assert await profile.db.run(changes.last_applied) == [added.change]
        await profile.db.run(profile.files.undo, added.change.id)
        await profile.db.run(profile.files.approve, proposed.change.id)
    assert not (world.agent / "tasks/b.toml").exists()
    assert files.load(world.agent).names == []


@pytest.mark.parametrize("own_zone", [False, True])
async def test_a_move_west_neither_repeats_a_daily_task_nor_stops_a_frequent_one(world, own_zone):
    world.task("daily", cron="0 9 * * *", remind="x")
    world.task("hourly", cron="0 * * * *", remind="x")
    world.clock.time = march(10, 8, 30)
    async with world.running():
        await world.run_until(march(10, 9, 30))
        world.task("new", cron="0 9 * * *", remind="x")
        await world.look_again()
        world.configure(zone="America/New_York" if own_zone else "America/Denver")
        for name in ("daily", "new") * own_zone:
            world.task(name, cron="0 9 * * *", remind="x", timezone="America/Denver")
        await world.look_again()
        await world.run_until(march(10, 11))
        assert len(await world.runs("hourly")) == 3
        await world.set_clock(march(11, 10))
        await world.run_until(march(11, 11))
        assert await world.starts("daily") == [march(10, 9), march(11, 11)]
        assert await world.starts("new") == [march(10, 11), march(11, 11)]


async def test_all_is_normal_once_a_clock_that_was_a_year_ahead_is_corrected(world):
    world.configure("[notifications]\nper_day = 1\n")
    world.task("daily", cron="0 9 * * *", prompt="News?")
    world.task("extra", cron="0 10 * * *", prompt="News?")
    world.task("often", every="12h", remind="x")
    world.task("once", at="2027-03-10T15:00", remind="x")
    async with world.running():
        heard = world.listen()
        await world.set_clock(march(10) + YEAR)
        await world.set_clock(march(10, 0, 1))
        assert await world.query(inbox.sent_since, march(10), 9) == []
        heard.clear()
        await world.run_until(march(10, 23))
    assert heard == [
        (march(10, 8), "Digest of 1"),
        (march(10, 12), "often"),
        (march(10, 15), "once"),
    ]


@pytest.mark.parametrize("setback", [HOUR, YEAR])
async def test_a_clock_that_is_behind_for_a_while_repeats_nothing(world, setback):
    world.task("daily", cron="0 9 * * *", remind="x")
    world.task("interval", every="9h", remind="x")
    world.task("once", at="2027-03-10T09:00", remind="x")
    async with world.running():
        await world.run_until(march(10, 9, 1))
        await world.set_clock(march(10, 9, 1) - setback)
        await world.set_clock(march(10, 9, 2))
        await world.run_until(march(10, 12))
        assert len(await told(world)) == 3


async def test_a_delivery_that_cannot_be_recorded_is_not_repeated(world):
    def read_only(db, on):
        db.execute(f"PRAGMA query_only = {on}")

    async def channel(notification):
        heard.append(notification["text"])
        await profile.db.run(read_only, True)

    heard = []
    async with world.running(), world.daemon.profiles.open("main") as profile:
        world.daemon.delivery.channels["test"] = channel
        world.task("t", at="2027-03-10", remind="Pills")
        await world.look_again()
        await profile.db.run(read_only, False)
        await world.run_until(march(10, 1))
    assert heard == ["Pills"]
