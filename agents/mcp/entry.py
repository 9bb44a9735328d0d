"""One `[mcp.NAME]` entry of one agent, and what its server is given."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from retinue.agents.profile import disk
from retinue.agents.profile.home import Home
from retinue.agents.sandbox.grants import check_grant
from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch
from retinue.agents.settings import McpServer, Settings
from retinue.ipc.wire import MAX_LINE, RetinueError

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SHORTEST_SECRET = 8  # hiding a shorter value would garble ordinary text


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True)
class Entry:
    """While two are equal, the server that was started for one will do for the other."""

    name: str
    agent: Path
    fingerprint: str
    secrets: Mapping[str, str] = field(repr=False)
    home: Home = field(compare=False)
    server: McpServer = field(compare=False, repr=False)

    @classmethod
    def read(cls, home: Home, agent: Path, name: str) -> "Entry":
        """As `agent.toml` and `secrets.env` have it now."""
        if (server := home.settings_of(agent).load().mcp.get(name)) is None:
            raise RetinueError("not_found", f"The MCP server {name} is no longer in agent.toml.")
        in_headers = (Template(value).get_identifiers() for value in server.headers.values())
        wanted = set(server.secrets).union(*in_headers)
        secrets = home.secrets(*wanted)
        if missing := sorted(wanted - secrets.keys()):
            raise RetinueError(
                "auth", f"The MCP server {name} needs {missing[0]}. Put it in {home.secrets_file}."
            )
        given = server.model_dump_json(exclude={"allow"}, exclude_defaults=True)
        return cls(
            name, agent, hashlib.sha256(given.encode()).hexdigest()[:16], secrets, home, server
        )

    @property
    def label(self) -> str:
        return f"The MCP server {self.name}"

    @property
    def state(self) -> Path:
        """Beside the history, it moves and goes with the agent, and stays out of git."""
        return self.agent.resolve() / "sessions" / "mcp" / self.name

    def is_current(self) -> bool:
        try:
            return self.state.is_dir() and self == self.read(self.home, self.agent, self.name)
        except RetinueError:
            return False

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets.values():
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[secret]")
        return text

    def prepare(self, settings: Settings) -> Launch | Endpoint:
        """What one start needs, checked afresh."""
        try:
            disk.make_folder(self.state)
            return self._endpoint(self.server.url) if self.server.url else self._launch(settings)
        except RetinueError as error:
            raise RetinueError(error.kind, f"{self.label} was not started. {error}") from None

    def _endpoint(self, url: str) -> Endpoint:
        headers = {
            name: Template(value).substitute(self.secrets).strip()
            for name, value in self.server.headers.items()
        }
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise RetinueError("invalid", f"Its header {name} must be one line of ASCII.")
        return Endpoint(url, headers)

    def _launch(self, settings: Settings) -> Launch:
        server = self.server
        programs, read, write = (
            tuple(map(self._grant, paths)) for paths in (server.programs, server.read, server.write)
        )
        bases = (self._locate(kb.path).resolve() for kb in settings.knowledge.values() if kb.write)
        _check_programs(programs, (self.agent.resolve(), *bases, *write))
        disk.make_folder(private := self.state.resolve() / "home")
        path = [str(place) for folder in programs for place in (folder / "bin", folder)]
        env = {"HOME": str(private), "PATH": ":".join([*path, *_SYSTEM_PATH])}
        return Launch(
            self.label,
            [os.path.expanduser(word) for word in server.command],
            private,
            Policy((*programs, *read), (*write, private), server.network),
            Limits(None, settings.limits.run_memory_mb * 2**20, MAX_LINE),
            {**env, **server.env, **self.secrets},
        )

    def _grant(self, path: str) -> Path:
        """No link is followed: a run that may write above the folder could have planted it."""
        real = check_grant(named := self._locate(path), self.home.path, self.agent)
        if real != named:
            raise RetinueError(
                "refused", f"{path} leads through a link. If you mean {real}, name that instead."
            )
        return real

    def _locate(self, path: str) -> Path:
        if path.partition("/")[0] == "~":
            path = f"{Path.home().resolve()}{path[1:]}"
        return Path(os.path.normpath(self.agent.resolve() / path))


def _check_programs(programs: tuple[Path, ...], writable: tuple[Path, ...]) -> None:
    """Whoever can change a server's program has its secrets and its network."""
    for folder in programs:
        for other in writable:
            if folder.is_relative_to(other) or other.is_relative_to(folder):
                raise RetinueError(
                    "refused",
                    f"Its programs in {folder} overlap {other}, where the agent can write. "
                    "Install them somewhere else.",
                )
