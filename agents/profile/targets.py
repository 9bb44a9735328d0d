"""From the names that people and models use to the files of one profile, and no others.

A path here is relative to the profile's folder, except `SHARED`, which is in the home.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from retinue.agents.base import disk, editions, names
from retinue.agents.base.names import IDENTITY_FILES, identity_name
from retinue.ipc.wire import RetinueError

MEMORY = "memory/MEMORY.md"
SHARED = "memory.md"
TRUSTED = "identity/trusted.txt"
DEFAULT_ROLE = "default"

_LEARNED = {f"identity/{name}" for name in ("user.md", "identity.md", "registry.md")}
_NOTE = re.compile(r"(\w[\w .,'()&+-]{0,79}/){0,4}\w[\w .,'()&+-]{0,79}")


def note_name(path: str) -> str:
    return path.removeprefix("memory/").removesuffix(".md")


def is_identity(path: str) -> bool:
    return path.startswith("identity/")


def agent_may_write(path: str) -> bool:
    """Whether an agent may change this unasked, in a session with no outside text."""
    return path.startswith(("memory/", "tasks/")) or path.lower() in _LEARNED


class Targets:
    def __init__(self, folder: Path, home: Path) -> None:
        self._folder = folder
        self._home = home
        self._notes = editions.Kept[tuple[str, ...]]()

    def file(self, path: str) -> Path:
        if path == SHARED:
            return disk.under(self._home, SHARED)
        area, *folders, name = path.split("/")
        if {area, *folders, name} & {"", ".", ".."}:
            raise RetinueError("refused", f"{path} is not one of this agent's files.")
        for depth in range(1, len(folders) + 1):
            if (location := self._folder.joinpath(area, *folders[:depth])).is_symlink():
                raise disk.link_refused(location)
        return disk.under(self._folder, path)

    def identity_paths(self) -> dict[str, str]:
        """Each identity file's path, in the letter case that it has on disk."""
        present = disk.listing(disk.under(self._folder, "identity"))
        return {name: f"identity/{_as_spelled(name, present)}" for name in IDENTITY_FILES}

    def identity(self, name: str) -> str:
        if role := re.fullmatch(r"(?:identity/)?roles/([^/]+)/SOUL\.md", name, re.IGNORECASE):
            return self.soul(self.check_role(role[1]))
        if (spelled := identity_name(name)) is None:
            raise names.unknown("identity file", name, IDENTITY_FILES)
        return self.identity_paths()[spelled]

    def roles(self) -> list[str]:
        folder = self._folder / "identity/roles"
        found = (name for name in disk.listing(folder) if name.lower() != DEFAULT_ROLE)
        return [name for name in found if names.is_name(name) and (folder / name).is_dir()]

    def check_role(self, role: str) -> str:
        if role not in (known := [DEFAULT_ROLE, *self.roles()]):
            raise names.unknown("role", role, known)
        return role

    def soul(self, role: str) -> str:
        if role.lower() == DEFAULT_ROLE:
            return self.identity_paths()["SOUL.md"]
        folder = f"identity/roles/{role}"
        return f"{folder}/{_as_spelled('SOUL.md', disk.listing(self._folder / folder))}"

    def resolve(self, target: str, zone: ZoneInfo) -> str:
        """The path for a memory tool's `target`."""
        if target.lower() == MEMORY.lower() and target in self.notes():
            return target  # a note may differ from `MEMORY.md` in letter case alone
        match target.lower():
            case "memory" | "memory.md" | "memory/memory.md":
                return MEMORY
            case "shared":
                return SHARED
            case "daily":
                return f"memory/daily/{datetime.now(zone):%Y-%m-%d}.md"
        if identity_name(target) or target.startswith(("identity/", "roles/")):
            return self.identity(target)
        note = target.removeprefix("memory/")
        path = f"memory/{note}" if note.lower().endswith(".md") else f"memory/{note}.md"
        # The owner may have given a note any name, and a search hit cites it by that.
        if same := [other for other in self.notes() if other.lower() == path.lower()]:
            return path if path in same else same[0]
        if not _NOTE.fullmatch("".join(map(_as_letter, note))):
            raise RetinueError(
                "refused",
                f"{target[:80]!r} is not one of this agent's files. "
                "Use memory, daily, shared, an identity file, or a note's name such as recipes.",
            )
        return path

    def notes(self) -> tuple[str, ...]:
        """Every Markdown file in `memory/`, `MEMORY.md` among them."""
        return self._notes.get(lambda: tuple(self._find_notes()))

    def _find_notes(self) -> Iterator[str]:
        editions.rely_on(top := f"{self._folder}/memory")
        for parent, folders, files in os.walk(top, onerror=lambda _: editions.do_not_keep()):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for name in folders:
                editions.rely_on(f"{parent}/{name}")
            prefix = parent.removeprefix(f"{self._folder}/")
            for name in sorted(files):
                path = f"{prefix}/{name}"
                if name.lower().endswith(".md") and not name.startswith(".") and path.isprintable():
                    yield path

    def stamp(self, path: str) -> str | None:
        """What changes whenever a file does, at less cost than reading it. None if it is absent."""
        try:
            status = os.lstat(f"{self._home if path == SHARED else self._folder}/{path}")
        except OSError:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"

    def note_names(self) -> list[str]:
        return [note_name(path) for path in self.notes() if path != MEMORY]

    def all(self) -> list[str]:
        """Every file of identity and memory."""
        souls = map(self.soul, self.roles())
        return [*self.identity_paths().values(), *souls, SHARED, *self.notes()]


def _as_letter(character: str) -> str:
    """To `re`, the vowel signs of Hindi or Thai are no part of a word."""
    return "a" if unicodedata.category(character).startswith("M") else character


def _as_spelled(name: str, present: list[str]) -> str:
    if name in present:
        return name
    return next((other for other in present if other.lower() == name.lower()), name)
