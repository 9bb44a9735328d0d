"""Attending to each agent when its time comes. An agent with nothing ahead costs nothing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

from retinue.agents.base.clock import Clock
from retinue.ipc.wire import RetinueError

DueWork = Callable[[str], Awaitable[datetime | None]]
"""Does what is due for an agent, and says when to come back."""

_FIRST_RETRY, _LAST_RETRY = timedelta(seconds=2), timedelta(minutes=1)
_AT_ONCE = 16

log = logging.getLogger(__name__)


class Wakeups:
    def __init__(self, do_due_work: DueWork, clock: Clock) -> None:
        self.waiters: dict[str, tuple[asyncio.Task[None], asyncio.Event]] = {}
        self._do_due_work = do_due_work
        self._clock = clock
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._closed = False
        self._retries: dict[str, timedelta] = {}

    def wake(self, agent: str) -> None:
        if agent in self.waiters:
            self.waiters[agent][1].set()
        elif not self._closed:
            woken = asyncio.Event()
            self.waiters[agent] = asyncio.create_task(self._keep(agent, woken)), woken

    async def close(self) -> None:
        self._closed = True
        waiters = [task for task, _ in self.waiters.values()]
        for task in waiters:
            task.cancel()
        await asyncio.gather(*waiters, return_exceptions=True)

    async def _keep(self, agent: str, woken: asyncio.Event) -> None:
        try:
            while (time := await self._try(agent, woken)) or woken.is_set():
                if time:
                    await self._clock.wait(time, woken)
        finally:
            del self.waiters[agent]

    async def _try(self, agent: str, woken: asyncio.Event) -> datetime | None:
        async with self._room:
            woken.clear()
            retry = self._retries.pop(agent, _FIRST_RETRY)
            try:
                return await self._do_due_work(agent)
            except (RetinueError, OSError) as error:
                log.warning("background work must wait: %s", error, extra={"agent": agent})
            except Exception:  # or this agent's tasks would stop for good
                log.exception("background work broke off", extra={"agent": agent})
            self._retries[agent] = min(retry * 2, _LAST_RETRY)
            return self._clock.now() + retry
