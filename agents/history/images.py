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
    """Its name. The row comes first, whose lock keeps `sweep` from taking the file for a stray."""
    name = hashlib.sha256(data).hexdigest()[:32] + f".{media_type.rpartition('/')[2]}"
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
    return disk.read(folder_of(db) / name) if name == Path(name).name else None


def drop(db: Db, names: Iterable[str]) -> None:
    """Give up uses of images. Their files stay until `sweep`, since this may be rolled back."""
    for name in names:
        db.execute("UPDATE images SET uses = uses - 1 WHERE name = ?", (name,))
        db.execute("DELETE FROM images WHERE name = ? AND uses < 1", (name,))


def recount(db: Db, used: Counter[str]) -> None:
    db.execute("DELETE FROM images")
    db.executemany("INSERT INTO images VALUES (?, ?)", used.items())


def sweep(db: Db) -> None:
    """Commit, and then remove the files that nothing uses."""
    db.commit()
    with db:
        db.execute("BEGIN IMMEDIATE")
        used, folder = {name for (name,) in db.execute("SELECT name FROM images")}, folder_of(db)
        for name in set(disk.listing(folder)) - used:
            (folder / name).unlink(missing_ok=True)
