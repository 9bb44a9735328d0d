"""A large agent in format 1, which stored every text whole each time, and a check on all of it."""

import base64
import json
import random
import sqlite3
from contextlib import closing

from retinue.agents.history.migrations import MIGRATIONS
from tests.support.home import sent

AT = "2026-01-01T00:00:00.000000+00:00"
CHANCE = random.Random(0)
MEMORY = "".join(f"- {CHANCE.randbytes(28).hex()}\n" for _ in range(250))


def version(number):
    return MEMORY + "".join(f"Fact {n}\n" for n in range(number))


def words(number):
    return f"Message {number}: " + "a long text " * 20


def image(number):
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes([number % 7]) * 10_000).decode()


def write(folder, count):
    """With `count` sessions, and as many changes to MEMORY.md. Gives the database's path."""
    for part in "sessions", "memory":
        (folder / part).mkdir(parents=True)
    (folder / "memory/MEMORY.md").write_text(version(count))
    with closing(sqlite3.connect(file := folder / "sessions/history.db")) as db, db:
        db.executescript(f"PRAGMA journal_mode = WAL; {MIGRATIONS[0]}; PRAGMA user_version = 1")
        db.execute("INSERT INTO files VALUES ('memory/MEMORY.md', ?)", (version(count).encode(),))
        for n in range(count):
            blocks = [
                {"type": "image", "media_type": "image/png", "data": image(n)},
                {"type": "text", "text": words(n)},
            ]
            db.execute(
                "INSERT INTO sessions (id, title, created, updated, origin)"
                " VALUES (?, '', ?, ?, 'chat')",
                (f"s{n}", AT, AT),
            )
            db.execute(
                "INSERT INTO messages VALUES (NULL, ?, 0, 'user', ?, NULL, '[]', ?, ?)",
                (f"s{n}", AT, words(n), json.dumps(blocks)),
            )
            db.execute(
                "INSERT INTO snapshots VALUES (?, 'memory/MEMORY.md', ?, NULL)",
                (f"s{n}", version(n)),
            )
            db.execute(
                "INSERT INTO changes (status, at, settled, path, origin, before, after) "
                "VALUES ('applied', ?, ?, 'memory/MEMORY.md', 'owner', ?, ?)",
                (AT, AT, version(n).encode(), version(n + 1).encode()),
            )
    return file


def check_reads(client, count):
    for n in range(count):
        [message] = client.call("session/show", session=f"s{n}")["messages"]
        assert message["text"] == words(n)
        assert client.call("changes/show", id=n + 1)["diff"].endswith(f"\n+Fact {n}\n")


def check_it_goes_on(client, api, count):
    for n in 0, count // 2, count - 1:
        client.chat(session=f"s{n}")
        assert image(n) in sent(api.requests[-1]) and words(n) in sent(api.requests[-1])
    client.call("changes/undo")
    assert client.call("memory/show")["text"] == version(count - 1)
