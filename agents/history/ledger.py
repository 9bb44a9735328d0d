"""Every agent's calls in one place, kept only while there is a cap over all agents.

It outlives an agent that is deleted, and counts a call once however its agent is renamed or copied.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import datetime
from pathlib import Path

from retinue.agents.history import usage
from retinue.agents.history.database import Database, Db, stamp
from retinue.ipc.wire import RetinueError

# The columns of an agent's `usage`, in their order.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS usage (
        at TEXT, session TEXT NOT NULL ON CONFLICT REPLACE DEFAULT '', origin TEXT, tier TEXT,
        model TEXT, cost REAL, input_tokens INTEGER, output_tokens INTEGER,
        cache_read_tokens INTEGER, cache_write_tokens INTEGER,
        provider TEXT DEFAULT '', url TEXT DEFAULT '', listed REAL,
        UNIQUE (at, session, input_tokens, output_tokens) ON CONFLICT IGNORE
    )
"""


class _File(Database):
    def _set_up(self, db: Db) -> None:
        db.execute(_SCHEMA)

    def _way_back(self) -> str:
        return "Delete it, and it is made again from the agents that there are."


class Ledger:
    def __init__(self, file: Path, histories: Callable[[], Iterable[Path]]) -> None:
        self._file = file
        self._histories = histories
        self._db: _File | None = None
        self._is_kept = False
        self._whole_since: datetime | None = None
        self._gathering = asyncio.Lock()

    async def gather(self, since: datetime) -> list[str]:
        """Take in what the agents' own databases hold, unless it has kept up. Returns warnings."""
        async with self._gathering:
            if self._whole_since and self._whole_since <= since:
                return []
            await self.close()  # the file may have been replaced
            await (db := _File(self._file)).open()
            self._db, self._is_kept = db, True  # first, so that a call which ends now is added
            warnings = await db.run(_copy_all, list(self._histories()), since)
            self._whole_since = since if self._is_kept else None
            return warnings

    @property
    def is_kept(self) -> bool:
        return self._is_kept

    def lapse(self) -> None:
        """Stop keeping it, until the next `gather`."""
        self._is_kept, self._whole_since = False, None

    async def add(self, call: usage.Call) -> None:
        """Count a call that its agent has recorded. If that fails, `gather` makes up for it."""
        if self._is_kept:
            async with self._gathering:
                try:
                    await self._opened().run_unsynced(usage.record, call)
                except RetinueError:
                    self.lapse()

    async def between(self, start: datetime, end: datetime) -> list[usage.Row]:
        async with self._gathering:
            try:
                return await self._opened().run(usage.between, start, end)
            except RetinueError:
                self.lapse()
                raise

    async def close(self) -> None:
        self.lapse()
        db, self._db = self._db, None
        if db:
            await db.close()

    def _opened(self) -> Database:
        if self._db is None:
            raise RetinueError("storage", f"{self._file} is not open. Try again.")
        return self._db


def _copy_all(db: Db, histories: list[Path], since: datetime) -> list[str]:
    warnings = []
    for file in filter(Path.exists, histories):
        try:
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as history:
                query = "SELECT * FROM usage WHERE at >= ? AND origin != ?"
                found = history.execute(query, (stamp(since), usage.ASKED_FOR))
                rows, columns = found.fetchall(), [column[0] for column in found.description]
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            warnings.append(
                f"{file} cannot be read ({error}), so caps.all_agents may miss its calls."
            )
            continue
        # One that has not been opened since an upgrade lacks the later columns.
        ours = [row["name"] for row in db.execute("PRAGMA table_info(usage)")][: len(columns)]
        insert = f"INSERT INTO usage ({', '.join(ours)}) VALUES ({', '.join('?' * len(ours))})"
        db.executemany(insert, (row[: len(ours)] for row in rows))
    return warnings
