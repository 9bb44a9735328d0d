"""The one place where processes are started for an agent, and the one way they end."""

import contextlib
import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path

from retinue.agents.base import trees
from retinue.agents.sandbox import kernel, scratch
from retinue.agents.sandbox.launch import (
    Launch,
    Module,
    landlock_abi,
    make_plan,
    new_scratch,
    scratch_root,
    seccomp_filter,
)
from retinue.agents.sandbox.run import TAIL_BYTES, Run
from retinue.ipc.wire import RetinueError

__all__ = ["Finished", "Launch", "Module", "Run", "Supervisor"]

# A talkative command may finish, with its output cut. This much beyond the limit is a runaway.
_RUNAWAY_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    status: int
    output: bytes
    truncated: bool


class Supervisor:
    """Starts and ends runs. `max_abi` has it use no more of Landlock than an older kernel has."""

    def __init__(self, home: Path, max_abi: int | None = None) -> None:
        self.runs: list[Run] = []
        self.reaped = 0
        self._home = home.resolve()
        self._max_abi = max_abi

    def protection(self) -> str:
        """Name what confines a run. Raises the error that a run would meet, if nothing can."""
        abi = landlock_abi(self._max_abi)
        seccomp_filter(abi, network=False)
        return f"Landlock ABI {abi} and seccomp"

    def become_subreaper(self) -> None:
        """Inherit, and so be able to end, the processes of a run whose keeper is killed.

        Also removes the scratch folders that a power cut left.
        """
        kernel.become_subreaper()
        for folder in scratch_root(self._home).glob("*-*"):
            if not os.path.exists(f"/proc/{folder.name.partition('-')[0]}"):
                with contextlib.suppress(OSError):
                    trees.remove(folder)

    @contextlib.contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        """A private folder that a run can be given."""
        scratch.create(str(folder := new_scratch(self._home)))
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                trees.remove(folder)

    @contextlib.asynccontextmanager
    async def start(self, launch: Launch, merge_stderr: bool = False) -> AsyncIterator[Run]:
        """Run something for the length of a block; none of its processes outlives the block.

        When a run fails, its output ends, and the block raises that failure in place of whatever
        the body made of the silence. `run.reader` is paced by its reader, not capped.
        """
        try:
            run = Run(launch, make_plan(launch, self._home, self._max_abi), merge_stderr)
        except OSError as error:
            advice = f"{launch.label} could not start ({error.strerror}). Try again."
            raise RetinueError("crashed", advice) from error
        self.runs.append(run)
        try:
            try:
                await run.connect()
                yield run
            finally:
                await run.close()
        except Exception:
            if failure := run.failure():
                raise failure from None
            raise
        finally:
            self.runs.remove(run)
            self.reaped += run.orphans
        if failure := run.failure():
            raise failure

    async def run(self, launch: Launch, stdin: bytes = b"") -> Finished:
        """Run a command to its end, keeping the start of its stdout and stderr."""
        limit = launch.limits.output_bytes
        output, tail, written = bytearray(), b"", 0
        try:
            async with self.start(launch, merge_stderr=True) as run:
                run.writer.write(stdin)
                run.writer.close()
                while data := await run.reader.read(256 * 1024):
                    output += data[: limit - len(output)]
                    tail = (tail + data)[-min(limit, TAIL_BYTES) :]
                    written += len(data)
                    if written > limit + _RUNAWAY_BYTES:
                        raise RetinueError(
                            "too_large",
                            f"{launch.label} was stopped for writing far more than {limit:,} bytes "
                            "(limits.run_output_bytes). Have it print less, or raise that setting.",
                        )
                return Finished(await run.wait(), bytes(output), written > limit)
        except RetinueError as error:
            if not tail:
                raise
            message = f"{error} It last wrote:\n{tail.decode(errors='replace').strip()}"
            raise RetinueError(error.kind, message) from None
