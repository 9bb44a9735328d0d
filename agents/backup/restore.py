"""Bringing an agent back from an archive, which may be damaged or hostile."""

import contextlib
import gzip
import json
import os
import shutil
import sqlite3
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from retinue.agents.backup import DATABASE, FORMAT, MANIFEST, ROOT
from retinue.agents.backup.export import stays_inside
from retinue.agents.base import disk, names
from retinue.agents.history.migrations import migrate
from retinue.agents.profile.home import Home
from retinue.agents.profile.targets import SHARED
from retinue.ipc.wire import RetinueError

MAX_ENTRIES = 500_000
_CHUNK = 1024 * 1024
_DAMAGE = (
    *(tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, sqlite3.Error),
    *(ValueError, OverflowError, RecursionError, FileExistsError),  # of names, times and links
)


class _BoundedGzip(gzip.GzipFile):
    """A gzip file that refuses huge reads: tarfile reads a header at whatever size it claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _CHUNK:
            raise tarfile.ReadError("a header is of absurd size")
        return super().read(size)


def restore(home: Home, file: Path, name: str | None) -> Path:
    """Make an agent from an archive, whole or not at all. Returns its folder."""
    if not file.is_file():
        raise RetinueError("not_found", f"There is no file {file}. Check the path.")
    room = home.settings.load().limits.archive_mb * 2**20
    with home.staging() as scratch:
        folder = Path(scratch, ROOT).resolve()
        folder.mkdir(mode=0o700)
        try:
            with _BoundedGzip(file) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
                saved_name = _read_manifest(tar)
                name = saved_name if name is None else name
                _check_name(home, name)
                _unpack(tar, folder, room)
                stream.read(_CHUNK)  # to the end, where gzip checks its sum
            _adopt_database(folder / DATABASE)
        except _DAMAGE as error:
            raise RetinueError(
                "invalid", f"{file} is damaged, or is not from `retinue agent export` ({error})."
            ) from None
        except OSError as error:
            raise disk.failure(error.filename or home.agents, error) from None
        return home.adopt(folder, name)


def _check_name(home: Home, name: str) -> None:
    try:
        names.check_new("agent", name, disk.listing(home.agents))
    except RetinueError as error:
        raise RetinueError(error.kind, f"{error} Give it with --as NAME.") from None


def _read_manifest(tar: tarfile.TarFile) -> str:
    entry = tar.next()
    stream = tar.extractfile(entry) if entry and entry.name == MANIFEST and entry.isreg() else None
    match json.loads(stream.read(4096)) if stream else None:
        case {"format": int(version), "name": str(name)}:
            if version > FORMAT:
                raise RetinueError("refused", "A newer Retinue wrote that archive. Upgrade first.")
            return name
    raise tarfile.ReadError(f"it does not begin with {MANIFEST}")


def _entries(tar: tarfile.TarFile, room: int) -> Iterator[tuple[str, tarfile.TarInfo]]:
    for _count in range(MAX_ENTRIES):
        if (entry := tar.next()) is None:
            return
        root, _, path = entry.name.partition("/")
        if root != ROOT or {"", ".", ".."} & set(path.split("/")):
            raise _refusal(entry, "leads outside the agent's folder")
        if entry.issparse() or not (entry.isreg() or entry.isdir() or entry.issym()):
            raise _refusal(entry, "is not a file, a folder or a symbolic link")
        if (room := room - abs(entry.size)) < 0:
            raise RetinueError(
                "too_large",
                "That archive unpacks to more than limits.archive_mb. "
                "If it is your own, raise that setting.",
            )
        yield path, entry
    raise RetinueError("too_large", f"An archive may have {MAX_ENTRIES:,} entries.")


def _unpack(tar: tarfile.TarFile, folder: Path, room: int) -> None:
    links = []
    for path, entry in _entries(tar, room):
        target = folder / path
        disk.make_folder(target if entry.isdir() else target.parent)
        if entry.issym():
            links.append((path, entry))
        elif source := tar.extractfile(entry) if entry.isreg() else None:
            with open(target, "xb") as stream:
                shutil.copyfileobj(source, stream, _CHUNK // 2)
                stream.flush()
                os.fsync(stream.fileno())
            target.chmod(entry.mode & 0o777 | 0o400)
            os.utime(target, (entry.mtime, entry.mtime))
    # Last, and where every folder is a real one, so that nothing is ever written through a link.
    for path, entry in links:
        (folder / path).symlink_to(entry.linkname)
    for path, entry in links:
        if not stays_inside(folder, path, entry.linkname):
            raise _refusal(entry, "is a link that leads outside the agent's folder")


def _adopt_database(file: Path) -> None:
    if file.is_symlink() or not file.is_file():
        raise tarfile.ReadError("it has no history")
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        db.row_factory = sqlite3.Row
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict)
        migrate(db, Path("The archive"))
        # This home's shared memory is not an edit of the one that the agent last saw.
        db.execute("DELETE FROM files WHERE path = ?", (SHARED,))


def _refusal(entry: tarfile.TarInfo, reason: str) -> RetinueError:
    return RetinueError("refused", f"Nothing was restored: {entry.name[:200]!r} {reason}.")
