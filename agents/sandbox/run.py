"""One live run, as the daemon sees it: a keeper process, its pipes and its clock."""

import asyncio
import contextlib
import marshal
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from io import FileIO
from typing import cast

from retinue.agents.base import trees
from retinue.agents.sandbox import kernel, reaping
from retinue.agents.sandbox.launch import Launch, Module
from retinue.agents.sandbox.plan import KeeperReport, RunPlan
from retinue.agents.sandbox.policy import IMPORT_ROOT
from retinue.ipc.wire import Kind, RetinueError

TAIL_BYTES = 2000

_PIPE_BYTES = 65536
_START_KEEPER = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from retinue.agents.sandbox.keeper import main; main()"
)


class Run:
    """A run, made by `Supervisor.start`. `pid` is the keeper's: its processes are all below it."""

    writer: asyncio.StreamWriter

    def __init__(self, launch: Launch, plan: RunPlan, merge_stderr: bool) -> None:
        self.label = launch.label
        self.started = datetime.now(UTC)
        self.reader = asyncio.StreamReader(max(launch.limits.output_bytes, _PIPE_BYTES))
        self.orphans = 0
        self._launch = launch
        self._plan = plan
        self._loop = asyncio.get_running_loop()
        self._tail = b""
        self._failure: RetinueError | None = None
        self._status = 0
        self._status_seen = False
        self._output: asyncio.ReadTransport | None = None
        self._seconds_left = launch.limits.seconds
        self._timer: asyncio.TimerHandle | None = None
        self._pauses = 0
        self._spawn(merge_stderr)
        self.pid = self._keeper.pid
        self._loop.add_reader(self._stderr, self._read_stderr)
        self._ended = asyncio.create_task(self._follow())
        self._start_clock()

    @property
    def stderr(self) -> str:
        """The last that the run wrote there."""
        return self._tail.decode(errors="replace").strip()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the run's clock for the length of a block."""
        self._pauses += 1
        self._stop_clock()
        try:
            yield
        finally:
            self._pauses -= 1
            self._start_clock()

    async def wait(self) -> int:
        """The exit status, once every process of the run is gone."""
        await asyncio.shield(self._ended)
        self._status_seen = True
        if failure := self.failure():
            raise failure
        return self._status

    def failure(self) -> RetinueError | None:
        """What went wrong. A command's exit status is no failure if someone waited for it."""
        expected = self._status_seen and not isinstance(self._launch.command, Module)
        if self._failure is None and self._status and not expected:
            return self._crash(f"exited with status {self._status}")
        return self._failure

    async def connect(self) -> None:
        """Open the streams, and wait until the work has begun."""
        self._output, _ = await self._loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(self.reader), self._stdout
        )
        transport, protocol = await self._loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._stdin
        )
        self.writer = asyncio.StreamWriter(transport, protocol, None, self._loop)
        await _readable(self._refusals.fileno())
        if refusal := self._refusals.read(_PIPE_BYTES):
            kind, _, message = refusal.decode(errors="replace").partition(" ")
            self._failure = RetinueError(cast(Kind, kind), message)
            raise self._failure

    async def close(self) -> None:
        """End the run and release all it holds. A cancellation waits until that is done."""
        self._stop()
        cancellation = None
        while not self._ended.done():
            try:
                await asyncio.wait([self._ended])
            except asyncio.CancelledError as error:
                cancellation = error
        if self._output:
            self._output.close()
        if hasattr(self, "writer"):
            transport = self.writer.transport
            if not transport.is_closing() or transport.get_write_buffer_size():
                transport.abort()
        self._loop.remove_reader(self._stderr)
        self._ours.close()
        if cancellation:
            raise cancellation
        if self._ended.cancelled():  # The loop is shutting down, and cancelled every task.
            self._keeper.wait()
        else:
            self._ended.result()

    def _spawn(self, merge_stderr: bool) -> None:
        # Not asyncio's subprocesses: with nothing awaited here, a cancellation cannot lose one.
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            stdin, self._stdin = _pipe(theirs, ours)
            self._stdout, stdout = _pipe(ours, theirs)
            self._stderr, stderr = _pipe(ours, theirs)
            lifeline, self._lifeline = _pipe(theirs, ours)
            self._refusals, refusals = _pipe(ours, theirs)
            self._outcomes, outcomes = _pipe(ours, theirs)
            os.set_blocking(self._stderr.fileno(), False)
            os.set_blocking(self._outcomes.fileno(), False)
            plan = theirs.enter_context(FileIO(kernel.memfd_create("plan"), "r+"))
            plan.write(marshal.dumps(tuple(self._plan)))
            plan.seek(0)
            passed = [file.fileno() for file in (plan, lifeline, refusals, outcomes)]
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-c", _START_KEEPER, IMPORT_ROOT, *map(str, passed)],
                stdin=stdin,
                stdout=stdout,
                stderr=stdout if merge_stderr else stderr,
                pass_fds=passed,
                cwd="/",
                env={"LANG": "C.UTF-8"},
                start_new_session=True,
            )
            self._pidfd = kernel.pidfd_open(self._keeper.pid)
            ours.callback(os.close, self._pidfd)
            self._ours = ours.pop_all()

    async def _follow(self) -> None:
        await _readable(self._pidfd)
        keeper_status = self._keeper.wait()
        self._stop_clock()
        self._seconds_left = None
        self._read_stderr()
        if report := self._outcomes.read(_PIPE_BYTES):
            self._conclude(KeeperReport(*marshal.loads(report)))
            return
        self._failure = self._failure or self._crash(f"lost its keeper (status {keeper_status})")
        self.orphans = await asyncio.to_thread(_clear_up_after_keeper, self._plan)
        if self._output:
            self._output.close()

    def _conclude(self, outcome: KeeperReport) -> None:
        self.orphans = outcome.orphans
        if self._failure or outcome.ending == "released":
            return
        if outcome.ending == "memory":
            megabytes = (self._plan.memory_bytes or 0) / 2**20
            self._failure = RetinueError(
                "too_large",
                f"{self.label} was stopped for using over {megabytes:,.0f} MB of memory "
                "(limits.run_memory_mb). Ask for less at once, or raise that setting.",
            )
        elif outcome.ending == "signalled":
            self._failure = self._crash("was stopped from outside")
        elif outcome.status < 0:
            number = -outcome.status
            self._failure = self._crash(f"died of signal {number} ({signal.strsignal(number)})")
        else:
            self._status = outcome.status

    def _crash(self, how: str) -> RetinueError:
        last_words = f" It last wrote:\n{self.stderr}" if self.stderr else ""
        return RetinueError("crashed", f"{self.label} {how}. Try again.{last_words}")

    def _read_stderr(self) -> None:
        data = self._stderr.read(_PIPE_BYTES)
        if data == b"":
            self._loop.remove_reader(self._stderr)
        elif data:
            self._tail = (self._tail + data)[-TAIL_BYTES:]

    def _stop(self) -> None:
        self._stop_clock()
        self._seconds_left = None
        self._lifeline.close()
        with contextlib.suppress(ProcessLookupError):
            kernel.pidfd_send_signal(self._pidfd, signal.SIGCONT)  # In case someone froze it.

    def _start_clock(self) -> None:
        if self._seconds_left is not None and not self._pauses:
            self._timer = self._loop.call_later(self._seconds_left, self._time_out)

    def _stop_clock(self) -> None:
        if self._timer:
            self._seconds_left = self._timer.when() - self._loop.time()
            self._timer.cancel()
            self._timer = None

    def _time_out(self) -> None:
        self._failure = RetinueError(
            "timeout",
            f"{self.label} was stopped after {self._launch.limits.seconds:g} seconds "
            "(limits.run_seconds). Ask for less at once, or raise that setting.",
        )
        self._stop()


def _pipe(reading: contextlib.ExitStack, writing: contextlib.ExitStack) -> tuple[FileIO, FileIO]:
    """A pipe, each end of which is closed with its own stack."""
    read, write = os.pipe()
    return reading.enter_context(FileIO(read, "r")), writing.enter_context(FileIO(write, "w"))


async def _readable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(fd, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(fd)


def _clear_up_after_keeper(plan: RunPlan) -> int:
    """End and count the processes of a killed keeper, which a subreaper inherits."""
    orphans = reaping.end_children(lambda pid: reaping.bears_mark(pid, plan.mark))
    with contextlib.suppress(OSError):
        trees.remove(plan.scratch)
    return orphans
