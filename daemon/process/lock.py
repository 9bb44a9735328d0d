"""The lock that makes this the only daemon of its home, and the socket that goes with it."""

import contextlib
import errno
import fcntl
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from retinue.agents.base import disk
from retinue.daemon.process import reserve
from retinue.ipc import launch, locate, places, wire
from retinue.ipc.wire import RetinueError

_LOCK_ATTEMPTS = 10


class HomeLock:
    def __init__(self, home: Path, lock: BinaryIO, listener: socket.socket, borrowed: bool) -> None:
        """A `borrowed` socket is systemd's: its file is not ours to guard, or to remove."""
        self.address = Path(listener.getsockname())
        self.listener = listener
        self._lock = lock
        ours = [Path(places.lock_path(str(home))), *(() if borrowed else (self.address,))]
        self._inodes = {path: _inode(path) for path in ours}

    @property
    def holds(self) -> bool:
        """Whether the lock and socket are in place. Moving the home, or a logout, removes them."""
        return all(_inode(path) == inode for path, inode in self._inodes.items())

    def stop_listening(self) -> None:
        if self.listener.fileno() < 0:
            return
        with contextlib.suppress(OSError):
            self._lock.truncate(0)
        # By now the path may be a successor's.
        if (inode := self._inodes.get(self.address)) and inode == _inode(self.address):
            self.address.unlink(missing_ok=True)
        self.listener.close()


@contextlib.contextmanager
def take(home: Path, borrowed: socket.socket | None) -> Iterator[HomeLock]:
    """Hold the lock and listen. The kernel frees it however we die, so it is never stale."""
    lock_path = Path(places.lock_path(str(home)))
    disk.make_folder(lock_path.parent)
    if borrowed:
        record_service(home, Path(borrowed.getsockname()))
        evict(home, rebound=borrowed.getsockname())
    with open(os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as lock:
        if not _acquire(lock):
            raise RetinueError(
                "busy", f"A daemon is already running for {home}. `retinue daemon stop` stops it."
            )
        lock.truncate()
        reserve.tend(home, reserve.TO_START)
        with borrowed.dup() if borrowed else socket.socket(socket.AF_UNIX) as listener:
            if not borrowed:
                _listen(listener, home)
            home_lock = HomeLock(home, lock, listener, borrowed is not None)
            try:
                lock.write(os.fsencode(home_lock.address))
                yield home_lock
            finally:
                home_lock.stop_listening()


def record_service(home: Path, address: Path) -> None:
    """Let clients know that systemd listens there, whatever their environment."""
    if locate.service_socket(str(home)) != str(address):
        link = Path(places.service_link(str(home)))
        disk.make_folder(link.parent)
        link.unlink(missing_ok=True)
        link.symlink_to(address)


def evict(home: Path, rebound: str | None = None) -> None:
    """Have the home's daemon, if any, settle its turns and leave, to make way for the service.

    One whose path systemd has `rebound` cannot be asked, and leaves because its socket is gone.
    """
    deadline = time.monotonic() + launch.PATIENCE
    while (address := locate.locked_socket(str(home))) is not None:
        if time.monotonic() > deadline:
            raise RetinueError("busy", f"The daemon of {home} will not stop. See `retinue logs`.")
        if address not in ("", rebound) and (connection := locate.dial(address)):
            with connection, contextlib.suppress(OSError):
                connection.sendall(wire.encode(wire.notification("daemon/stop", {})))
        time.sleep(0.1)


def _acquire(lock: BinaryIO) -> bool:
    """Take the lock, in a few tries: a client that looks for the daemon holds it for an instant."""
    for _ in range(_LOCK_ATTEMPTS):
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.005)
    return False


def _listen(listener: socket.socket, home: Path) -> None:
    path = Path(places.socket_path(str(home)))
    disk.make_folder(path.parent)
    if path.parent.stat().st_uid not in (0, os.getuid()):
        raise RetinueError("refused", f"{path.parent} is another user's. Set RETINUE_SOCKET.")
    try:
        if _is_abandoned(path):
            path.unlink()
        listener.bind(str(path))
    except OSError as error:
        advice = f"Cannot listen on {path}: {error.strerror}. Set RETINUE_SOCKET to a free path."
        if error.errno == errno.EADDRINUSE and locate.service_socket(str(home)) == str(path):
            advice = "systemd serves this home. First run `systemctl --user stop retinue.socket`."
        raise RetinueError("refused", advice) from None
    path.chmod(0o600)
    listener.listen(socket.SOMAXCONN)


def _is_abandoned(path: Path) -> bool:
    """Whether it is a dead socket. RETINUE_SOCKET could name another home's live one, or a file."""
    if path.is_symlink() or not path.is_socket():
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) != 0


def _inode(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_ino
    return None
