"""The lock that makes this the only daemon of its home, and the socket that goes with it."""

import contextlib
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from retinue.agents.profile import disk
from retinue.ipc import places
from retinue.ipc.wire import RetinueError

_LOCK_ATTEMPTS = 10


class Claim:
    def __init__(self, lock: Path, address: Path, listener: socket.socket) -> None:
        self.address = address
        self.listener = listener
        self._inodes = {path: _inode(path) for path in (lock, address)}

    @property
    def holds(self) -> bool:
        """False once the home is deleted or moved, or a logout has removed the socket."""
        return all(_inode(path) == inode for path, inode in self._inodes.items())

    def stop_listening(self) -> None:
        # By now the path may be a successor's.
        if self.listener.fileno() >= 0 and _inode(self.address) == self._inodes[self.address]:
            self.address.unlink(missing_ok=True)
        self.listener.close()


@contextlib.contextmanager
def take(home: Path) -> Iterator[Claim]:
    """The kernel frees the lock however the daemon dies, so no stale file ever blocks a start."""
    lock_path = Path(places.lock_path(str(home)))
    address = Path(places.socket_path(str(home)))
    disk.make_folder(lock_path.parent)
    with open(os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as lock:
        if not _acquire(lock):
            raise RetinueError(
                "busy", f"A daemon is already running for {home}. `retinue daemon stop` stops it."
            )
        lock.truncate()
        with socket.socket(socket.AF_UNIX) as listener:
            _listen(listener, address)
            claim = Claim(lock_path, address, listener)
            try:
                lock.write(os.fsencode(address))
                yield claim
            finally:
                claim.stop_listening()


def _acquire(lock: BinaryIO) -> bool:
    """A client that looks for the daemon holds the lock too, for an instant."""
    for _ in range(_LOCK_ATTEMPTS):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.005)
    return False


def _listen(listener: socket.socket, path: Path) -> None:
    disk.make_folder(path.parent)
    if path.parent.stat().st_uid not in (0, os.getuid()):
        raise RetinueError("refused", f"{path.parent} is another user's. Set RETINUE_SOCKET.")
    try:
        if _is_abandoned(path):
            path.unlink()
        listener.bind(str(path))
    except OSError as error:
        advice = f"Cannot listen on {path}: {error.strerror}. Set RETINUE_SOCKET to a free path."
        raise RetinueError("refused", advice) from None
    path.chmod(0o600)
    listener.listen(socket.SOMAXCONN)


def _is_abandoned(path: Path) -> bool:
    """RETINUE_SOCKET could name another home's live socket, or a file."""
    if path.is_symlink() or not path.is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) != 0


def _inode(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_ino
    return None
