"""The record of changes to files, each with the whole content before and after it."""

from dataclasses import dataclass, fields
from typing import Literal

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
    cursor = db.execute(
        "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (status, at := now(), at, path, folder, *vars(author).values(), before, after, new_folder),
    )
    return get(db, cursor.lastrowid or 0)


def retract(db: Db, id: int) -> None:
    """Forget a change that was recorded and then could not be made."""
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
    before, after = db.execute("SELECT before, after FROM changes WHERE id = ?", (id,)).fetchone()
    return before, after


def new_folder(db: Db, id: int) -> str | None:
    made: str | None = db.execute("SELECT new_folder FROM changes WHERE id = ?", (id,)).fetchone()[
        0
    ]
    return made


def set_contents(db: Db, id: int, before: bytes | None, after: bytes | None) -> None:
    db.execute("UPDATE changes SET before = ?, after = ? WHERE id = ?", (before, after, id))


def set_status(db: Db, id: int, status: Status) -> Change:
    db.execute("UPDATE changes SET status = ?, settled = ? WHERE id = ?", (status, now(), id))
    return get(db, id)


def newest(db: Db, status: Status | None = None, limit: int | None = None) -> list[Change]:
    where = "WHERE status = :status" if status else ""
    rows = db.execute(
        f"{_SELECT} {where} ORDER BY id DESC LIMIT :limit", {"status": status, "limit": limit or -1}
    )
    return [Change(**row) for row in rows]


def last_applied(db: Db) -> list[Change]:
    """The change that was applied last, and the others of its run, newest first."""
    row = db.execute(
        f"{_SELECT} WHERE status = 'applied' ORDER BY settled DESC, id DESC"
    ).fetchone()
    if row is None:
        raise RetinueError("not_found", "There is no applied change to undo.")
    if row["run"] is None:
        return [Change(**row)]
    query = f"{_SELECT} WHERE status = 'applied' AND run = ? ORDER BY id DESC"
    return [Change(**other) for other in db.execute(query, (row["run"],))]


def with_ids(db: Db, ids: str) -> list[Change]:
    """Those in a JSON list, oldest first."""
    query = f"{_SELECT} WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return [Change(**row) for row in db.execute(query, (ids,))]
