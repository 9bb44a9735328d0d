"""The way in to every backend. One `Backends` serves all agents, and holds what they share."""

from collections.abc import Mapping
from pathlib import Path

from retinue.agents.backends.encoding import wire_request
from retinue.agents.backends.hosted import Clients, HostedBackend
from retinue.agents.backends.local.backend import LocalBackend, Servers
from retinue.agents.messages import Backend
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings import BackendName, Settings

__all__ = ["Backends", "wire_request"]


class Backends:
    def __init__(self, supervisor: Supervisor, home: Path) -> None:
        self._clients = Clients()
        self._servers = Servers(supervisor, home)

    def get(self, name: BackendName, settings: Settings, secrets: Mapping[str, str]) -> Backend:
        """Costs nothing: connecting, downloading and starting all wait for `Backend.model`."""
        match name:
            case "anthropic":
                return HostedBackend(self._clients, settings.model, secrets)
            case "local":
                return LocalBackend(self._servers, settings)

    async def close(self) -> None:
        await self._servers.close()
        await self._clients.close()
