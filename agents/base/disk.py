"""Reading and replacing the files that people edit, so that none is ever torn or half lost."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from retinue.agents.base.editions import rely_on
from retinue.agents.base.sync import sync_folder
from retinue.ipc.text import Document, decode
from retinue.ipc.wire import RetinueError

MAX_FILE_BYTES = 8 * 1024 * 1024


class Overtaken(Exception):
    """Someone else wrote the file first."""


@lru_cache(maxsize=128)
def under(folder: Path, path: str) -> Path:
    """`folder / path`, for those that each turn asks for: making one costs more than its stat."""
    return folder / path


def read(file: Path, follow: bool = False) -> bytes | None:
    """A file's bytes, or None if it is absent. Unless told to follow a link, it refuses one."""
    rely_on(file)
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise link_refused(file) from None
        raise failure(file, error) from None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise RetinueError("refused", f"{file} is not a regular file. Replace it with one.")
        if status.st_size > MAX_FILE_BYTES:
            raise too_large(file)
        with open(descriptor, "rb", buffering=0, closefd=False) as stream:
            return stream.readall()
    finally:
        os.close(descriptor)


def document(data: bytes | None, name: str) -> Document:
    return decode(data or b"", name)


def read_text(file: Path, follow: bool = False) -> str:
    return document(read(file, follow), str(file)).text


def listing(folder: Path) -> list[str]:
    rely_on(folder)
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise failure(folder, error) from None


def make_folder(folder: Path) -> None:
    """Make a private folder and its parents, to which `Path.mkdir` would give the default mode."""
    if not folder.is_dir():
        make_folder(folder.parent)
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            sync_folder(folder.parent)
        except OSError as error:
            raise failure(folder, error) from None


@contextmanager
def opened(path: Path | str, flags: int, parent: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep Retinue's other writers, in any thread or process, out of a folder."""
    make_folder(folder)
    with opened(folder, os.O_DIRECTORY) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def replacing(file: Path, old: bytes | None, new: bytes | None) -> Iterator[None]:
    """Swap `old` for `new`, and swap back if the body fails. None is an absent file.

    The caller holds the folder `locked`. An editor takes no lock, so `old` is checked on both
    sides of the swap.
    """
    staged, spare = (file.with_name(f".{file.name}.{suffix}") for suffix in ("new", "old"))

    def clear() -> None:
        staged.unlink(missing_ok=True)
        spare.unlink(missing_ok=True)

    def put(source: Path, content: bytes | None) -> None:
        if content is None:
            file.unlink(missing_ok=True)
        else:
            os.replace(source, file)

    try:
        clear()
        if new is not None:
            create(staged, new)
        if old is not None and file.exists():
            os.link(file, spare)
        if read(file) != old:
            raise Overtaken
        put(staged, new)
        try:
            if read(spare) != old:
                raise Overtaken
            sync_folder(file.parent)
            yield
        except BaseException:
            put(spare, old)
            raise
    except OSError as error:
        raise failure(file, error) from None
    finally:
        if os.access(file.parent, os.W_OK):
            clear()


def create(file: Path, data: bytes, mode: int = 0o600) -> None:
    with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def failure(path: Path | str, error: OSError) -> RetinueError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return RetinueError(
            "storage", f"The disk is full, so {path} is unchanged. Free some space and try again."
        )
    return RetinueError("storage", f"Cannot use {path}: {error.strerror}. Fix that and try again.")


def link_refused(path: Path) -> RetinueError:
    return RetinueError("refused", f"{path} is a symbolic link. Replace it with a copy.")


def too_large(file: Path) -> RetinueError:
    return RetinueError("too_large", f"{file} may hold {MAX_FILE_BYTES >> 20} MiB. Split it.")
