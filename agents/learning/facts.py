"""Checking what a model would add to memory, correct or retire, and writing what passes."""

import contextlib
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

from pydantic import Field

from retinue.agents.base import secrets, words
from retinue.agents.base.merge import lines_of
from retinue.agents.base.outline import STAMP, Outline
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.arguments import Arguments
from retinue.agents.core.models import ToolSpec
from retinue.agents.history.changes import Author, Change
from retinue.agents.history.database import Db
from retinue.agents.learning import proposals
from retinue.agents.learning.lines import (
    KeyedFile,
    bare,
    in_place,
    key_of,
    like,
    quotation_of,
    with_own_date,
)
from retinue.agents.learning.meanwhile import Meanwhile
from retinue.agents.memory import lookup
from retinue.agents.memory.forgetting import GAP
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.targets import MEMORY, SHARED, is_identity
from retinue.ipc.wire import RetinueError

MAX_FACT_CHARS, MAX_ADDED, MAX_CORRECTED, MAX_RETIRED = 500, 50, 20, 5  # from one reply

_RELATED = """
    SELECT path, text FROM search JOIN passages ON id = -search.rowid
    WHERE search MATCH ? AND search.rowid < 0 ORDER BY rank LIMIT ?
"""
_HOLDING = """
    SELECT DISTINCT path FROM search JOIN passages ON id = -search.rowid
    WHERE search MATCH ? AND search.rowid < 0 LIMIT 20
"""


class Write(Arguments):
    """Save a new fact, or correct or delete a known one."""

    tool = "memory_write"
    content: str = Field(
        "", description="The fact, as a whole sentence; or several, one a line. Empty to delete old"
    )
    old: str = Field("", description="Only to correct or delete: the known line, word for word")
    # Not offered, but a model may know them from the agent's own tool.
    mode: Literal["append", "replace", "rewrite"] | None = None
    target: str = "memory"
    comment: str = ""

    @classmethod
    def spec(cls) -> ToolSpec:  # type: ignore[override]
        full = super().spec()
        offered = {name: full.schema["properties"][name] for name in ("content", "old")}
        schema = full.schema | {"properties": offered, "required": ["content"]}
        return ToolSpec(full.name, full.description, schema)


class _Line(NamedTuple):
    path: str
    text: str


class _LeftOut(Exception):
    """Why a write is not made. It quotes no fact, since it is logged."""


def related(db: Db, text: str, limit: int) -> list[tuple[str, str]]:
    """The passages of memory and notes that share the most words with a text, and their files."""
    terms = " OR ".join(f'"{term}"' for term in words.terms(text))
    rows = db.execute(_RELATED, (f"words : ({terms})", limit)) if terms else ()
    return [(path, passage) for path, passage in rows]


