"""The socket, and the lock that makes this the only daemon of its home."""

import asyncio
import contextlib
import fcntl
import logging
import os
import socket
import stat
import struct
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from retinue.agents.profile import disk
from retinue.agents.profile.home import Home
from retinue.daemon.methods.dispatch import dispatch
from retinue.daemon.state import Call, Daemon
from retinue.daemon.turns import Client
from retinue.ipc import places
from retinue.ipc.peer import Peer
from retinue.ipc.wire import Json, RetinueError

GRACE_SECONDS = 1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Socket:
    path: str
    listener: socket.socket


@contextlib.contextmanager
def claim(home: Home) -> Iterator[Socket]:
    """The kernel frees the lock however the daemon dies, so no stale file ever blocks a start."""
    lock_path = Path(places.lock_path(str(home.path)))
    disk.make_folder(lock_path.parent)
    with open(os.open(lock_path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RetinueError(
                "busy",
                f"A daemon is already running for {home.path}. `retinue daemon stop` stops it.",
            ) from None
        path = places.socket_path(str(home.path))
        with _listen(Path(path)) as listener:
            lock.truncate()
            lock.write(os.fsencode(path))
            yield Socket(path, listener)


@contextlib.contextmanager
def _listen(path: Path) -> Iterator[socket.socket]:
    disk.make_folder(path.parent)
    if path.parent.stat().st_uid not in (0, os.getuid()):
        raise RetinueError("refused", f"{path.parent} is another user's. Set RETINUE_SOCKET.")
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            if _is_abandoned(path):
                path.unlink()
            listener.bind(str(path))
        except OSError as error:
            advice = (
                f"Cannot listen on {path}: {error.strerror}. Set RETINUE_SOCKET to a free path."
            )
            raise RetinueError("refused", advice) from None
        try:
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _is_abandoned(path: Path) -> bool:
    """RETINUE_SOCKET could name another home's live socket, or a file."""
    if not path.exists() or not stat.S_ISSOCK(path.lstat().st_mode):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) != 0


@contextlib.asynccontextmanager
async def serving(daemon: Daemon, listening: Socket) -> AsyncIterator[None]:
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if (uid := _peer_uid(writer)) != os.geteuid():
            log.warning("refused a connection from user %d", uid)
            writer.close()
            return
        connections.add(task := asyncio.create_task(_converse(daemon, reader, writer)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_unix_server(
        accept, sock=listening.listener.dup(), backlog=socket.SOMAXCONN
    )
    try:
        yield
    finally:
        server.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):  # for the answers that are on their way
                for client in list(daemon.turns.clients):
                    await client.peer.settled()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _converse(
    daemon: Daemon, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def handle(method: str, params: Json) -> Json:
        return await dispatch(Call(daemon, client), method, params)

    client = Client(Peer(reader, writer, handle, daemon.home.settings.load().limits.line_bytes))
    daemon.turns.clients.add(client)
    try:
        await client.peer.serve()
    finally:
        daemon.turns.clients.remove(client)


def _peer_uid(writer: asyncio.StreamWriter) -> int:
    credentials = struct.Struct("iII")
    connection = writer.get_extra_info("socket")
    raw = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
    return int(credentials.unpack(raw)[1])
