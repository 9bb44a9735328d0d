"""Finding a home's running daemon."""

import fcntl
import os
import socket
import struct

from retinue.ipc import places
from retinue.ipc.wire import RetinueError


def find(home: str) -> socket.socket | None:
    """A connection to the home's daemon, if one is listening. This never starts one."""
    expected = places.socket_path(home)
    # To dial systemd's socket would start the daemon, so there the lock is asked instead.
    if expected != service_socket(home) and (connection := dial(expected)):
        return connection
    return _reach(locked_socket(home), expected)


def wake(home: str) -> socket.socket | None:
    """A connection that systemd starts the daemon for, if it listens for this home."""
    return _reach(service_socket(home), places.socket_path(home))


def _reach(actual: str | None, expected: str) -> socket.socket | None:
    # Cron and SSH lack XDG_RUNTIME_DIR, so they expect the socket somewhere else.
    if not actual or not (connection := dial(actual)):
        return None
    if actual != expected and os.environ.get("RETINUE_SOCKET"):
        connection.close()
        raise RetinueError(
            "unreachable",
            f"RETINUE_SOCKET names {expected}, but this home's daemon listens on {actual}. "
            "Change the variable, or unset it.",
        )
    return connection


def service_socket(home: str) -> str | None:
    """Where systemd listens for this home, or did when the daemon last ran."""
    try:
        return os.readlink(places.service_link(home))
    except OSError:
        return None


def locked_socket(home: str) -> str | None:
    """Where the lock's holder listens: empty as it starts or stops. None if nobody holds it."""
    try:
        with open(places.lock_path(home), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return os.fsdecode(lock.read().strip())
    except (FileNotFoundError, NotADirectoryError):
        pass
    return None


def credentials(connection: socket.socket) -> tuple[int, int]:
    """The process id and user id at the other end."""
    layout = struct.Struct("iII")
    pid, uid, _ = layout.unpack(
        connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, layout.size)
    )
    return pid, uid


def dial(path: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(path)
    except OSError as error:
        connection.close()
        if isinstance(error, FileNotFoundError | NotADirectoryError | ConnectionError):
            return None
        raise RetinueError(
            "unreachable", f"Cannot connect to {path}: {error.strerror}. Check that it is yours."
        ) from None
    _, uid = credentials(connection)
    if uid != os.geteuid():
        connection.close()
        raise RetinueError(
            "unreachable",
            f"{path} is served by another user (uid {uid}), so nothing was sent. "
            "Run as that user, or set RETINUE_SOCKET to a path in a folder of your own.",
        )
    return connection
