"""The daemon's real parts, in this process, on a clock that the test turns."""

import asyncio
import contextlib
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from retinue.agents.profile.home import Home
from retinue.agents.tasks import runs
from retinue.daemon.app import Daemon

NEW_YORK = ZoneInfo("America/New_York")


def march(day, hour=0, minute=0):
    """In 2027, when the clocks go forward at 02:00 on the 14th."""
    return datetime(2027, 3, day, hour, minute, tzinfo=NEW_YORK).astimezone(UTC)


class Clock:
    def __init__(self, time):
        self.time = time
        self.sleepers = {}

    def now(self):
        return self.time

    async def wait(self, until, woken):
        self.sleepers[woken] = until
        try:
            await woken.wait()
        finally:
            del self.sleepers[woken]


class World:
    def __init__(self, path):
        self.clock = Clock(march(10))
        self.path = path
        self.agent = Home(path).create("main")
        self.daemon = None
        self.configure()

    def configure(self, text="", zone="America/New_York"):
        (self.path / "config.toml").write_text(f'timezone = "{zone}"\n{text}')

    def task(self, name, **fields):
        text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
        (self.agent / "tasks" / f"{name}.toml").write_text(text)

    @contextlib.asynccontextmanager
    async def running(self):
        self.daemon = daemon = Daemon(Home(self.path), "", self.clock)
        daemon.wake("main")
        try:
            await self.settle()
            yield
        finally:
            await daemon.stop_work()
            await daemon.runtime.close()
            await daemon.profiles.close()

    async def settle(self):
        rotas = self.daemon.scheduler.wakeups, self.daemon.delivery.wakeups

        def is_asleep(event):
            if (until := self.clock.sleepers.get(event)) and until <= self.clock.time:
                event.set()
            return until and not event.is_set()

        async with asyncio.timeout(30):
            while self.daemon.scheduler.running or not all(
                is_asleep(event) for wakeups in rotas for _, event in wakeups.waiters.values()
            ):
                await asyncio.sleep(0.001)

    async def look_again(self):
        self.daemon.wake("main")
        await self.settle()

    async def set_clock(self, time):
        self.clock.time = time
        await self.look_again()

    async def starts(self, name):
        return [datetime.fromisoformat(run.started) for run in await self.runs(name)]

    async def run_until(self, end):
        while self.clock.time < end:
            self.clock.time = min([end, *self.clock.sleepers.values()])
            await self.settle()

    async def query(self, query, *args):
        async with self.daemon.profiles.open("main") as profile:
            return (await profile.db.run(query, *args))[::-1]

    async def runs(self, name):
        return await self.query(runs.history, name, 1000)

    def listen(self):
        """What reaches a channel, and when."""
        heard = []

        async def channel(notification):
            heard.append((self.clock.time, notification["title"]))

        self.daemon.delivery.channels["test"] = channel
        return heard
