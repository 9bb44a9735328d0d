"""Finding a run's processes, and ending them without touching any other.

Only an unreaped child, or its process group, is ever signalled: the kernel cannot give either id
to anyone else meanwhile. Deeper descendants become a subreaper's children as their parents die.

Every process of a run also bears the run's mark, a random number kept in RLIMIT_LOCKS. Linux
ignores that limit, every descendant inherits it, and seccomp keeps a confined one from changing
it. The mark tells a run's orphans from whatever other children the daemon has.
"""

import contextlib
import os
import resource
import signal
from collections.abc import Callable, Iterator

MARKED_LIMIT = 10  # RLIMIT_LOCKS, which the resource module does not name.

_NEWEST = 32
_HELD_MEMORY = (b"RssAnon:", b"RssShmem:", b"VmSwap:", b"VmPTE:")


def can_mark() -> bool:
    return resource.getrlimit(MARKED_LIMIT)[1] == resource.RLIM_INFINITY


def new_mark() -> int:
    return 1 << 60 | int.from_bytes(os.urandom(7))


def take_mark(mark: int) -> None:
    resource.prlimit(0, MARKED_LIMIT, (mark, resource.RLIM_INFINITY))


def bears_mark(pid: int, mark: int) -> bool:
    try:
        return resource.prlimit(pid, MARKED_LIMIT)[0] == mark
    except OSError:
        return False


def memory_held(mark: int) -> int:
    """The bytes that a run's processes hold, leaving out files, which the kernel can drop."""
    kilobytes = 0
    for pid in _all_pids():
        if pid != os.getpid() and bears_mark(pid, mark):
            with contextlib.suppress(OSError, IndexError):
                # A main thread that has exited reports nothing, so ask the newest one.
                thread = os.listdir(f"/proc/{pid}/task")[-1]
                with open(f"/proc/{pid}/task/{thread}/status", "rb") as status:
                    lines = [line for line in status if line.startswith(_HELD_MEMORY)]
                kilobytes += sum(int(line.split()[1]) for line in lines)
    return kilobytes * 1024


def has_children() -> bool:
    return _can_wait_for(os.P_ALL, 0)


def end_children(chosen: Callable[[int], bool]) -> int:
    """Kill and reap the chosen children, and those they leave behind. Returns how many."""
    ended = 0
    while victims := _kill_children(chosen):
        for pid in victims:
            end_child(pid)
        ended += len(victims)
    return ended


def end_child(pid: int) -> int:
    """Kill a child with its process group, and reap it. Returns its exit code."""
    os.kill(pid, signal.SIGKILL)
    # Once dead it cannot change group, and while unreaped it holds the group's id.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    if os.getsid(pid) != os.getsid(0):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(os.getpgid(pid), signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _kill_children(chosen: Callable[[int], bool]) -> set[int]:
    victims = set()
    for pid in _newest_first():
        if _can_wait_for(os.P_PID, pid) and chosen(pid):
            os.kill(pid, signal.SIGKILL)
            victims.add(pid)
    return victims


def _can_wait_for(kind: int, pid: int) -> bool:
    try:
        os.waitid(kind, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _newest_first() -> Iterator[int]:
    # A process that keeps forking and exiting has moved on by the time /proc is listed.
    with open("/proc/loadavg", "rb") as load:
        newest = int(load.read().split()[-1])
    yield from range(newest, max(newest - _NEWEST, 1), -1)
    yield from reversed(_all_pids())


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]
