"""Images, as files beside the database: each once, named for its content."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.history.database import Db


def folder_of(db: Db) -> Path:
    return Path(db.execute("PRAGMA database_list").fetchone()["file"]).with_name("images")


def keep(db: Db, data: bytes, media_type: str) -> str:
    """Its name. The row comes first, whose lock keeps `sweep` from the file."""
    name = f"{_digest(data)}.{media_type.rpartition('/')[2]}"
    db.execute(
        "INSERT INTO images VALUES (?, 1) ON CONFLICT (name) DO UPDATE SET uses = uses + 1", (name,)
    )
    disk.make_folder(folder := folder_of(db))
    if (old := disk.read(folder / name)) != data:
        with disk.replacing(folder / name, old, data):
            pass
    return name


def read(db: Db, name: str) -> bytes | None:
    # A restored database can hold any name.
    data = disk.read(folder_of(db) / name) if name == Path(name).name else None
    return data if data is not None and is_whole(name, data) else None


def is_whole(name: str, data: bytes) -> bool:
    return name.partition(".")[0] == _digest(data)


def drop(db: Db, names: Iterable[str]) -> None:
    """Give up uses of images. Their files stay until `sweep`, since this may be rolled back."""
    db.executemany("UPDATE images SET uses = uses - 1 WHERE name = ?", zip(names))


def recount(db: Db, used: Counter[str]) -> None:
    db.execute("UPDATE images SET uses = 0")
    db.executemany("REPLACE INTO images VALUES (?, ?)", used.items())


def sweep(db: Db, rolled_back: Iterable[str] = ()) -> None:
    """Commit, and then remove the files whose last use is gone.

    A file that the database does not know stays: it may belong to one that is to be put back.
    """
    db.commit()
    with db:
        db.execute("BEGIN IMMEDIATE")
        uses = dict.fromkeys(rolled_back, 0) | dict(db.execute("SELECT * FROM images").fetchall())
        for name in disk.listing(folder := folder_of(db)):
            if uses.get(name, 1) < 1:
                (folder / name).unlink(missing_ok=True)
        db.execute("DELETE FROM images WHERE uses < 1")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
