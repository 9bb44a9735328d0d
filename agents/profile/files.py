"""The one path by which identity, memory and task files change, and an agent's own skills.

Every write is checked, versioned and atomic, and records who asked. Every read notices an edit
made by hand and keeps it as a version too, so there is no content that cannot be had back. The
methods run on the database's thread, which puts one profile's writes in order.
"""

import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from retinue.agents.base import disk, editions, secrets
from retinue.agents.base.merge import rebase
from retinue.agents.history import changes, texts
from retinue.agents.history.changes import Author, Change
from retinue.agents.history.database import Db
from retinue.agents.profile.targets import SHARED, Targets
from retinue.ipc.wire import RetinueError

T = TypeVar("T")
Edit = Callable[[str], str | None]
"""From a file's text to its new text, or to None to delete it."""

_FINISHED = re.compile(rb"(?m)^finished = .*")
_WHOLES = ("tasks/", "skills/")  # where a file defines one thing
_ATTEMPTS = 20


@dataclass(frozen=True)
class Written:
    before: str
    after: str
    change: Change | None  # None if the file already read so
    withdrawn: tuple[int, ...] = ()  # the proposals that it took back


class Files:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets

    def read(self, db: Db, path: str) -> str | None:
        content = self._notice(db, path)
        return None if content is None else _text(content, path)

    def notice(self, db: Db) -> None:
        """Version the hand edits to all files that are or ever were here."""
        stamps = dict(db.execute("SELECT path, stamp FROM files").fetchall())
        for path in dict.fromkeys([*self._targets.all(), *stamps]):
            if (stamp := self._targets.stamp(path)) and stamp == stamps.get(path):
                continue
            with contextlib.suppress(RetinueError):  # reported when the file is used
                self._notice(db, path)
                if stamp and editions.has_settled(int(stamp.split()[-1])):
                    db.execute("UPDATE files SET stamp = ? WHERE path = ?", (stamp, path))

    def write(self, db: Db, path: str, edit: Edit, author: Author) -> Written:
        def record(before: bytes | None, after: bytes | None) -> Written:
            return _record(db, "applied", path, before, after, author)

        return self._replace(db, path, lambda content: self._edited(path, content, edit), record)

    def propose(self, db: Db, path: str, edit: Edit, author: Author) -> Written:
        """Propose an edit of the file as the session's earlier proposals would leave it."""
        content = self._notice(db, path)
        before, earlier = _as_proposed(db, content, changes.waiting(db, author.session, path))
        after = self._edited(path, before, edit)
        both = _text(before, path), _text(after, path)
        if after == before and earlier:
            with contextlib.suppress(RetinueError):
                if self._edited(path, content, edit) == content:
                    return Written(*both, None)
            return Written(*both, earlier[-1])
        if earlier and both[1] == _text(content, path):
            withdrawn = (changes.withdraw(db, change.id).id for change in earlier)
            return Written(*both, None, tuple(withdrawn))
        for twin in changes.newest(db, "proposed") if author.session is None else ():
            is_twin = (twin.path, twin.session, twin.origin) == (path, None, author.origin)
            if is_twin and changes.contents(db, twin.id) == (before, after):
                return Written(*both, twin)
        if earlier and not path.startswith("tasks/"):
            # One that can stand alone is kept so, and its diff shows nothing that only waits.
            with contextlib.suppress(RetinueError):
                alone = self._edited(path, content, edit)
                if rebase(_text(content, path), _text(alone, path), both[0]) == both[1]:
                    before, after = content, alone
        return Written(*both, _record(db, "proposed", path, before, after, author).change)

    def proposed(self, db: Db, path: str, session: str | None) -> Written:
        """A file as it is and as a session's proposals would leave it, with the last of them.

        Where it has none, the file is not read.
        """
        if not (chain := changes.waiting(db, session, path)):
            return Written("", "", None)
        after, applied = _as_proposed(db, content := self._notice(db, path), chain)
        return Written(_text(content, path), _text(after, path), applied[-1] if applied else None)

    def reject(self, db: Db, id: int, by_owner: bool = True) -> Change:
        """Reject a proposal. Those that cannot stand without it become `conflicted`."""
        change = changes.get(db, id)
        chain = changes.waiting(db, change.session, change.path)
        with contextlib.suppress(RetinueError):  # a file that cannot be read is no obstacle
            content = self._notice(db, change.path)
            _, stood = _as_proposed(db, content, chain)
            _, stand = _as_proposed(db, content, [each for each in chain if each.id != id])
            for fallen in (each for each in stood if each not in stand):
                changes.set_status(db, fallen.id, "conflicted")
        return changes.set_status(db, id, "rejected") if by_owner else changes.withdraw(db, id)

    def _check_order(self, db: Db, change: Change) -> None:
        """Refuse a proposal that makes sense only after an earlier one, which still waits."""
        chain = changes.waiting(db, change.session, change.path)
        if change in chain[1:]:
            content = self._notice(db, change.path)
            if _as_proposed(db, content, [change])[0] == content:
                first = chain[0].id
                advice = f"Change {change.id} builds on change {first}. Decide on that first."
                raise RetinueError("refused", advice)

    def approve(self, db: Db, id: int) -> Change:
        """Apply a proposed change, or redo an undone one. It may come back `conflicted`."""
        change = changes.expect(db, id, "approve", "proposed", "conflicted", "undone")
        self._check_order(db, change)

        def record(before: bytes | None, after: bytes | None) -> Change:
            changes.set_contents(db, id, before, after)
            return changes.set_status(db, id, "applied")

        try:
            step = _rebased_step(change, *changes.contents(db, id))
            return self._replace(db, change.path, step, record)
        except RetinueError as error:
            if error.kind != "conflict":
                raise
        return changes.set_status(db, id, "conflicted")

    def undo(self, db: Db, id: int) -> Change:
        change = changes.expect(db, id, "undo", "applied")
        before, after = changes.contents(db, id)
        step = _rebased_step(change, after, before)
        return self._replace(db, change.path, step, lambda *_: changes.set_status(db, id, "undone"))

    def _replace(
        self,
        db: Db,
        path: str,
        step: Callable[[bytes | None], bytes | None],
        record: Callable[[bytes | None, bytes | None], T],
    ) -> T:
        file = self._targets.file(path)
        with disk.locked(file.parent):
            for _ in range(_ATTEMPTS):
                before = self._notice(db, path)
                db.commit()  # what is about to be replaced is safe first
                if (after := step(before)) == before:
                    return record(before, after)
                with contextlib.suppress(disk.Overtaken), disk.replacing(file, before, after):
                    _remember(db, path, after)
                    result = record(before, after)
                    db.commit()
                    return result
        raise RetinueError("busy", f"Another program keeps writing {file}. Try again.")

    def _notice(self, db: Db, path: str) -> bytes | None:
        content = disk.read(self._targets.file(path))
        row = db.execute("SELECT content FROM files WHERE path = ?", (path,)).fetchone()
        known = texts.content(db, row["content"]) if row else None
        if content != known:
            _remember(db, path, content)
            # A file as it is first found is no change: undoing that would empty it.
            if row and (content or known):
                origin = "hand edit or another agent" if path == SHARED else "hand edit"
                changes.record(db, "applied", path, known, content, Author(origin))
        elif row is None and path == SHARED:  # so that another agent's first write is a change
            _remember(db, path, None)
        return content

    def _edited(self, path: str, content: bytes | None, edit: Edit) -> bytes | None:
        document = disk.document(content, path)
        if (text := edit(document.text)) is None:
            return None
        if text == document.text:
            return content
        if secrets.find(text) - secrets.find(document.text):
            raise RetinueError(
                "refused",
                f"That holds an API key or a private key, so {path} was not changed. "
                "Leave the key out; secrets belong in secrets.env or a password manager.",
            )
        if "\0" in text:
            raise RetinueError("invalid", f"{path} cannot hold a NUL character. Leave it out.")
        if len(edited := document.encode(text)) > disk.MAX_FILE_BYTES:
            raise disk.too_large(self._targets.file(path))
        return edited


