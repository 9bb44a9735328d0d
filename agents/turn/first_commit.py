"""The transaction that begins a turn.

Its model and tools are made ready while the disk syncs. Until that is done, nobody is told of the
turn, no message goes to a model, and no tool runs.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterable

from retinue.agents.core.messages import Emit, Event
from retinue.agents.history.database import Database, Db


class FirstCommit:
    def __init__(self, database: Database, emit: Emit) -> None:
        self._database = database
        self._emit = emit
        self._held: list[Event] | None = None
        self._committing: asyncio.Task[None] | None = None

    def emit(self, event: Event) -> None:
        """Pass an event on, as soon as the turn is on the disk."""
        if self._held is None:
            self._emit(event)
        else:
            self._held.append(event)

    async def begin(
        self, write: Callable[[Db], None], opening: Callable[[], Iterable[Event]]
    ) -> None:
        """Return once `write` has run. If its commit holds, `opening` gives the first events."""
        loop, written = asyncio.get_running_loop(), asyncio.Event()
        held = self._held = []

        def write_and_tell(db: Db) -> None:
            write(db)
            loop.call_soon_threadsafe(written.set)

        async def commit() -> None:
            try:
                await self._database.run(write_and_tell)
            finally:
                written.set()
            self._held = None
            for event in itertools.chain(opening(), held):
                self._emit(event)

        self._committing = asyncio.create_task(commit())
        await written.wait()
        if self._committing.done():
            self._committing.result()

    async def synced(self) -> None:
        """Wait for the commit, if one was begun, and raise its failure."""
        if self._committing:
            await asyncio.shield(self._committing)
