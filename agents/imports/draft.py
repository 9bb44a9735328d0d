"""An agent that is yet to be made. Readers put all text through `clean`."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

from retinue.agents.base import disk, names
from retinue.agents.history.sessions import Said
from retinue.agents.imports import records
from retinue.agents.imports.masking import mask, storable
from retinue.agents.imports.preferences import Preferences
from retinue.agents.imports.source import SourceHome
from retinue.agents.settings.schema import KnowledgeBase

MASKED = "Keys were replaced with [secret] in"
RENAMED = "Renamed, since the name is not valid here or is used twice"


@dataclass(frozen=True)
class SourceProfile:
    """Where one profile is in its product's home."""

    name: str
    folder: Path | None
    """What the product's patterns start from. None if it is missing."""
    key: tuple[str, str] = ("", "")
    """Its user and agent, as they are named in records that several profiles share."""
    keys: tuple[tuple[str, str], ...] = ()
    """Those of all the profiles that share them, the default one first."""
    preferences: Preferences = field(default_factory=Preferences)
    neighbours: frozenset[Path | None] = frozenset()
    """The folders of all the profiles, since one may lie inside another."""

    def owns(self, record: object) -> bool:
        """Whether a record is ours. With no known agent it is its user's, else the default's."""
        if len(self.keys) < 2:
            return True
        user, agent = records.text(record, "user_id"), records.text(record, "agent_id", "agentId")
        return self.key == max(self.keys, key=lambda key: (key == (user, agent), key[0] == user))


@dataclass(frozen=True)
class DraftSession:
    title: str
    messages: list[Said]


@dataclass
class Draft:
    name: str
    site: SourceProfile
    source: SourceHome
    zone: ZoneInfo
    files: dict[str, bytes] = field(default_factory=dict)
    executables: set[str] = field(default_factory=set)
    roles: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    knowledge: dict[str, KnowledgeBase] = field(default_factory=dict)
    transcripts: dict[str, DraftSession] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    """Of transcripts that are yet to be read, by their ids."""
    knowledge_names: dict[str, str] = field(default_factory=dict)
    """From what schedules call a knowledge base to its name here."""
    skill_origins: dict[str, str] = field(default_factory=dict)
    """From the name that a skill declares to where it came from."""
    moved: dict[str, str] = field(default_factory=dict)
    """From a file's old name to words for where it is now."""
    has_heartbeat: bool = False

    def find(self, pattern: str) -> list[Path]:
        """Match a pattern from the profile's folder, or from the home if it starts with `/`."""
        start = self.source.root if pattern.startswith("/") else self.site.folder
        if "{name}" in pattern and not re.fullmatch(r"[\w .-]+", self.site.name):
            return []
        pattern = pattern.removeprefix("/").format(name=self.site.name)
        return self.source.find(start, pattern) if start else []

    def clean(self, text: str, origin: str) -> str:
        text = storable(text)
        if (masked := mask(text)) != text:
            self.source.report.notes.add(MASKED, origin)
        return masked

    def write(self, path: str, text: str, origin: str) -> None:
        """Add a file. Text for one that already has some is added to its end."""
        parts = path.split("/")
        if {"", ".", ".."} & set(parts) or not path.isprintable():
            raise ValueError("its name cannot be used")
        if max(len(part.encode()) for part in parts) > 240 or len(path) > 900:
            raise ValueError("its name is too long")
        if any(str(parent) in self.files for parent in Path(path).parents):
            raise ValueError("its folder has the name of a file")
        data = self.clean(text, origin).encode()
        if earlier := self.files.get(path):
            data = earlier.rstrip() + b"\n\n" + data
        if len(data) > disk.MAX_FILE_BYTES:
            raise ValueError(f"it is over {disk.MAX_FILE_BYTES >> 20} MiB")
        if earlier:
            self.source.report.notes.add(f"Added to the end of {path}", origin)
        self.files[path] = data

    def new_name(self, kind: str, wanted: str, taken: Iterable[str]) -> str:
        if (name := free_name(kind, mask(wanted), taken)) != wanted:
            self.source.report.notes.add(RENAMED, f"the {kind} {wanted[:80]!r} is {name}")
        return name


def free_name(kind: str, wanted: str, taken: Iterable[str]) -> str:
    """The nearest valid name that is not taken."""
    if not names.is_name(stem := wanted):
        letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
        stem = "-".join(re.findall("[a-z0-9]+", letters.lower()))[:56] or kind.replace(" ", "-")
    used = {name.lower() for name in taken}
    choices = [stem, *(f"{stem[:56]}-{number}" for number in range(2, len(used) + 2))]
    return next(name for name in choices if name.lower() not in used)
