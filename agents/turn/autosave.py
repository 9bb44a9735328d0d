"""Storing a reply as it streams, so that even a kill keeps the words that the owner saw."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from retinue.agents.core.draft import Draft
from retinue.agents.core.messages import Event, Text
from retinue.agents.core.models import Restart
from retinue.ipc.wire import RetinueError

DELAY_SECONDS = 0.5


class Autosave:
    """A listener in front of a draft. It sleeps while no words come, as during an approval."""

    def __init__(self, draft: Draft, store: Callable[[str], Awaitable[None]]) -> None:
        self._draft = draft
        self._store = store
        self._due: asyncio.TimerHandle | asyncio.Task[None] | None = None

    def hear(self, event: Event | Restart) -> None:
        self._draft.hear(event)
        if isinstance(event, Text) and not self._due:
            self._due = asyncio.get_running_loop().call_later(DELAY_SECONDS, self._begin)

    def close(self) -> None:
        if self._due:
            self._due.cancel()

    def _begin(self) -> None:
        self._due = asyncio.create_task(self._save())

    async def _save(self) -> None:
        saved = ""
        with contextlib.suppress(RetinueError):  # no more tries; storing the reply will report it
            while self._draft.text != saved and (saved := self._draft.text).strip():
                await self._store(saved)
                await asyncio.sleep(DELAY_SECONDS)
            self._due = None
