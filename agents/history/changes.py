"""The record of changes to files, each with the whole content before and after it."""

from dataclasses import dataclass, fields
from typing import Literal

from retinue.agents.base import disk
from retinue.agents.history import texts
from retinue.agents.history.database import Db, now
from retinue.ipc.wire import RetinueError

Status = Literal["proposed", "applied", "rejected", "undone", "conflicted"]


@dataclass(frozen=True)
class Author:
    origin: str
    session: str | None = None
    comment: str | None = None
    run: str | None = None  # shared by the changes that are undone together


OWNER = Author("owner")
TIDYING = "tidying"  # the origin of changes that move lines, and so are only undone together


@dataclass(frozen=True)
class Change:
    id: int
    status: Status
    at: str
    path: str
    folder: str | None  # stored relative to the profile, if it is inside
    origin: str
    session: str | None
    comment: str | None
    run: str | None


_NONE_ON_RECORD = (
    "None is on record. If there were some, their history is gone with an earlier database; "
    "`retinue agent restore FILE --replace` brings it back from an archive."
)
_SELECT = f"SELECT {', '.join(field.name for field in fields(Change))} FROM changes"


def record(
    db: Db,
    status: Status,
    path: str,
    before: bytes | None,
    after: bytes | None,
    author: Author,
    folder: str | None = None,
    new_folder: str | None = None,
) -> Change:
    cells = texts.keep_bytes(db, before), texts.keep_bytes(db, after)
    cursor = db.execute(
        "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (status, at := now(), at, path, folder, *vars(author).values(), *cells, new_folder),
    )
    return get(db, cursor.lastrowid or 0)


def retract(db: Db, id: int) -> None:
    """Forget a change that was recorded and then could not be made."""
    set_contents(db, id, None, None)
    db.execute("DELETE FROM changes WHERE id = ?", (id,))


def get(db: Db, id: int) -> Change:
    row = db.execute(f"{_SELECT} WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise RetinueError("not_found", f"There is no change {id}. See `retinue changes list`.")
    return Change(**row)


def expect(db: Db, id: int, verb: str, *statuses: Status) -> Change:
    change = get(db, id)
    if change.status not in statuses:
        raise RetinueError(
            "refused", f"Change {id} is {change.status}, so there is nothing to {verb}."
        )
    return change


def contents(db: Db, id: int) -> tuple[bytes | None, bytes | None]:
    before, after = _cells(db, id)
    return texts.content(db, before), texts.content(db, after)


def lines(db: Db, id: int) -> tuple[set[str], set[str]]:
    """The lines that a change removes, and those that it adds."""
    before, after = (set(disk.document(each, "").text.split("\n")) for each in contents(db, id))
    return before - after, after - before


def new_folder(db: Db, id: int) -> str | None:
    """The outermost folder that was made for a change, which undoing it removes."""
    query = "SELECT new_folder FROM changes WHERE id = ?"
    made: str | None = db.execute(query, (id,)).fetchone()[0]
    return made


def set_contents(db: Db, id: int, before: bytes | None, after: bytes | None) -> None:
    old, new = _cells(db, id), (texts.keep_bytes(db, before), texts.keep_bytes(db, after))
    db.execute("UPDATE changes SET before = ?, after = ? WHERE id = ?", (*new, id))
    texts.drop(db, texts.in_byte_cells(old))


def set_status(db: Db, id: int, status: Status) -> Change:
    db.execute("UPDATE changes SET status = ?, settled = ? WHERE id = ?", (status, now(), id))
    return get(db, id)


def withdraw(db: Db, id: int) -> Change:
    """Reject a proposal that the owner has not decided on, and so gets no time of decision."""
    db.execute("UPDATE changes SET status = 'rejected', settled = at WHERE id = ?", (id,))
    return get(db, id)


def newest(
    db: Db, status: Status | None = None, limit: int | None = None, skip: int = 0
) -> list[Change]:
    where = "WHERE status = :status" if status else ""
    values = {"status": status, "limit": limit or -1, "skip": skip}
    rows = db.execute(f"{_SELECT} {where} ORDER BY id DESC LIMIT :limit OFFSET :skip", values)
    return [Change(**row) for row in rows]


def waiting(db: Db, session: str | None, path: str | None = None) -> list[Change]:
    """What a session has proposed, oldest first. Each builds on those before it."""
    where = "status = 'proposed' AND session = ? AND path = coalesce(?, path) AND folder IS NULL"
    rows = db.execute(f"{_SELECT} WHERE {where} ORDER BY id", (session, path))
    return [Change(**row) for row in rows]


def in_session_since(db: Db, session: str, at: str) -> list[Change]:
    where = "session = ? AND julianday(at) >= julianday(?)"
    return [
        Change(**row) for row in db.execute(f"{_SELECT} WHERE {where} ORDER BY id", (session, at))
    ]


def last_applied(db: Db) -> list[Change]:
    """The change that was applied last, and the others of its run, newest first."""
    row = db.execute(
        f"{_SELECT} WHERE status = 'applied' ORDER BY settled DESC, id DESC"
    ).fetchone()
    if row is None:
        advice = "" if newest(db, limit=1) else f" {_NONE_ON_RECORD}"
        raise RetinueError("not_found", f"There is no applied change to undo.{advice}")
    return applied_with(db, Change(**row))


def applied_with(db: Db, change: Change) -> list[Change]:
    """An applied change and the others of its run, newest first."""
    if change.run is None:
        return [change]
    query = f"{_SELECT} WHERE status = 'applied' AND run = ? ORDER BY id DESC"
    return [Change(**other) for other in db.execute(query, (change.run,))]


def with_ids(db: Db, ids: str) -> list[Change]:
    """Those in a JSON list, oldest first."""
    query = f"{_SELECT} WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [Change(**row) for row in db.execute(query, (ids,))]


def _cells(db: Db, id: int) -> list[bytes | int | None]:
    return list(db.execute("SELECT before, after FROM changes WHERE id = ?", (id,)).fetchone())
