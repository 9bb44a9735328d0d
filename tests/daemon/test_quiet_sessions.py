"""When the daemon learns and tidies unasked, on a clock that the test turns."""

import asyncio
from datetime import UTC, datetime, timedelta

from retinue.agents.history import changes, sessions
from retinue.agents.learning import rounds
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.home import Home
from retinue.agents.turn.message import NewMessage
from tests.support.home import sent
from tests.support.standin import http_error, reply, tool

ON = "memory.learn = true"


async def say(world, text, session=None):
    message = NewMessage(text, session=session)
    await world.daemon.turns.start("main", message, None).task
    await wait(world, 0)
    return message.session_id


async def wait(world, minutes):
    world.clock.time += timedelta(minutes=minutes)
    async with asyncio.timeout(30):
        while waiter := world.daemon.learning.wakeups.waiters.get("main"):
            if until := world.clock.sleepers.get(woken := waiter[1]):
                if until <= world.clock.time:
                    woken.set()
                if not woken.is_set():
                    return
            await asyncio.sleep(0.001)


def lessons(api):
    return [sent(request) for request in api.requests if "<known>" in sent(request)]


def test_only_a_new_home_learns(tmp_path):
    (tmp_path / "old/agents").mkdir(parents=True)
    for name in "old", "new":
        (home := Home(tmp_path / name)).prepare()
        assert home.settings.load().memory.learn == (name == "new")


async def test_a_session_is_read_once_it_is_quiet_even_across_a_restart(world, api):
    async with world.running():
        session = await say(world, "Before it was on.")
        assert not world.daemon.learning.wakeups.waiters
        world.configure(ON)
        await say(world, "I keep bees.", session)
        await wait(world, 20)
        await say(world, "And hens.", session)
        await wait(world, 29)
    assert not lessons(api)
    async with world.running():
        api.script(reply(tool("memory_write", content="Keeps bees.")))
        await wait(world, 1)
        assert not world.daemon.learning.wakeups.waiters
    (lesson,) = lessons(api)
    assert "Owner: I keep bees.\\nOwner: And hens." in lesson
    assert "Before" not in lesson
    assert "Keeps bees." in (world.agent / "memory/MEMORY.md").read_text()
    async with world.running():
        assert not world.daemon.learning.wakeups.waiters


async def test_it_waits_out_a_pause_and_rests_longer_after_each_failure(world, api):
    world.configure(ON)
    async with world.running():
        await say(world, "I keep bees.")
        world.daemon.home.pause(True)
        await wait(world, 60)
        assert not lessons(api)
        api.script(*[http_error(401, "authentication_error")] * 2)
        world.daemon.home.pause(False)
        world.daemon.wake("main")
        for minutes, calls in (0, 1), (29, 1), (1, 2), (59, 2), (1, 3), (600, 3):
            await wait(world, minutes)
            assert len(lessons(api)) == calls


async def test_memory_is_tidied_only_where_learning_is_on_and_not_against_an_undo(world, api):
    file = world.agent / "memory/MEMORY.md"
    file.write_text(text := "".join(f"- Fact number {n}.\n" for n in range(1000)))
    async with world.running():

        async def is_tidied():
            await say(world, "Hello")
            await wait(world, 30)
            return file.read_text() != text

        assert not await is_tidied()
        world.configure(ON)
        assert await is_tidied()
        async with world.daemon.profiles.open("main") as profile:
            last = await profile.db.run(changes.last_applied)
            for change in last:
                await profile.db.run(profile.files.undo, change.id)
        assert not await is_tidied()


async def test_a_trusted_import_is_read_only_if_asked_and_dated_by_the_owners_days(world, api):
    world.configure(ON)
    said = [
        sessions.Said("user", "I keep bees.", datetime(2020, 5, 2, 1, tzinfo=UTC)),
        sessions.Said("user", "And hens.", datetime(2020, 5, 2, 12, tzinfo=UTC)),
    ]
    async with world.running(), world.daemon.profiles.open("main") as profile:
        await profile.db.run(sessions.import_session, None, said, trusted=True)
        scope = Scope(profile, world.daemon.runtime, profile.settings.load(), print, "learn")
        assert not (await rounds.take(scope, asked=False)).messages
        api.script(*(reply(tool("memory_write", content=fact)) for fact in ("Bees", "Hens")))
        assert (await rounds.take(scope, asked=True)).messages == 2
    memory = (world.agent / "memory/MEMORY.md").read_text()
    assert memory == "- Bees (2020-05-01)\n- Hens (2020-05-02)\n"
