"""The way in to every backend. One `Backends` serves all agents, and holds what they share."""

from collections.abc import Mapping
from pathlib import Path

from retinue.agents.backends.anthropic.encoding import wire_request
from retinue.agents.backends.base import Backend
from retinue.agents.backends.cli.claude import Claude
from retinue.agents.backends.cli.dialect import Dialect
from retinue.agents.backends.cli.opencode import OpenCode
from retinue.agents.backends.hosted import providers
from retinue.agents.backends.hosted.backend import (
    Connections,
    HostedBackend,
    ListedWindow,
    unlisted,
)
from retinue.agents.backends.local.backend import LocalBackend, Servers
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.models import LOCAL_LIST, Choice
from retinue.agents.settings.schema import Settings

__all__ = ["DIALECTS", "Backends", "secret_names", "wire_request"]

DIALECTS: dict[str, Dialect] = {"claude-cli": Claude(), "opencode": OpenCode()}


def secret_names(choice: Choice, settings: Settings) -> set[str]:
    """Those that a model may need."""
    if dialect := DIALECTS.get(choice.provider):
        return set(dialect.secret_names(choice.model))
    return providers.secret_names(choice.provider, settings.providers)


class Backends:
    def __init__(self, supervisor: Supervisor, home: Path, listed: ListedWindow = unlisted) -> None:
        self._listed = listed
        self._supervisor = supervisor
        self._connections = Connections()
        self._resolved: dict[str, tuple[object, providers.Provider]] = {}
        self._servers = Servers(supervisor, home)

    def get(self, choice: Choice, settings: Settings, secrets: Mapping[str, str]) -> Backend:
        """A backend, at no cost: connecting, downloading and starting wait for its `model`."""
        if dialect := DIALECTS.get(choice.provider):
            from retinue.agents.backends.cli.backend import CliBackend  # which few agents use

            return CliBackend(dialect, self._supervisor, settings, secrets, choice.model)
        if choice.provider != "local":
            provider = self._provider(choice.provider, settings, secrets)
            return HostedBackend(
                self._connections, provider, choice.model, settings.model, self._listed
            )
        if choice.model != LOCAL_LIST:
            local = settings.local.model_copy(update={"models": (choice.model,)})
            settings = settings.model_copy(update={"local": local})
        return LocalBackend(self._servers, settings)

    def _provider(
        self, name: str, settings: Settings, secrets: Mapping[str, str]
    ) -> providers.Provider:
        """Resolved anew only when what it is made from has changed."""
        made_from = settings.providers.get(name), secrets
        earlier, provider = self._resolved.get(name, (None, None))
        if not provider or provider.problem or earlier != made_from:
            provider = providers.resolve(name, settings.providers, secrets)
            self._resolved[name] = made_from, provider
        return provider

    async def close(self) -> None:
        await self._servers.close()
        await self._connections.close()
