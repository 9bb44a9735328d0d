"""Starting a daemon on demand.

Any number of clients may do this at once. The daemon's lock picks the winner, and the others
wait for its socket. Where the service is installed, systemd starts it instead.
"""

import contextlib
import os
import site
import socket
import subprocess
import sys
import tempfile
import threading
import time
from typing import NoReturn

from retinue.ipc import locate, places
from retinue.ipc.wire import RetinueError

PATIENCE = 60.0
_POLL = 0.01


def daemon_command() -> list[str]:
    # -I would also hide what `pip install --user` installed.
    isolation = "-P" if site.getusersitepackages() in sys.path else "-I"
    return [sys.executable, isolation, "-m", "retinue.daemon"]


def execute(*arguments: str) -> NoReturn:
    """Become the daemon, or one of its tools, which need its code but no running daemon."""
    command = [*daemon_command(), *arguments]
    os.execv(command[0], command)


def flags(**given: bool) -> list[str]:
    """The flags that are set, as `execute` passes them on."""
    return [f"--{name.replace('_', '-')}" for name, is_set in given.items() if is_set]


def start(home: str) -> socket.socket:
    """A connection to the home's daemon, whoever ends up starting it."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        # Whoever holds the lock without listening is on its way up, or on its way down.
        free = locate.locked_socket(home) is None
        connection = (locate.wake(home) or _attempt(home, deadline)) if free else locate.find(home)
        if connection:
            return connection
        time.sleep(_POLL)
    raise RetinueError(
        "unreachable",
        f"The daemon did not answer within {PATIENCE:.0f} s. See `retinue logs`.",
    )


def _attempt(home: str, deadline: float) -> socket.socket | None:
    # Left to choose a folder, tempfile would try a write, which fails on a full disk.
    with tempfile.TemporaryFile(dir="/dev/shm") as complaints:
        daemon = subprocess.Popen(
            daemon_command(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            cwd="/",
            env=_environment(home),
            start_new_session=True,
        )
        # A client that outlives the daemon must not keep it as a zombie.
        threading.Thread(target=daemon.wait, daemon=True).start()
        while daemon.returncode is None:
            if connection := locate.find(home):
                if locate.credentials(connection)[0] != daemon.pid:
                    # Ours lost. Left to dawdle, it could take over after a `daemon stop`.
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        daemon.wait(10)
                return connection
            if time.monotonic() > deadline:
                return None
            time.sleep(_POLL)
        complaints.seek(0)
        cause = complaints.read().decode(errors="replace").strip()
    if daemon.returncode == places.EXIT_SETTINGS:
        raise RetinueError("settings", cause.removeprefix("retinue: "))
    if daemon.returncode == 0 or "already running" in cause:
        return None
    raise RetinueError(
        "unreachable",
        f"The daemon could not start (status {daemon.returncode}). "
        + (cause.removeprefix("retinue: ") or "See `retinue logs`."),
    )


def _environment(home: str) -> dict[str, str]:
    """Our environment, with the paths made absolute, since the daemon starts in `/`."""
    environment = {**os.environ, "RETINUE_HOME": home}
    if environment.get("RETINUE_SOCKET"):
        environment["RETINUE_SOCKET"] = places.socket_path(home)
    return environment
