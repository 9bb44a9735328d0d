"""Room that is set aside on the home's disk, since even deleting needs some.

Nothing here may stop other work, so a failure only leaves the reserve smaller.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MOST = 16 * 2**20
TO_START = 16 * 1024  # the lock's text, and a few lines of log
_TO_OPEN = 128 * 1024  # the index of a database's log

_borrowers = _owed = 0  # a daemon has one home


def file_of(home: Path) -> Path:
    return home / "run/reserve"


def tend(home: Path, needed: int = _TO_OPEN) -> None:
    """Fill it if there is plenty of room. If there is none, part with what is `needed`."""
    with suppress(OSError):
        total, _, free = shutil.disk_usage(home)
        held, whole = _held(home), min(MOST, total // 8)
        if free < needed:
            # Half is kept for deleting, but that takes a daemon.
            if held - needed >= (0 if needed == TO_START else whole // 2):
                os.truncate(file_of(home), held - needed)
        elif held < whole and free > 2 * whole and not _borrowers:
            _fill(home, whole)


@contextmanager
def given_up(home: Path) -> Iterator[None]:
    """Lend all of it to work that frees space. Enter this before the profile is opened."""
    global _borrowers, _owed
    _borrowers += 1
    with suppress(OSError):
        _owed += _held(home)
        os.truncate(file_of(home), 0)
    try:
        yield
    finally:
        _borrowers -= 1
        if not _borrowers:
            owed, _owed = _owed, 0
            with suppress(OSError):
                _fill(home, min(owed, shutil.disk_usage(home).free))
            tend(home)


def _held(home: Path) -> int:
    return file.stat().st_size if (file := file_of(home)).exists() else 0


def _fill(home: Path, size: int) -> None:
    with open(file_of(home), "ab") as file:
        os.posix_fallocate(file.fileno(), 0, size)
