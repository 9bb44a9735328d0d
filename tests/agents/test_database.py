import asyncio
import contextlib
import sqlite3
import threading

import pytest

from retinue.agents.history.database import Database
from retinue.ipc.wire import RetinueError
from tests.support.home import wait_until

NORMAL, FULL = 1, 2


def syncing(db):
    return db.execute("PRAGMA synchronous").fetchone()[0]


@pytest.mark.parametrize("then", ["SELECT 1", "SELECT nonsense"])
async def test_only_that_one_write_goes_unsynced(tmp_path, then):
    def write(db):
        db.execute("REPLACE INTO files VALUES ('a', NULL, NULL)")
        db.execute(then)

    await (database := Database(tmp_path / "history.db")).open()
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(database.close)
        for _ in range(3):  # a statement that comes from the cache must take effect too
            assert await database.run_unsynced(syncing) == NORMAL
            with contextlib.suppress(RetinueError):
                await database.run_unsynced(write)
            assert await database.run(syncing) == FULL


def test_a_failure_to_open_leaves_no_thread_to_outlive_the_loop(tmp_path):
    (file := tmp_path / "history.db").write_text("not a database")
    before = set(threading.enumerate())
    for _ in range(200):
        with pytest.raises(RetinueError, match="corrupt"):
            asyncio.run(Database(file).open())
        assert set(threading.enumerate()) <= before


def add(path):
    return lambda db: db.execute("INSERT INTO files VALUES (?, NULL, NULL)", (path,))


def paths(db):
    return [path for (path,) in db.execute("SELECT path FROM files ORDER BY rowid")]


async def test_a_posted_write_is_made_whatever_follows_it(tmp_path):
    await (database := Database(tmp_path / "history.db")).open()
    with contextlib.closing(sqlite3.connect(database.file, check_same_thread=False)) as other:
        database.post(add("nothing"))
        await asyncio.to_thread(wait_until, lambda: paths(other) == ["nothing"])
        database.post(add("a rollback"))
        await database.run(sqlite3.Connection.rollback)
        database.post(add("a query"))
        assert (await database.run(paths))[-1] == "a query"
        database.post(add("the end"))
        await database.close()
        assert paths(other) == ["nothing", "a rollback", "a query", "the end"]
