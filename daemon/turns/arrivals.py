"""Keeping the messages that steer a session in the order in which they came."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any


class Ticket:
    """A message's place, from its arrival until it has a turn."""

    def __init__(self, queue: list["Ticket"]) -> None:
        self._queue = queue
        self._refused_by: asyncio.Task[Any] | None = None
        self._moved = asyncio.Event()

    async def come_up(self) -> None:
        """Wait until each earlier message has a turn, or stands aside."""
        while ahead := [t for t in self._queue[: self._queue.index(self)] if t._is_in_the_way]:
            await ahead[-1]._moved.wait()

    async def stand_aside(self, turn: asyncio.Task[Any]) -> None:
        """Wait for the end of a turn that would not have it. Later messages may still join that."""
        self._refused_by = turn
        self._moved.set()
        self._moved.clear()
        await asyncio.wait([turn])
        await self.come_up()

    def leave(self) -> None:
        self._queue.remove(self)
        self._moved.set()

    @property
    def _is_in_the_way(self) -> bool:
        return self._refused_by is None or self._refused_by.done()


class Arrivals:
    def __init__(self) -> None:
        self._queues: dict[tuple[str, str | None], list[Ticket]] = {}

    @contextlib.contextmanager
    def ticket(self, agent: str, session: str | None) -> Iterator[Ticket]:
        queue = self._queues.setdefault((agent, session), []) if session else []
        queue.append(ticket := Ticket(queue))
        try:
            yield ticket
        finally:
            ticket.leave()
            if not queue:
                self._queues.pop((agent, session), None)
