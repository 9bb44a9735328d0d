"""Schedules and notifications, on a clock that the test turns."""

import json
from collections import Counter
from datetime import datetime, timedelta

import pytest

from retinue.agents.tasks import inbox, runs
from retinue.agents.tasks.outcomes import Ending
from retinue.daemon.background import actions, scheduler
from tests.daemon.world import march


async def test_a_week_with_restarts_and_a_clock_change_runs_each_task_just_as_often(world, api):
    world.task("nightly", cron="30 2 * * *", prompt="Check")
    world.task("weekdays", cron="0 9 * * 1-5", remind="Work")
    world.task("six-hourly", every="6h", remind="Stretch")
    world.task("once", at="2027-03-14T12:00", remind="Lunch")
    world.task("off", every="1h", remind="Never", enabled=False)
    for restart in (march(11, 2, 30), march(12, 8, 59), march(14, 3), march(14, 12), march(17)):
        async with world.running():
            await world.run_until(restart)

    async with world.running():
        starts = [datetime.fromisoformat(run.started) for run in await world.runs("nightly")]
        assert starts == [march(d, 3) if d == 14 else march(d, 2, 30) for d in range(10, 17)]
        starts = [datetime.fromisoformat(run.started) for run in await world.runs("weekdays")]
        assert starts == [march(day, 9) for day in (10, 11, 12, 15, 16)]
        told = Counter(each.title for each in await world.query(inbox.newest, 1000))
    assert told == {"nightly": 7, "weekdays": 5, "six-hourly": 167 // 6, "once": 1}
    assert len(api.requests) == 7


async def test_with_no_tasks_nothing_is_waited_for_and_no_model_is_called(world, api):
    async with world.running():
        assert world.clock.sleepers == {}
        await world.run_until(march(17))
    assert api.requests == []


@pytest.mark.parametrize("suspended", [False, True])
async def test_missed_times_are_run_once_or_skipped_but_never_in_a_burst(world, suspended):
    world.task("once", cron="0 * * * *", remind="x")
    world.task("skip", cron="0 * * * *", remind="x", missed="skip")
    async with world.running():
        world.clock.time = march(12, 0, 30)
        if suspended:
            await world.settle()
    async with world.running():
        await world.run_until(march(12, 1, 30))
        assert [run.outcome for run in await world.runs("once")] == ["reported", "reported"]
        assert [run.outcome for run in await world.runs("skip")] == ["skipped", "reported"]


async def test_a_fourth_notification_waits_for_the_digest_but_a_reminder_does_not(world):
    for hour in range(10, 15):
        world.task(f"news{hour}", cron=f"0 {hour} 10 3 *", prompt="News?")
    world.task("pills", at="2027-03-10T20:00", remind="Pills")
    async with world.running():
        heard = world.listen()
        await world.run_until(march(10, 23))
        assert [title for _, title in heard] == ["news10", "news11", "news12", "pills"]
        assert len(await world.query(inbox.newest, 100)) == 6
    async with world.running():
        heard = world.listen()
        await world.run_until(march(13))
    assert heard == [(march(11, 8), "Digest of 2")]


async def test_quiet_hours_hold_all_but_reminders(world):
    world.configure('[notifications]\nquiet_hours = ["22:00", 07:30:00]\n')
    world.task("news", cron="0 23 13 3 *", prompt="News?")
    world.task("flight", at="2027-03-14T04:00", remind="Get up")
    async with world.running():
        heard = world.listen()
        await world.run_until(march(15))
    assert heard == [(march(14, 4), "flight"), (march(14, 7, 30), "news")]


async def test_a_failed_delivery_is_retried_and_its_text_stays_text(world, tmp_path):
    script = f'test -e {tmp_path}/up && printf "%s|" "$@" >> {tmp_path}/got'
    world.configure(f"[notifications]\ncommand = {json.dumps(['sh', '-c', script, 'sh'])}\n")
    world.task("odd", at="2027-03-10T01:00", remind="--help $(id); 'x'")
    async with world.running():
        await world.run_until(march(10, 1, 1))
        assert "exited with status 1" in world.daemon.delivery.problems["command"]
    (tmp_path / "up").touch()
    async with world.running():
        await world.run_until(march(12))
    assert (tmp_path / "got").read_text() == "main: odd| --help $(id); 'x'|"


async def test_a_known_deadline_surfaces_in_time_with_no_further_call(world, api):
    (world.agent / "knowledge/taxes").mkdir()
    (world.agent / "agent.toml").write_text('[knowledge.taxes]\npath = "knowledge/taxes"\n')
    due = march(15, 12)
    api.script(
        json.dumps({"findings": [{"kind": "deadline", "text": "File", "due": due.isoformat()}]})
    )
    world.task("watch", every="1d", pulse=True)
    async with world.running():
        heard = world.listen()
        await world.run_until(march(17))
    ((when, title),) = heard
    assert title == "taxes: due soon"
    assert timedelta(hours=24) < due - when <= timedelta(hours=48)
    assert len(api.requests) == 1


async def test_a_reminder_whose_file_goes_and_comes_back_is_not_sent_again(world):
    file = world.agent / "tasks/pills.toml"
    world.task("pills", at="2027-03-10T00:00", remind="Pills")
    async with world.running():
        away = file.rename(file.with_suffix(".bak"))
        await world.look_again()
        away.rename(file)
        await world.look_again()
        assert len(await world.runs("pills")) == 1


async def test_a_file_is_reported_each_time_that_it_breaks(world):
    async with world.running():
        for span in ("soon", "soon", "1d", "soon"):
            world.task("t", every=span, remind="x")
            await world.look_again()
        assert len(await world.query(inbox.newest, 9)) == 2


async def test_a_crash_during_a_run_does_not_swallow_the_time_missed_after_it(world):
    world.task("t", every="1d", remind="x")
    async with world.running(), world.daemon.profiles.open("main") as profile:
        await profile.db.run(runs.begin, "t", None, world.clock.time)
    world.clock.time = march(12, 12)
    async with world.running():
        assert [run.outcome for run in await world.runs("t")] == ["interrupted", "reported"]


async def test_a_task_that_is_disabled_while_it_waits_its_turn_does_not_run(world, monkeypatch):
    async def disable_the_other(*_):
        world.task("b", at="2027-03-10", remind="x", enabled=False)
        return Ending("quiet")

    monkeypatch.setattr(scheduler, "AT_ONCE", 1)
    monkeypatch.setattr(actions, "perform", disable_the_other)
    for name in "ab":
        world.task(name, at="2027-03-10", remind="x")
    async with world.running():
        assert (len(await world.runs("a")), await world.runs("b")) == (1, [])


async def test_a_run_that_breaks_off_is_a_failure_like_any_other(world, monkeypatch):
    monkeypatch.setattr(actions, "perform", lambda *_: 1 / 0)
    world.task("t", every="1h", prompt="Work")
    async with world.running():
        for hour in range(1, 6):
            world.clock.time = march(10, hour)
            await world.look_again()
        assert [run.outcome for run in await world.runs("t")] == ["failed"] * 3
        assert [each.title for each in await world.query(inbox.newest, 9)] == ["t failed"]


async def test_a_pause_stops_deliveries_that_are_already_due(world):
    heard = []

    async def channel(notification):
        heard.append(notification["title"])
        world.daemon.home.pause(True)

    async with world.running():
        world.daemon.delivery.channels.update(one=channel, two=channel)
        world.task("t", at="2027-03-10", remind="x")
        await world.look_again()
        assert heard == ["t"]
        world.daemon.home.pause(False)
        await world.look_again()
        assert heard == ["t", "t"]


async def test_a_missing_command_is_a_problem_only_while_the_settings_name_it(world, tmp_path):
    world.configure(f'[notifications]\ncommand = ["{tmp_path}/absent"]\n')
    world.task("t", at="2027-03-10", remind="x")
    async with world.running():
        assert "absent" in world.daemon.delivery.problems["command"]
        world.configure()
        await world.look_again()
        assert world.daemon.delivery.problems == {}
