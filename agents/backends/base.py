"""What the backends that make single model calls have in common: they run Retinue's own loop."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from retinue.agents.loop import run_turn
from retinue.agents.messages import StopReason, Turn


class LoopBackend:
    async def run(self, turn: Turn) -> StopReason:
        return await run_turn(turn, side_by_side)


async def side_by_side(jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
    """The first failure cancels the other jobs, and is raised as itself."""

    async def run(job: Callable[[], Awaitable[None]]) -> None:
        await job()

    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(run(job))
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return
    raise first
