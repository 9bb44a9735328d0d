"""Runs that are hard to end, and a way to tell that they have, independent of the reaper's own."""

import asyncio
import contextlib
import fcntl
import os
from pathlib import Path

# Each inherits the lock on ./alive, which is free again only when the last of them is dead.
STUBBORN = """
exec 9> alive; flock 9
trap '' TERM HUP INT
setsid sleep 100 &
(setsid sh -c 'sleep 100 &' &)
timeout -s KILL 100 sh -c 'while :; do sleep 100 & sleep 0.05; done' &
mkdir -p "$HOME/a/b"
echo ready
read line
"""


def anything_alive(folder):
    with open(folder / "alive", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def children(of=None):
    """The state of each child of a process, zombies included."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (path / "stat").read_text().rpartition(")")[2].split()[:2]
            if int(parent) == (of or os.getpid()):
                found[int(path.name)] = state
    return found


def descriptors():
    return len(os.listdir("/proc/self/fd"))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)