@dataclass
class Revision:
    """The writes of one reply, about what was said on one day."""

    db: Db
    scope: Scope
    day: str
    meanwhile: Meanwhile
    warnings: list[str]
    _files: dict[str, KeyedFile] = field(default_factory=dict)
    _added: dict[str, list[str]] = field(default_factory=dict)
    _replaced: dict[_Line, str | None] = field(default_factory=dict)
    _made: Counter[str] = field(default_factory=Counter)

    def apply(self, writes: list[Write], author: Author) -> list[Change]:
        profile = self.scope.profile
        lookup.refresh(self.db, profile.targets)
        # Corrections first, so that a fact which is also added is then a duplicate.
        for write in sorted(writes, key=lambda write: not write.old.strip()):
            try:
                self._plan(write)
            except _LeftOut as why:
                self.warnings.append(f"A write was left out, because {why}.")
        made = []
        for path in dict.fromkeys([*self._added, *(line.path for line in self._replaced)]):
            try:
                made.append(profile.files.write(self.db, path, partial(self._edit, path), author))
            except RetinueError as error:
                if path == MEMORY or error.kind in ("storage", "busy"):  # worth another try
                    raise
                self.warnings.append(f"A write was left out. {error}")
        proposals.withdraw_fulfilled(self.db, profile.files, _may_write)
        return [written.change for written in made if written.change]

    def _plan(self, write: Write) -> None:
        if write.mode == "rewrite":
            raise _LeftOut("it would rewrite a whole file")
        path, content = self._target(write.target), without_hidden(write.content)
        if secrets.find(content) or "[secret]" in content or GAP in content or "\0" in content:
            raise _LeftOut("it holds a secret, or stands for something forgotten")
        if "</said>" in content or "</known>" in content:
            raise _LeftOut("it only repeats the question")
        lines = (line for line in content.splitlines() if words.tokens(bare(line)))
        facts = [self._fact(line, write.old) for line in lines]
        if any(len(fact) > MAX_FACT_CHARS for fact in facts):
            raise _LeftOut(f"a fact may have {MAX_FACT_CHARS} characters")
        if not (facts or write.old.strip()):
            raise _LeftOut("it is empty")
        for old in filter(key_of, write.old.splitlines()):
            if quoted := self._find(old, path):
                self._correct(quoted, old, facts.pop(0) if facts else None)
            else:
                self.warnings.append("A line to correct is not in this agent's memory just once.")
        for fact in facts:
            if self._is_known(fact):
                continue
            if self.meanwhile.took_out(fact):
                self.warnings.append("A fact was left out, because you have since taken it out.")
            else:
                self._count("added", MAX_ADDED)
                self._added.setdefault(path, []).append(f"- {fact} ({self.day})")

    def _fact(self, line: str, old: str) -> str:
        """What the model wrote. A date at its end is part of it, unless it is a copied stamp."""
        if not (found := STAMP.search(line)):
            return bare(line)
        known = "\n".join(self._file(path).text for path in self._files_near(old or line))
        if self._stamp(line):
            is_copy = found[1] == self.day or f"({found[1]})" in known or self._is_known(line)
        else:
            is_copy = f"{bare(line)} ({found[1]})" in known  # and so is the whole line
        return bare(line) if is_copy else with_own_date(line)

    def _stamp(self, line: str) -> str | None:
        """The day on which a line was said. A day to come is something that it says."""
        found = STAMP.search(line)
        return found[1] if found and found[1] <= f"{self.scope.now:%Y-%m-%d}" else None

    def _target(self, name: str) -> str:
        with contextlib.suppress(RetinueError):
            path = self.scope.profile.targets.resolve(name or "memory", self.scope.settings.zone)
            if _may_write(path) and not secrets.find(path):
                return path
        raise _LeftOut("learning writes only to this agent's memory, notes and USER.md")

    def _find(self, old: str, target: str) -> list[_Line]:
        """The line that `old` quotes, wherever it stands; none if it may mean different things."""
        wanted, found = key_of(old), dict[_Line, set[tuple[str, ...]]]()
        quotation = quotation_of(wanted)
        for path in filter(_may_write, self._files_near(old, target)):
            file = self._file(path)
            for key in (key for key in file.lines if wanted in key and quotation.search(key)):
                for text in sorted(file.headings.keys() & file.lines[key]):
                    found[_Line(path, text)] = file.headings[text]
        lines = [line for line in found if key_of(line.text) == wanted] or list(found)
        for group in lines, [line for line in lines if line.path == target]:
            is_one_line = len({key_of(line.text) for line in group}) == 1
            if is_one_line and len({path for line in group for path in found[line] if path}) < 2:
                return group
        return []

    def _correct(self, lines: list[_Line], old: str, fact: str | None) -> None:
        first = lines[0]
        is_later = any((self._stamp(line.text) or "") > self.day for line in lines)
        if is_later or self.meanwhile.outdates(first.text, fact or old):
            raise _LeftOut("the line that it would change was said later")
        if first in self._replaced:
            raise _LeftOut("another has changed the same line")
        if key_of(old) != key_of(first.text):
            whole = bare(first.text) if self._stamp(first.text) else with_own_date(first.text)
            fact = in_place(whole, bare(old), fact)
        if fact is None:
            facts = len(self._file(first.path).lines)
            self._count(f"retired from {first.path}", max(1, min(MAX_RETIRED, facts // 2)))
        elif key_of(fact) == key_of(first.text):
            return
        elif self.meanwhile.took_out(fact):
            raise _LeftOut("you have since taken its fact out")
        else:
            self._count("corrected", MAX_CORRECTED)
        is_new = fact and not self._is_known(fact)
        for line in lines:
            self._replaced[line] = like(line.text, f"{fact} ({self.day})") if is_new else None

    def _count(self, what: str, most: int) -> None:
        self._made[what] += 1
        if self._made[what] > most:
            raise _LeftOut(f"at most {most} may be {what} at once")

    def _is_known(self, fact: str) -> bool:
        """Whether it will stand in a file, once the writes so far are made."""
        key, paths = key_of(fact), {*self._files_near(fact), *self._files, *self._added}
        held = (_Line(path, text) for path in paths for text in self._file(path).lines.get(key, ()))
        new = chain(filter(None, self._replaced.values()), *self._added.values())
        return any(line not in self._replaced for line in held) or key in map(key_of, new)

    def _files_near(self, text: str, *more: str) -> list[str]:
        """Those in the prompt, and the notes in which one passage has all the words of a text."""
        terms = " AND ".join(f'"{term}"' for term in words.terms(bare(without_hidden(text))))
        rows = self.db.execute(_HOLDING, (f"words : ({terms})",)) if terms else ()
        notes = [path for (path,) in rows]
        user = self.scope.profile.targets.identity("USER.md")
        return list(dict.fromkeys([*more, MEMORY, user, SHARED, *notes]))

    def _file(self, path: str) -> KeyedFile:
        if path not in self._files:
            profile, text = self.scope.profile, ""
            with contextlib.suppress(RetinueError):  # a write to it will say what is wrong
                text = (
                    profile.identity.read(self.db, path).screened.text
                    if is_identity(path)
                    else profile.files.read(self.db, path) or ""
                )
            self._files[path] = KeyedFile(text)
        return self._files[path]

    def _edit(self, path: str, text: str) -> str:
        lines = (self._replaced.get(_Line(path, line), line) for line in lines_of(text))
        kept = [line for line in lines if line is not None]
        if added := self._added.get(path):
            kept += [""] * Outline(text).ends_in_labelled_list + added
        return "".join(f"{line}\n" for line in kept)


def _may_write(path: str) -> bool:
    return path.startswith("memory/") or path.lower() == "identity/user.md"
