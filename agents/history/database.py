"""One profile's SQLite file.

Queries are plain functions over a `sqlite3.Connection`. Each runs whole, as one transaction, on
the connection's thread, so a cancelled caller can never leave one half done.
"""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Concatenate, Literal, ParamSpec, TypeVar, cast

import aiosqlite

from retinue.agents.base import disk
from retinue.agents.history.migrations import migrate
from retinue.ipc.wire import RetinueError

Db = sqlite3.Connection
Synchronous = Literal["FULL", "NORMAL"]
P = ParamSpec("P")
T = TypeVar("T")

DATABASE = "sessions/history.db"  # in an agent's folder
LOCK_WAIT_SECONDS = 60


def stamp(when: datetime) -> str:
    """A time as it is stored, in a form that sorts as time does."""
    return when.astimezone(UTC).isoformat(timespec="microseconds")


def now() -> str:
    return stamp(datetime.now(UTC))


def is_corruption(error: sqlite3.DatabaseError) -> bool:
    if (code := getattr(error, "sqlite_errorcode", None)) is None:
        return isinstance(error, sqlite3.OperationalError)  # Python's own: a text is not UTF-8
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def is_disk_full(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL


def way_back(file: Path) -> str:
    """What to do about a damaged database."""
    return (
        f"`retinue agent repair {file.parent.parent.name}` saves all that can be read, and "
        "`retinue agent restore FILE --replace` goes back to an archive. Both keep the original."
    )


@dataclass
class Posted:
    """A write that nobody waits for. Whoever posted it must look at how it went."""

    write: Callable[[Db], object]
    is_done: bool = False
    failure: Exception | None = None


class Database:
    """The connection, with a thread of its own. Call `open` first, and `close` at the end."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._thread = aiosqlite.Connection(lambda: self._db, iter_chunk_size=64)
        self._synchronous: Synchronous = "FULL"
        self._posted: list[Posted] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        # If connecting fails on aiosqlite's thread, that outlives the loop and prints a traceback.
        self._db = await asyncio.to_thread(self._connect)
        await self._thread

    async def close(self) -> None:
        if self._posted or self._sending:
            await self._flush()
        await self._thread.close()

    async def run(
        self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """The query's result. What it wrote is on the disk by then."""
        return await self._on_thread(self._transact, lambda db: query(db, *args, **kwargs), "FULL")

    async def run_unsynced(
        self, query: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """`run`, for what nobody has been told of yet.

        It survives a kill at once, and a power cut from the next `run` that writes.
        """
        return await self._on_thread(
            self._transact, lambda db: query(db, *args, **kwargs), "NORMAL"
        )

    def post(self, write: Callable[[Db], object]) -> Posted:
        """`run_unsynced` with no waiting. It is done before any later query begins."""
        self._posted.append(posted := Posted(write))
        asyncio.get_running_loop().call_soon(self._send_posted)
        return posted

    def _send_posted(self) -> None:
        if self._posted:  # or else a query has taken them along
            self._sending.add(task := asyncio.create_task(self._flush()))
            task.add_done_callback(self._sending.discard)

    async def _flush(self) -> None:
        await self._on_thread(lambda: None)

    async def _on_thread(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        posted, self._posted = self._posted, []

        def in_order() -> T:
            for each in posted:
                try:
                    self._transact(each.write, "NORMAL")
                except Exception as error:  # noqa: BLE001 (it is the poster's, and not `work`'s)
                    each.failure = error
                each.is_done = True
            return work(*args, **kwargs)

        # aiosqlite takes no function to run, but it does fetch from any cursor on its thread.
        cursor = cast(sqlite3.Cursor, SimpleNamespace(fetchone=in_order))
        return cast(T, await aiosqlite.Cursor(self._thread, cursor).fetchone())

    def _transact(self, query: Callable[[Db], T], synchronous: Synchronous) -> T:
        try:
            if synchronous != self._synchronous:
                self._db.execute(f"PRAGMA synchronous = {synchronous}")
                self._synchronous = synchronous
            with self._db as db:
                return query(db)
        except sqlite3.DatabaseError as error:
            if is_disk_full(error):
                with contextlib.suppress(sqlite3.Error):  # give back what the attempt took
                    self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            raise self.explain(error) from error

    def _connect(self) -> Db:
        # The lock keeps two processes from migrating at once.
        with disk.locked(self.file.parent), contextlib.ExitStack() as on_failure:
            # Only if absent: closing a second descriptor of a live database drops its locks.
            with contextlib.suppress(OSError):
                os.close(os.open(self.file, os.O_CREAT | os.O_EXCL, 0o600))
            try:
                db = sqlite3.connect(
                    self.file,
                    timeout=LOCK_WAIT_SECONDS,
                    isolation_level="IMMEDIATE",
                    check_same_thread=False,
                )
                on_failure.callback(db.close)
                db.row_factory = sqlite3.Row
                db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                    "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                    "PRAGMA cache_size = -1000;"
                )
                self._set_up(db)
            except sqlite3.DatabaseError as error:
                raise self.explain(error) from error
            except UnicodeDecodeError:  # SQLite's complaint quotes the schema
                raise self.explain(sqlite3.OperationalError("its schema is not text")) from None
            on_failure.pop_all()
        return db

    def _set_up(self, db: Db) -> None:
        migrate(db, self.file)

    def _way_back(self) -> str:
        return way_back(self.file)

    def explain(self, error: sqlite3.DatabaseError) -> RetinueError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return RetinueError(
                    "busy", f"Another program has {self.file} locked. Close it and try again."
                )
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                advice = (
                    "The disk is full or failing; nothing was changed. Free some space, as with "
                    "`retinue prune` or `retinue session delete`, and try again."
                )
            case _ if is_corruption(error):
                advice = f"It is corrupt and was left as it is. {self._way_back()}"
            case _:
                advice = (
                    "Check that it and its folder can be written. "
                    f"If they can, it may be damaged. {self._way_back()}"
                )
        return RetinueError("storage", f"Cannot use the database {self.file} ({error}). {advice}")
