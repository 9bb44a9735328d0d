"""A large home of the first release migrates whole, also when the daemon is killed meanwhile."""

import sqlite3
from contextlib import closing

from tests.release import large
from tests.support.home import wait_until

COUNT = 200


def chores(file):
    with closing(sqlite3.connect(file)) as db:
        if db.execute("PRAGMA user_version").fetchone()[0] >= 3:
            return db.execute("SELECT * FROM chores").fetchall()
    return None


def test_kills_in_the_middle_lose_nothing_and_it_ends_up_small(home, api):
    file = large.write(home.path / "agents/main", COUNT)
    size, left_by_kills = file.stat().st_size, [None]
    while left_by_kills[-1] != [] and len(left_by_kills) < 5:
        home.connect().send("session/list")
        wait_until(lambda: chores(file) != left_by_kills[-1])
        home.kill()
        left_by_kills.append(chores(file))
    assert any(left_by_kills), "no kill came in the middle"

    large.check_reads(client := home.connect(), COUNT)
    assert chores(file) == [] and file.stat().st_size < size / 10
    large.check_it_goes_on(client, api, COUNT)