def _text(content: bytes | None, path: str) -> str:
    return disk.document(content, path).text


def _remember(db: Db, path: str, content: bytes | None) -> None:
    old = db.execute("SELECT content FROM files WHERE path = ?", (path,)).fetchone() or ()
    db.execute("REPLACE INTO files VALUES (?, ?, NULL)", (path, texts.keep_bytes(db, content)))
    texts.drop(db, texts.in_byte_cells(old))


def _record(
    db: Db,
    status: changes.Status,
    path: str,
    before: bytes | None,
    after: bytes | None,
    author: Author,
) -> Written:
    change = changes.record(db, status, path, before, after, author) if before != after else None
    return Written(_text(before, path), _text(after, path), change)


def _as_proposed(
    db: Db, content: bytes | None, chain: list[Change]
) -> tuple[bytes | None, list[Change]]:
    """The content after each of these that can be applied, and those."""
    applied = []
    for change in chain:
        with contextlib.suppress(RetinueError):
            content = _rebased_step(change, *changes.contents(db, change.id))(content)
            applied.append(change)
    return content, applied


def _is_defined(content: bytes | None) -> bool:
    return bool(_FINISHED.sub(b"", content or b"").strip())


def _rebased_step(
    change: Change, start: bytes | None, end: bytes | None
) -> Callable[[bytes | None], bytes | None]:
    """The step from `start` to `end`, for a file that may have changed since."""

    def step(content: bytes | None) -> bytes | None:
        if content == start:
            return end
        # Line by line, two tasks or two skills would be joined, or a piece of one be left.
        if change.path.startswith(_WHOLES) and _is_defined(start) != _is_defined(content):
            if end is None and not _is_defined(content):
                return None
            if content != end:
                raise conflict(change)
        document = disk.document(content, change.path)
        merged = rebase(_text(start, change.path), _text(end, change.path), document.text)
        if merged is None:
            raise conflict(change)
        return None if end is None and not merged else document.encode(merged)

    return step


def conflict(change: Change) -> RetinueError:
    return RetinueError(
        "conflict",
        f"Change {change.id} conflicts with a later edit of {change.path}, or builds on a change "
        f"that was not applied. The file is untouched. See `retinue changes show {change.id}`, "
        "and edit the file by hand.",
    )
