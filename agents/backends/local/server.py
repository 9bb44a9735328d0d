"""One llama.cpp server: started when it is needed, and stopped when it has been idle."""

import asyncio
import contextlib
import os
import secrets
import zlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.agents.backends.abilities import Quirk
from retinue.agents.backends.failures import Advice
from retinue.agents.backends.hosted.backend import connect
from retinue.agents.backends.hosted.providers import Provider
from retinue.agents.backends.local.obtain import UNLIMITED
from retinue.agents.backends.local.store import Source
from retinue.agents.core.messages import Emit, Progress
from retinue.agents.core.models import Unavailable
from retinue.agents.sandbox.supervisor import Launch, Module, Run, Supervisor
from retinue.ipc import wire
from retinue.ipc.wire import RetinueError

if TYPE_CHECKING:
    from retinue.agents.backends.hosted.api import Api

_REMEDY = "Try again; if it keeps failing, check the free memory, or change local.models."
# Threads that spin while they wait starve each other once anything else wants a core.
_ENVIRONMENT = {"OMP_WAIT_POLICY": "passive"}


def provider(key: str) -> Provider:
    signed = (("authorization", f"Bearer {key}"),)
    quirks = frozenset[Quirk]({"unsigned_thinking"})
    return Provider(
        "local", "anthropic", "http://localhost", Advice(_REMEDY), signed, (key,), quirks
    )


class Server:
    def __init__(self, source: Source, window: int, supervisor: Supervisor, home: Path) -> None:
        self.source = source
        self.window = window
        self._supervisor = supervisor
        self._folder = home / "run" / "models"
        self._socket = f"{zlib.crc32(repr((source, window)).encode()):08x}.sock"
        self._changing = asyncio.Lock()  # held while it starts or stops
        self._held = contextlib.AsyncExitStack()
        self._running: tuple[Run, Api] | None = None
        self._users = 0
        self._idling: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def in_use(self, idle_seconds: float, emit: Emit) -> AsyncIterator["Api"]:
        self._users += 1
        if self._idling:
            self._idling.cancel()
        try:
            async with self._changing:
                if self._running is None or self._running[0].reader.at_eof():
                    await self._stop()
                    emit(Progress(f"Loading {self.source.name}"))
                    self._running = await self._start()
                _, api = self._running
            yield api
        finally:
            self._users -= 1
            if self._running and not self._users:
                self._idling = asyncio.create_task(self._stop_after(idle_seconds))

    async def close(self) -> None:
        if self._idling:
            self._idling.cancel()
        await self._stop_after(0)

    async def _stop_after(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        async with self._changing:
            await self._stop()

    async def _stop(self) -> None:
        self._running = None
        with contextlib.suppress(RetinueError):  # a crash has already failed the calls it met
            await self._held.aclose()

    async def _start(self) -> tuple[Run, "Api"]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        socket = self._folder / self._socket
        socket.unlink(missing_ok=True)
        key = secrets.token_hex()
        module = Module("retinue.agents.backends.local.serve")
        label = f"The local model {self.source.name}"
        launch = Launch(label, module, self._folder, None, UNLIMITED, _ENVIRONMENT)
        order = {
            "model": str(self.source.path.absolute()),
            "socket": self._socket,
            "key": key,
            "window": self.window,
            "template": self.source.profile.template,
        }
        async with contextlib.AsyncExitStack() as held:
            # Reached through the open folder, since its path may be too long for a socket's.
            folder = os.open(self._folder, os.O_PATH)
            held.callback(os.close, folder)
            held.callback(socket.unlink, missing_ok=True)
            run = await held.enter_async_context(self._supervisor.start(launch))
            run.writer.write(wire.encode(order))
            address = f"/proc/self/fd/{folder}/{self._socket}"
            api = await connect(provider(key), address)
            held.push_async_callback(api.close)
            if not await run.reader.readline():
                await run.wait()
                raise Unavailable(
                    "model",
                    f"{self.source.path} did not load. Check that it is a whole GGUF file and "
                    f"fits in memory, or change local.models. llama.cpp wrote:\n{run.stderr}",
                )
            self._held = held.pop_all()
        return run, api
