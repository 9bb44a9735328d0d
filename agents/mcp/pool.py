"""Every agent's MCP servers: when each is started, and how long a turn waits for it."""

import asyncio
import contextlib
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from retinue.agents.mcp import listing
from retinue.agents.mcp.entry import Entry
from retinue.agents.mcp.instance import Instance
from retinue.agents.mcp.listing import Listing
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings import Settings
from retinue.ipc.wire import Json, RetinueError

RETRY_SECONDS = 60


class McpServers:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._latest: dict[tuple[Path, str], Instance] = {}
        self._ending: set[asyncio.Task[None]] = set()
        self._imported = False

    async def listing(self, entry: Entry, settings: Settings) -> Listing:
        """A turn waits only for an entry's first start. Later tries go on behind its back."""
        if known := listing.load(entry):
            return known
        await self._import(entry)
        instance = self._instance(entry)
        if instance and instance.failure and instance.failure.kind != "cancelled":
            failure = instance.failure
            if time.monotonic() - instance.ended > RETRY_SECONDS:
                self._start(entry, settings).awaited = False
            raise failure
        if not instance or instance.settled.is_set():
            instance = self._start(entry, settings)
        if instance.awaited:
            patience = instance.began + settings.limits.mcp_wait_seconds - time.monotonic()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(instance.settled.wait(), patience)
        if known := listing.load(entry):
            return known
        raise instance.failure or RetinueError(
            "busy", f"{entry.label} is still starting. Its tools come once it has."
        )

    async def call(self, entry: Entry, settings: Settings, tool: str, input: Json) -> str:
        await self._import(entry)
        instance = self._instance(entry)
        if not instance or (instance.failure and not _hung_lately(instance)):
            instance = self._start(entry, settings)
        return await instance.call(tool, input, settings.limits.mcp_call_seconds)

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._latest.values()), *self._ending)

    def _instance(self, entry: Entry) -> Instance | None:
        instance = self._latest.get((entry.agent, entry.name))
        return instance if instance and instance.entry == entry and entry.state.is_dir() else None

    def _start(self, entry: Entry, settings: Settings) -> Instance:
        if old := self._latest.pop(key := (entry.agent, entry.name), None):
            self._ending.add(ending := asyncio.create_task(old.close()))
            ending.add_done_callback(self._ending.discard)
        self._latest[key] = instance = Instance(entry, settings, self._supervisor)
        return instance

    async def _import(self, entry: Entry) -> None:
        if self._imported:
            return
        if not find_spec("mcp"):
            raise RetinueError(
                "failed",
                f"{entry.label} needs Retinue's extra `mcp`. In Retinue's source folder, with the "
                "Python that runs the daemon: python -m pip install '.[mcp]'",
            )
        await asyncio.to_thread(import_module, "retinue.agents.mcp.connection")
        self._imported = True


def _hung_lately(instance: Instance) -> bool:
    """A model that tries again would otherwise make its owner wait as long once more."""
    timed_out = instance.failure is not None and instance.failure.kind == "timeout"
    return timed_out and time.monotonic() - instance.ended < RETRY_SECONDS
