"""Running under systemd: the socket that it hands over, readiness, and the watchdog.

These are its documented protocols, sd_listen_fds(3) and sd_notify(3), so they need no library.
Outside systemd there is no socket, and nobody is told anything.
"""

import asyncio
import contextlib
import os
import socket
from dataclasses import dataclass

from retinue.ipc import locate, wire
from retinue.ipc.wire import RetinueError

_VARIABLES = ("NOTIFY_SOCKET", "LISTEN_", "WATCHDOG_", "JOURNAL_STREAM")
_FIRST_SOCKET = 3


@dataclass(frozen=True)
class Manager:
    listener: socket.socket | None
    notify_address: str | None
    watchdog_seconds: float | None
    journal: bool
    """Whether stderr leads to the journal."""

    @classmethod
    def from_environment(cls) -> "Manager":
        """Read systemd's variables and remove them, so that no child mistakes them for its own."""
        given = {
            name: os.environ.pop(name) for name in [*os.environ] if name.startswith(_VARIABLES)
        }
        pid = str(os.getpid())
        listener = None
        if given.get("LISTEN_PID") == pid:
            listener = socket.socket(fileno=_FIRST_SOCKET)
            listener.set_inheritable(False)
        microseconds = given.get("WATCHDOG_USEC") if given.get("WATCHDOG_PID", pid) == pid else None
        return cls(
            listener=listener,
            notify_address=given.get("NOTIFY_SOCKET"),
            watchdog_seconds=int(microseconds) / 1e6 if microseconds else None,
            journal=_is_stderr(given.get("JOURNAL_STREAM")),
        )

    def notify(self, state: str) -> None:
        if not (address := self.notify_address):
            return
        if address.startswith("@"):
            address = f"\0{address[1:]}"
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.settimeout(1)
            line.sendto(state.encode(), address)

    def feed_watchdog(self) -> None:
        """Keep feeding it from the event loop, so that it starves when the loop is stuck."""
        if self.watchdog_seconds:
            self.notify("WATCHDOG=1")
            asyncio.get_running_loop().call_later(self.watchdog_seconds / 2, self.feed_watchdog)

    def turn_away(self, error: RetinueError) -> None:
        """Tell waiting clients why there is no daemon. Each one left would start it again."""
        if not self.listener:
            return
        self.listener.setblocking(False)
        with contextlib.suppress(OSError):  # nobody else is waiting
            while True:
                with self.listener.accept()[0] as client:
                    _answer(client, error)


def _answer(client: socket.socket, error: RetinueError) -> None:
    if locate.credentials(client)[1] != os.geteuid():
        return
    client.settimeout(1)
    id = None
    with contextlib.suppress(OSError, RetinueError), client.makefile("rb") as lines:
        if isinstance(request := wire.decode(lines.readline(wire.MAX_LINE)), dict):
            id = wire.id_of(request)
    with contextlib.suppress(OSError):
        client.sendall(wire.encode(wire.failure(id, error)))


def _is_stderr(stream: str | None) -> bool:
    """Whether JOURNAL_STREAM names our stderr. A desktop's terminals inherit the variable too."""
    return stream is not None and stream == "{0.st_dev}:{0.st_ino}".format(os.fstat(2))
