"""Who has an agent open, in any process, and whether its history is still there.

Each holds a shared lock on one file. That file is empty until the agent has had a database, and
is outside `sessions/`, so that it outlives the loss of that folder.
"""

import fcntl
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retinue.agents.base import disk
from retinue.ipc.wire import RetinueError

LOCK = ".history.db-lock"

log = logging.getLogger(__name__)


@contextmanager
def among_others(folder: Path, database: Path) -> Iterator[int]:
    """Keep an agent from being replaced or repaired. Enter it before the database is opened."""
    busy = f"{folder.name} is being restored or repaired. Try again when that is done."
    with _locked(folder, fcntl.LOCK_SH, busy) as lock:
        if os.fstat(lock).st_size and not (database.exists() and database.stat().st_size):
            log.warning("%s", _loss(database), extra={"agent": folder.name})
            disk.make_folder(database.parent)
            Path(_untold(database)).touch(0o600)
        yield lock


def note_database(lock: int) -> None:
    if not os.fstat(lock).st_size:
        os.ftruncate(lock, 1)  # which needs no room on the disk


def news_of_loss(database: Path) -> list[str]:
    """A warning if the database was found missing, the first time that this is asked."""
    with suppress(FileNotFoundError):
        os.unlink(_untold(database))
        return [_loss(database)]
    return []


@contextmanager
def alone(folder: Path, database: Path) -> Iterator[None]:
    """Keep all others out of an agent that this process has closed."""
    busy = (
        f"Another program has {folder.name} open, so nothing was changed. Close it and try again."
    )
    with _locked(folder, fcntl.LOCK_EX, busy):
        # Other users of SQLite know nothing of that lock, but hold one on the database.
        with suppress(FileNotFoundError), disk.opened(database, os.O_RDWR) as descriptor:
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise RetinueError("busy", busy) from None
        yield


@contextmanager
def _locked(folder: Path, kind: int, busy: str) -> Iterator[int]:
    try:
        lock = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise disk.failure(folder / LOCK, error) from None
    try:
        try:
            fcntl.flock(lock, kind | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(lock), os.stat(folder / LOCK))
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise RetinueError("busy", busy)
        yield lock
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough while a forked child has it too
        os.close(lock)


def _untold(database: Path) -> str:
    return f"{database}-lost"


def _loss(database: Path) -> str:
    return (
        f"{database} was missing or empty, so this agent's sessions and versions are gone, and a "
        "new history has begun. `retinue agent restore FILE --replace` brings back an archive's."
    )
