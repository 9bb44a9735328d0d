"""Loading the code and prices that the agents use, ahead of time, so that no first turn waits."""

import asyncio
import contextlib
import gc
import importlib
import sys
from collections.abc import Iterable

from retinue.agents.base import disk
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.spending import source_of
from retinue.agents.settings.models import read_choice
from retinue.ipc.wire import RetinueError

DELAY_SECONDS = 1.0  # the command that started the daemon has its answer first


class Warmup:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._due: set[str] = set()
        self._working: asyncio.Task[None] | None = None
        self._has_frozen = False

    def wake(self, agents: Iterable[str]) -> None:
        self._due.update(agents)
        if not self._working or self._working.done():
            self._working = asyncio.create_task(self._work())

    async def close(self) -> None:
        if self._working:
            self._working.cancel()
            await asyncio.wait([self._working])

    async def _work(self) -> None:
        await asyncio.sleep(DELAY_SECONDS)
        while self._due:
            with contextlib.suppress(RetinueError, OSError, ImportError):  # its turn will say
                await self._prepare(self._due.pop())
            await asyncio.sleep(0)

    async def _prepare(self, agent: str) -> None:
        runtime, home = self._runtime, self._runtime.home
        settings = home.settings_of(folder := home.agents / agent).load()
        model, choice = settings.model, runtime.choice(settings)
        is_chosen = model.backend or read_choice(getattr(model, model.tier), settings.providers)
        if not is_chosen and choice.provider == "local":  # `setup` may yet choose another
            return
        await (backend := runtime.backend(choice, settings)).prepare()
        if not self._has_frozen:  # once, since what is alive now is never collected
            self._has_frozen = True
            gc.freeze()  # or each full collection would stop all clients, to search the SDK
        if not is_chosen:  # its first turn records the backend
            await _load("tomlkit")
        if disk.listing(folder / "skills"):
            await _load("yaml")
        if (info := backend.describe()).url and not info.free:
            await runtime.price_list.learn([source_of(info)])


async def _load(module: str) -> None:
    if module not in sys.modules:
        await asyncio.to_thread(importlib.import_module, module)
