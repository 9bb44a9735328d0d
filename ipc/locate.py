"""Finding a home's running daemon."""

import fcntl
import os
import socket
import struct

from retinue.ipc import places
from retinue.ipc.wire import RetinueError


def find(home: str) -> socket.socket | None:
    """A connection to the home's daemon, if one is listening."""
    expected = places.socket_path(home)
    if connection := _dial(expected):
        return connection
    # Cron and SSH lack XDG_RUNTIME_DIR, so they expect the socket somewhere else.
    actual = locked_socket(home)
    if not actual or actual == expected or not (connection := _dial(actual)):
        return None
    if os.environ.get("RETINUE_SOCKET"):
        connection.close()
        raise RetinueError(
            "unreachable",
            f"RETINUE_SOCKET names {expected}, but this home's daemon listens on {actual}. "
            "Change the variable, or unset it.",
        )
    return connection


def locked_socket(home: str) -> str | None:
    """What the lock's holder has written in it so far. None if nobody holds it."""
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


def _dial(path: str) -> socket.socket | None:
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
