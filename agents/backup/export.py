"""Writing an agent's archive while it may be at work.

A sandboxed run can plant links and special files as this walks, so every step goes through an open
folder, and nothing is opened that is not a regular file.
"""

import asyncio
import contextlib
import io
import json
import os
import sqlite3
import stat
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from retinue.agents.backup import DATABASE, FORMAT, MANIFEST, ROOT
from retinue.agents.base import disk
from retinue.agents.history.database import Db
from retinue.agents.profile.profile import Profile
from retinue.ipc.wire import RetinueError

_VERSIONED = ("identity", "memory", "tasks")


async def export(profile: Profile, file: Path) -> list[str]:
    """Write the archive, whole or not at all. Returns what was left out, and why."""
    folder = profile.folder.resolve()
    if file.resolve().is_relative_to(folder):
        raise RetinueError("refused", f"{file} is inside the agent's own folder. Put it elsewhere.")
    try:
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".retinue-") as scratch:
            with open(staged := Path(scratch, "archive"), "xb") as stream:
                with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=4) as tar:
                    writer = _Writer(tar, folder)
                    writer.add_manifest(profile.name)
                    await profile.db.run(writer.add_history, Path(scratch, "history.db"))
                    rest = [name for name in disk.listing(folder) if name not in _VERSIONED]
                    await asyncio.to_thread(writer.add_all, rest)
                stream.flush()
                await asyncio.to_thread(os.fsync, stream.fileno())
            staged.chmod(0o600)
            staged.replace(file)
    except OSError as error:
        raise disk.failure(file, error) from None
    return writer.left_out


class _Padded:
    """A stream that fills up with zeros if its file shrinks, since the size is written first."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.fell_short = False
        self._stream = stream

    def read(self, size: int = -1, /) -> bytes:
        data = self._stream.read(size)
        self.fell_short |= len(data) < size
        return data.ljust(size, b"\0")


class _Writer:
    def __init__(self, tar: tarfile.TarFile, folder: Path) -> None:
        self.left_out: list[str] = []
        self._tar = tar
        self._folder = folder

    def add_manifest(self, name: str) -> None:
        data = json.dumps({"format": FORMAT, "name": name}).encode()
        entry = tarfile.TarInfo(MANIFEST)
        entry.size = len(data)
        self._tar.addfile(entry, io.BytesIO(data))

    def add_history(self, db: Db, copy: Path) -> None:
        """Add the versions and their files, on the database's thread so no write parts them."""
        with contextlib.closing(sqlite3.connect(copy)) as target:
            db.backup(target)  # opening and closing the live file would drop its locks
        copy.chmod(0o600)
        with open(copy, "rb") as stream:
            self._add_file(DATABASE, stream)
        self.add_all(_VERSIONED)

    def add_all(self, names: Iterable[str]) -> None:
        with disk.opened(self._folder, os.O_DIRECTORY | os.O_NOFOLLOW) as folder:
            for name in names:
                self._add(folder, name, name)

    def _add(self, parent: int, name: str, path: str) -> None:
        try:
            with disk.opened(name, os.O_PATH | os.O_NOFOLLOW, parent) as handle:
                status = os.fstat(handle)
                if _is_working_state(path, status):
                    return
                if stat.S_ISREG(status.st_mode):
                    with open(f"/proc/self/fd/{handle}", "rb") as stream:
                        self._add_file(path, stream)
                elif stat.S_ISDIR(status.st_mode):
                    self._tar.addfile(_entry(path, status, tarfile.DIRTYPE))
                    for child in sorted(os.listdir(f"/proc/self/fd/{handle}")):
                        self._add(handle, child, f"{path}/{child}")
                elif stat.S_ISLNK(status.st_mode):
                    self._add_link(path, status, os.readlink("", dir_fd=handle))
                else:
                    self.left_out.append(f"{path} is not a regular file.")
        except FileNotFoundError:
            pass  # removed since its folder was listed
        except PermissionError:
            self.left_out.append(f"{path} cannot be read.")
        except RecursionError:
            self.left_out.append(f"{path[:200]} is nested too deep.")

    def _add_file(self, path: str, stream: IO[bytes]) -> None:
        padded = _Padded(stream)
        self._tar.addfile(_entry(path, os.fstat(stream.fileno()), tarfile.REGTYPE), padded)
        if padded.fell_short:
            self.left_out.append(f"The end of {path}, which shrank as it was read. Export again.")

    def _add_link(self, path: str, status: os.stat_result, target: str) -> None:
        if stays_inside(self._folder, path, target):
            entry = _entry(path, status, tarfile.SYMTYPE)
            entry.linkname = target
            self._tar.addfile(entry)
        else:
            self.left_out.append(f"{path} is a link to {target}, outside the agent's folder.")


def stays_inside(folder: Path, path: str, target: str) -> bool:
    """Whether a link leads into the folder, and would under another name, on another machine."""
    top = os.path.normpath(os.path.join(os.path.dirname(path), target)).split("/")[0]
    return top not in ("", "..") and Path(os.path.realpath(folder / path)).is_relative_to(folder)


def _is_working_state(path: str, status: os.stat_result) -> bool:
    """The live database, and the private folders of servers and CLIs, which may hold tokens."""
    in_sessions = path.startswith("sessions/")
    return path.startswith(DATABASE) or (in_sessions and stat.S_ISDIR(status.st_mode))


def _entry(path: str, status: os.stat_result, kind: bytes) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(f"{ROOT}/{path}")
    entry.type, entry.mode, entry.mtime = kind, status.st_mode & 0o777, status.st_mtime
    entry.size = status.st_size if kind == tarfile.REGTYPE else 0
    return entry
