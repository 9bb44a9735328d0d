"""Keeping a session's messages in the order in which they came."""

import asyncio
from weakref import WeakValueDictionary


class Lines:
    """A lock for each session, which is granted in the order of asking and gone when unused."""

    def __init__(self) -> None:
        self._locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    def of(self, agent: str, session: str | None) -> asyncio.Lock:
        lock = asyncio.Lock()  # a message that begins a session has none ahead of it
        return self._locks.setdefault((agent, session), lock) if session else lock
