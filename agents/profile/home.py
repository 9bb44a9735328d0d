"""The folder that holds all agents, and what they share: settings, secrets and one memory."""

import io
import json
import logging
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dotenv import dotenv_values

from retinue.agents.base import disk, names, trees
from retinue.agents.base.editions import Kept
from retinue.agents.base.sync import sync_folder
from retinue.agents.settings import config
from retinue.ipc.wire import RetinueError

_STAGING = ".staging-"
_PLAIN = re.compile(r"[\w.:/+=-]+", re.ASCII)
# Dotted, so that a line which the owner appends does not land in a table.
_NEW_CONFIG = """\
prune.enabled = true  # drop old quiet task runs, and old audit entries
memory.learn = true  # a cheap model keeps the facts that you state, once a session is quiet
internet.enabled = true  # agents can open links and search the web
money.currency = "USD"  # of caps, and of any prices that you add
"""
_GITIGNORE = """\
# Safe to keep in git: everything but secrets, databases and what a running daemon writes.
secrets.env
*.db
*.db-*
/agents/*/sessions/
/logs/
/run/
"""

log = logging.getLogger(__name__)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.agents = path / "agents"
        self.secrets_file = path / "secrets.env"
        self.settings = config.SettingsFile(path / "config.toml", config.read_environment())
        self._saved = Kept[dict[str, str | None]]()
        self._agent_settings: dict[str, config.SettingsFile] = {}

    def settings_of(self, folder: Path) -> config.SettingsFile:
        """An agent's settings file. Kept while it is closed, as are its last good settings."""
        if folder.name not in self._agent_settings:
            self._agent_settings[folder.name] = self.settings.above(folder / "agent.toml")
        return self._agent_settings[folder.name]

    def problems(self) -> list[str]:
        """What is wrong with the home's settings, and still wrong with those of its agents."""
        suspects = (file for file in self._agent_settings.values() if file.problem)
        return [problem for file in (self.settings, *suspects) if (problem := file.check())]

    @property
    def paused(self) -> bool:
        """Whether background work is paused. A file says so, which works with broken settings."""
        return (self.path / "paused").exists()

    def pause(self, paused: bool) -> None:
        if paused:
            config.rewrite(self.path / "paused", lambda _: "`retinue daemon resume` ends this.\n")
        else:
            (self.path / "paused").unlink(missing_ok=True)
            sync_folder(self.path)

    def prepare(self) -> None:
        if not self.agents.is_dir():
            disk.make_folder(self.agents)
            config.rewrite(self.path / ".gitignore", lambda text: text or _GITIGNORE)
            with suppress(RetinueError):  # if it is not ours to write, `doctor` offers these
                config.rewrite(self.settings.file, lambda text: text or _NEW_CONFIG)

    def secrets(self, *wanted: str) -> dict[str, str]:
        """The secrets that are set: in the environment, else as systemd credentials, else saved."""
        saved = self.saved_secrets()
        found = {name: self.given_secret(name) or saved.get(name, "").strip() for name in wanted}
        return {name: value for name, value in found.items() if value}

    def given_secret(self, name: str) -> str:
        """One that this process was started with, and that so overrides a saved one."""
        return (os.environ.get(name) or _credential(name)).strip()

    def saved_secrets(self) -> dict[str, str]:
        saved = self._saved.get(lambda: _parse_env(config.read_linked(self.secrets_file)))
        return {name: value for name, value in saved.items() if value}

    def save_secret(self, name: str, value: str) -> None:
        if not _PLAIN.fullmatch(value):
            raise _no_value(name)
        config.rewrite(self.secrets_file, partial(_with_secrets, {name: value}))

    def check_secrets(self, secrets: Mapping[str, str]) -> None:
        """Refuse any that `secrets.env` would not give back as it is."""
        for name, value in secrets.items():
            if not value or _parse_env(_with_secrets({name: value}, "")) != {name: value}:
                raise _no_value(name)

    @contextmanager
    def saving_secrets(self, secrets: Mapping[str, str]) -> Iterator[None]:
        """Save several in one write, and take them back if what goes with them fails."""
        if not secrets:
            yield
            return
        self.check_secrets(secrets)
        before = config.read_linked(self.secrets_file)
        config.rewrite(self.secrets_file, partial(_with_secrets, secrets))
        try:
            yield
        except BaseException:
            config.rewrite(self.secrets_file, lambda _: before)
            raise

    def names(self) -> list[str]:
        return [name for name in disk.listing(self.agents) if self._is_agent(name)]

    def find(self, name: str | None) -> Path:
        """An agent's folder. `main` is made on first use."""
        name = self.settings.load().default_agent if name is None else name
        if self._is_agent(name):
            return disk.under(self.agents, name)
        if name == "main":
            return self.create(name)
        raise names.unknown("agent", name, {*self.names(), "main"})

    def create(self, name: str) -> Path:
        self.prepare()
        names.check_new("agent", name, disk.listing(self.agents))
        self._agent_settings.pop(name, None)
        lay_out(folder := self.agents / name)
        return folder

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder out of sight, for agents on their way in or out. It waits for any other."""
        self.prepare()
        with disk.locked(self.agents):
            self.clear_staging()
            folder = Path(tempfile.mkdtemp(prefix=_STAGING, dir=self.agents))
            try:
                yield folder
            finally:
                trees.remove(folder)

    def clear_staging(self) -> None:
        """Remove what a killed daemon left. Only while nothing is being staged."""
        for folder in self.agents.glob(f"{_STAGING}*"):
            if not folder.is_symlink():
                try:
                    trees.remove(folder)
                except OSError as error:  # which must not stop all later work
                    log.warning("%s could not be removed: %s", folder, error)

    def adopt(self, staged: Path, name: str) -> Path:
        """Make an agent of a folder that was prepared in `staging`."""
        names.check_new("agent", name, disk.listing(self.agents))
        self._agent_settings.pop(name, None)
        for folder, _, _ in os.walk(staged):
            sync_folder(folder)
        return self._move(staged, self.agents / name)

    def rename(self, name: str, to: str) -> Path:
        folder = self.find(name)
        names.check_new("agent", to, set(disk.listing(self.agents)) - {name})
        if self.settings.load().default_agent == name:
            self.settings.edit({("default_agent",): to})
        self._agent_settings.pop(to, None)
        return self._move(folder, self.agents / to)

    def delete(self, name: str) -> None:
        folder = self.find(name)
        if self.settings.load().default_agent == name != "main":
            self.settings.edit({("default_agent",): None})
        with self.staging() as out_of_sight:  # so that a crash leaves no half agent
            self._move(folder, out_of_sight / name)

    def _move(self, folder: Path, to: Path) -> Path:
        folder.rename(to)
        sync_folder(self.agents)
        return to

    def _is_agent(self, name: str) -> bool:
        return names.is_name(name) and disk.under(self.agents, name).is_dir()


def lay_out(folder: Path) -> None:
    """Make the folders and files that every new agent has."""
    for part in names.AGENT_FOLDERS:
        disk.make_folder(folder / part)
    (folder / "identity" / "SOUL.md").touch(mode=0o600)


def _with_secrets(secrets: Mapping[str, str], text: str) -> str:
    lines = text.splitlines()
    for name, value in secrets.items():
        assignment = re.compile(rf"\s*(export\s+)?{name}\s*=")
        quoted = json.dumps(value, ensure_ascii=not value.isprintable())  # dotenv reads no \u
        written = value if _PLAIN.fullmatch(value) else quoted
        lines = [*(line for line in lines if not assignment.match(line)), f"{name}={written}"]
    return "\n".join([*lines, ""])


def _no_value(name: str) -> RetinueError:
    return RetinueError("invalid", f"That does not look like a value for {name}. Check it.")


def _credential(name: str) -> str:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return disk.read_text(Path(folder, name)) if folder and name.isidentifier() else ""


def _parse_env(text: str) -> dict[str, str | None]:
    return dotenv_values(stream=io.StringIO(text), interpolate=False)
