"""Telling whether a database is damaged."""

import json
import sqlite3

from retinue.agents.history import texts
from retinue.agents.history.database import Db, is_corruption


def fault(db: Db, writable: bool = True) -> str | None:
    """The first thing that is wrong. The search indexes can be checked only if it is `writable`."""
    try:
        if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            return " ".join(verdict.split())
        tables = dict(db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'"))
        for name, root in tables.items():
            if writable and not root:
                with db:
                    db.execute(f'INSERT INTO "{name}" ("{name}") VALUES (?)', ("integrity-check",))
        # SQLite checks how pages are linked, and not what they hold.
        return "a stored text has changed" if "texts" in tables and spoiled_texts(db) else None
    except UnicodeDecodeError:
        return "its schema is not text"
    except sqlite3.DatabaseError as error:
        if is_corruption(error) or getattr(error, "sqlite_errorcode", 1) == sqlite3.SQLITE_ERROR:
            return str(error)
        raise


def spoiled_texts(db: Db) -> set[int]:
    """The texts that are not what their hash says, or that lack a piece."""
    sound, spoiled = set[int](), set[int]()
    for id, hash, parts, data in db.execute("SELECT id, hash, parts, data FROM texts ORDER BY id"):
        try:
            ids = json.loads(parts or "[]")
            is_sound = sound.issuperset(ids) and (
                hash == texts.digest(repr(ids).encode(), b"group")
                or hash == texts.digest(texts.read(db, id) if ids else data)
            )
        except (ValueError, TypeError):
            is_sound = False
        (sound if is_sound else spoiled).add(id)
    return spoiled
