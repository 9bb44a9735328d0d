"""The small process that stands between the daemon and one run, and outlives both.

It is a child subreaper, so nothing the run starts can leave it. When the run's first process exits
or the lifeline closes, as it does however the daemon dies, it ends every descendant. It keeps the
run's output open until then: whoever reads to the end will find the outcome already written.

Each run pays for this module's imports, so they are few and from the standard library.
"""

import contextlib
import marshal
import os
import select
import signal
import sys
import time
from typing import NoReturn

from retinue.agents.base import trees
from retinue.agents.sandbox import child, kernel, reaping, scratch
from retinue.agents.sandbox.plan import EndReason, KeeperReport, RunPlan

_MEMORY_CHECK_MS = 100
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def main() -> NoReturn:
    plan_file, lifeline, refusals, outcomes = map(int, sys.argv[-4:])
    with open(plan_file, "rb") as file:
        plan = RunPlan(*marshal.loads(file.read()))
    kernel.become_subreaper()
    reaping.take_mark(plan.mark)  # Before the fork, so that no process is ever without it.
    signals = _hear_signals()
    scratch.create(plan.scratch)
    try:
        if (first := os.fork()) == 0:
            child.become(plan, refusals)
        os.close(refusals)
        outcome = _Keeper(plan, first).keep(lifeline, signals)
    finally:
        with contextlib.suppress(OSError):
            trees.remove(plan.scratch)
    with contextlib.suppress(BrokenPipeError):
        os.write(outcomes, marshal.dumps(tuple(outcome)))
    os._exit(0)


def _hear_signals() -> int:
    """A descriptor from which the numbers of signals are read as they arrive."""
    signals, wakeup = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *_STOP_SIGNALS):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return signals


class _Keeper:
    def __init__(self, plan: RunPlan, first: int) -> None:
        self._plan = plan
        self._first = first
        self._orphans = 0

    def keep(self, lifeline: int, signals: int) -> KeeperReport:
        try:
            ending = self._watch(lifeline, signals)
        finally:
            status = reaping.end_child(self._first)
            while reaping.has_children():
                self._orphans += reaping.end_children(lambda _: True)
        return KeeperReport(ending, status, self._orphans)

    def _watch(self, lifeline: int, signals: int) -> EndReason:
        events = select.poll()
        events.register(lifeline, select.POLLIN)
        events.register(signals, select.POLLIN)
        memory = _MemoryWatch(self._plan)
        while True:
            ready = dict(events.poll(None if self._plan.memory_bytes is None else _MEMORY_CHECK_MS))
            heard = os.read(signals, 65536) if signals in ready else b""
            if self._first_has_exited():
                return "exited"
            if _STOP_SIGNALS.intersection(heard):
                return "signalled"
            if lifeline in ready:
                return "released"
            if memory.exceeded():
                return "memory"

    def _first_has_exited(self) -> bool:
        """Check on the first process, and reap exited orphans: not all, as they may never end."""
        peek = os.WEXITED | os.WNOHANG | os.WNOWAIT
        for _ in range(1000):
            dead = os.waitid(os.P_ALL, 0, peek)
            if dead is None or dead.si_pid == self._first:
                break
            os.waitpid(dead.si_pid, 0)
            self._orphans += 1
        return os.waitid(os.P_PID, self._first, peek) is not None


class _MemoryWatch:
    """Measures memory use. Limiting address space would kill Node, which reserves gigabytes."""

    def __init__(self, plan: RunPlan) -> None:
        self._plan = plan
        self._checked = time.monotonic()
        self._was_over = False

    def exceeded(self) -> bool:
        now = time.monotonic()
        if self._plan.memory_bytes is None or now - self._checked < _MEMORY_CHECK_MS / 1000:
            return False
        self._checked = now
        over = reaping.memory_held(self._plan.mark) > self._plan.memory_bytes
        # Twice running, since a process counts double for a moment when it starts another.
        was_over, self._was_over = self._was_over, over
        return over and was_over
