"""Holding a session for one turn at a time, across processes.

A claim is a lock on one byte of a file beside the database. The kernel frees it however its holder
ends, so an open turn whose session nobody holds is known to be dead.
"""

import errno
import fcntl
import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retinue.agents.base import disk
from retinue.ipc.wire import RetinueError

# These locks belong to the descriptor and not to the process. Not every Python has their names.
_F_OFD_GETLK, _F_OFD_SETLK = 36, 37
_FLOCK = struct.Struct("hhqqi4x")


class Claims:
    def __init__(self, database: Path) -> None:
        self._file = f"{database}-claims"

    @contextmanager
    def hold(self, session: str) -> Iterator[None]:
        """Hold a session for a turn, or for anything else that must not overlap one."""
        with self._opened() as descriptor:
            try:
                _lock(descriptor, _F_OFD_SETLK, fcntl.F_WRLCK, session)
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EACCES):
                    raise disk.failure(self._file, error) from None
                raise busy(session) from None
            try:
                yield
            finally:  # closing is not enough while a forked child has the descriptor too
                _lock(descriptor, _F_OFD_SETLK, fcntl.F_UNLCK, session)

    def is_held(self, session: str) -> bool:
        with self._opened() as descriptor:
            return _lock(descriptor, _F_OFD_GETLK, fcntl.F_WRLCK, session) != fcntl.F_UNLCK

    @contextmanager
    def _opened(self) -> Iterator[int]:
        try:
            descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        except OSError as error:
            raise disk.failure(self._file, error) from None
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def busy(session: str) -> RetinueError:
    advice = f"Wait for it. If the daemon runs it, a new `retinue chat -s {session}` joins it."
    return RetinueError("busy", f"Session {session} is in the middle of a turn. {advice}")


def _lock(descriptor: int, command: int, kind: int, session: str) -> int:
    byte = int.from_bytes(hashlib.blake2b(ascii(session).encode(), digest_size=7).digest())
    request = _FLOCK.pack(kind, os.SEEK_SET, byte, 1, 0)
    return int(_FLOCK.unpack(fcntl.fcntl(descriptor, command, request))[0])
