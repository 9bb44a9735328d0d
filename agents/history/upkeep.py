"""Keeping a database as small as what it holds."""

import contextlib
import logging
import sqlite3
from collections import Counter
from collections.abc import Callable
from functools import partial

from retinue.agents.history import blocks, images, index, texts
from retinue.agents.history.database import Db
from retinue.ipc.wire import RetinueError

_BATCH = 25  # rows in a transaction, so that little room is needed
_PAGES = 256

_TEXT_COLUMNS = {"snapshots": ("taken", "known"), "messages": ("text",)}
_BYTE_COLUMNS = {"changes": ("before", "after"), "files": ("content",)}

log = logging.getLogger(__name__)


def reclaim(db: Db, may_wait: bool = True) -> None:
    """Commit, and give back the space of all that was deleted, leaving no copy of it.

    Rewriting the indexes needs much room. Without it, that `may_wait` for the next opening.
    """
    db.execute("REPLACE INTO chores VALUES ('reclaim', 0)")
    images.sweep(db)
    _truncate(db)
    try:
        with db:
            index.erase_deleted(db)
            db.execute("DELETE FROM chores WHERE name = 'reclaim'")
    except sqlite3.OperationalError as error:
        if not may_wait or error.sqlite_errorcode != sqlite3.SQLITE_FULL:
            raise
        log.warning("the disk is full, so deleted words stay in a search index for now")
    _truncate(db)


def _truncate(db: Db) -> None:
    """Cut off the free pages, in steps, since the log holds each page that is moved."""
    for _ in range(0, db.execute("PRAGMA freelist_count").fetchone()[0], _PAGES):
        db.executescript(f"PRAGMA wal_checkpoint; PRAGMA incremental_vacuum({_PAGES})")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def size(db: Db) -> int:
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(db.execute(query).fetchone()[0])


def recount(db: Db) -> None:
    """Count the uses of texts and images afresh, after rows have gone without giving theirs up."""
    used, shown = Counter[int](), Counter[str]()
    for columns, ids_in in (
        (_TEXT_COLUMNS, texts.in_text_cells),
        (_BYTE_COLUMNS, texts.in_byte_cells),
    ):
        for table, names in columns.items():
            for cells in db.execute(f"SELECT {', '.join(names)} FROM {table}"):
                used.update(ids_in(cells))
    for (stored,) in db.execute("SELECT blocks FROM messages"):
        ids, files = blocks.references(stored)
        used.update(ids)
        shown.update(files)
    texts.recount(db, used)
    images.recount(db, shown)


def shrink_old_rows(db: Db) -> None:
    """Store what an earlier format stored whole as it is stored now.

    Rows of either kind can be read, so this may stop anywhere, and goes on at the next opening.
    """
    chores = dict(db.execute("SELECT name, position FROM chores").fetchall())
    try:
        for table, shrink in _SHRINKERS.items():
            if table in chores:
                _in_batches(db, table, chores[table], shrink)
        if "reclaim" in chores:
            reclaim(db)
        if "vacuum" in chores:
            db.executescript(
                "PRAGMA wal_checkpoint(TRUNCATE); PRAGMA auto_vacuum = INCREMENTAL; VACUUM;"
                "DELETE FROM chores WHERE name = 'vacuum'; PRAGMA wal_checkpoint(TRUNCATE)"
            )
    except (sqlite3.DatabaseError, RetinueError) as error:
        db.rollback()
        log.warning("a database stays larger than it need be, for now: %s", error)
        with contextlib.suppress(sqlite3.DatabaseError):  # what the attempt took, it gives back
            images.sweep(db)
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _in_batches(
    db: Db, table: str, position: int, shrink: Callable[[Db, sqlite3.Row], None]
) -> None:
    query = (
        f"SELECT rowid AS position, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_BATCH}"
    )
    while True:
        db.execute("PRAGMA wal_checkpoint")  # so that each batch uses the log's room again
        with db:
            db.execute("BEGIN IMMEDIATE")  # another process may be at the same rows
            if not (rows := db.execute(query, (position,)).fetchall()):
                db.execute("DELETE FROM chores WHERE name = ?", (table,))
                return
            for row in rows:
                shrink(db, row)
            position = rows[-1]["position"]
            db.execute("UPDATE chores SET position = ? WHERE name = ?", (position, table))


def _shrink_cells(table: str, db: Db, row: sqlite3.Row) -> None:
    for column in _TEXT_COLUMNS.get(table, ()):
        if isinstance(row[column], str):
            _set(db, table, row, column, texts.keep_text(db, row[column], table == "snapshots"))
    for column in _BYTE_COLUMNS.get(table, ()):
        if isinstance(row[column], bytes):
            _set(db, table, row, column, texts.keep_bytes(db, row[column]))


def _shrink_message(db: Db, row: sqlite3.Row) -> None:
    _shrink_cells("messages", db, row)
    if not any(blocks.references(row["blocks"])):
        _set(db, "messages", row, "blocks", blocks.keep(db, blocks.load(db, row["blocks"])))
    if (
        is_from_task(db, row["session"], row["seq"])
        and db.execute("DELETE FROM search WHERE rowid = ?", (row["id"],)).rowcount
    ):
        index.add_message(db, row["id"], texts.text(db, row["text"]), row["at"], from_task=True)


def is_from_task(db: Db, session: str, seq: int) -> bool:
    """Whether a message is of a task's run, and not of the owner's talk after it."""
    query = """
        SELECT 1 FROM sessions WHERE id = :session AND origin = 'task' AND NOT EXISTS (
            SELECT 1 FROM messages WHERE session = :session AND seq BETWEEN 1 AND :seq
            AND role = 'user' AND (text != '' OR attachments != '[]')
        )
    """
    return bool(db.execute(query, {"session": session, "seq": seq}).fetchone())


def _set(db: Db, table: str, row: sqlite3.Row, column: str, cell: texts.Cell) -> None:
    if cell != row[column]:
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (cell, row["position"]))


_SHRINKERS: dict[str, Callable[[Db, sqlite3.Row], None]] = {
    **{table: partial(_shrink_cells, table) for table in ("snapshots", "changes", "files")},
    "messages": _shrink_message,
}
