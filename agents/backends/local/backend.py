"""The `local` backend: the same client as for Anthropic, and llama.cpp at the other end."""

from dataclasses import dataclass
from pathlib import Path

from retinue.agents.backends.base import CallBackend
from retinue.agents.backends.local.cues import with_cues
from retinue.agents.backends.local.obtain import obtain
from retinue.agents.backends.local.server import Server
from retinue.agents.backends.local.store import Source
from retinue.agents.core.messages import Capabilities, Emit, Model, ModelInfo, Reply, Request, Tier
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.schema import LocalSettings, Settings

_LONGEST_FROM_SMOLLM = 512


class Servers:
    """Agents that want the same model and window share one server."""

    def __init__(self, supervisor: Supervisor, home: Path) -> None:
        self._supervisor = supervisor
        self._home = home
        self._servers: dict[tuple[Source, int], Server] = {}

    async def get(self, settings: LocalSettings, emit: Emit) -> Server:
        source = await obtain(settings.models, self._home, self._supervisor, emit)
        key = source, settings.window
        if key not in self._servers:
            self._servers[key] = Server(*key, self._supervisor, self._home)
        return self._servers[key]

    async def close(self) -> None:
        while self._servers:
            await self._servers.popitem()[1].close()


@dataclass(frozen=True)
class LocalBackend(CallBackend):
    servers: Servers
    settings: Settings

    capabilities = Capabilities(streaming=True, images=False, cost=True, listing=True)

    async def models(self) -> list[str]:
        return list(self.settings.local.models)

    async def model(self, tier: Tier, emit: Emit) -> Model:
        """One model serves every tier."""
        return LocalModel(await self.servers.get(self.settings.local, emit), self.settings)


@dataclass(frozen=True)
class LocalModel:
    server: Server
    settings: Settings

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(
            self.server.source.name, self.server.window, small=True, images=False, free=True
        )

    async def respond(self, request: Request, emit: Emit) -> Reply:
        # A small model that begins to repeat itself goes on for as long as it may.
        longest = min(self.settings.model.max_tokens, self.server.window // 4)
        if self.server.source.converted:
            request, longest = with_cues(request), min(longest, _LONGEST_FROM_SMOLLM)
        async with self.server.in_use(self.settings.local.idle_seconds, emit) as api:
            return await api.fixed_model(self.info, longest).respond(request, emit)
