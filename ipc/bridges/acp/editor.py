"""The editor, as one thread speaks to it. It hears everything in the order that it was said."""

import asyncio
import contextlib
from collections.abc import Sequence

import acp
from acp import schema
from pydantic import ValidationError

from retinue.ipc.bridges.acp import updates
from retinue.ipc.bridges.acp.updates import Update


class Editor:
    def __init__(self, connection: acp.Client, thread: str) -> None:
        self.thread = thread
        self._connection = connection
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._sending = asyncio.create_task(self._send_all())

    def show(self, *shown: Update) -> None:
        for update in shown:
            self._outbox.put_nowait(update)

    def say(self, text: str) -> None:
        self.show(updates.said(text))

    def warn(self, text: str) -> None:
        self.say(f"\n\n> **Warning:** {' '.join(text.split())}\n\n")

    async def flush(self) -> None:
        await self._outbox.join()

    async def ask(
        self, about: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        """The id of the option that the owner chose, if they chose one."""
        await self.flush()
        with contextlib.suppress(acp.RequestError, ValidationError, ConnectionError):
            answer = await self._connection.request_permission(
                session_id=self.thread, tool_call=about, options=list(options)
            )
            if isinstance(answer.outcome, schema.AllowedOutcome):
                return answer.outcome.option_id
        return None

    def close(self) -> None:
        self._sending.cancel()

    async def _send_all(self) -> None:
        while True:
            update = await self._outbox.get()
            with contextlib.suppress(ConnectionError):
                await self._connection.session_update(session_id=self.thread, update=update)
            self._outbox.task_done()
