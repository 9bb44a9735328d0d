"""Notifications in the interactive chat. They show above the prompt, never inside an answer."""

import asyncio
from collections import deque
from collections.abc import Callable

from prompt_toolkit.application import run_in_terminal

from retinue.ipc.client import Client
from retinue.ipc.slash.background import describe_notification
from retinue.ipc.slash.conversation import Conversation
from retinue.ipc.wire import Json


class Notifications:
    def __init__(
        self, client: Client, chat: Conversation, print_markdown: Callable[[str], None]
    ) -> None:
        self._client = client
        self._chat = chat
        self._print = print_markdown
        self._unseen: deque[Json] = deque()
        client.on_notification = self._unseen.append

    async def watch(self) -> None:
        """Show them as they come. Run while the prompt waits, when no call uses the connection."""
        while True:
            descriptor = self._client.poll()
            if self._unseen:
                await run_in_terminal(self._show)
            if descriptor is None:
                return
            await _readable(descriptor)

    def _show(self) -> None:
        while self._unseen:
            notification = self._unseen.popleft()
            if (agent := notification["agent"]) != self._chat.agent:
                # `/sessions` reaches only this agent's.
                notification |= {"title": f"{agent}: {notification['title']}", "session": None}
            self._print(describe_notification(notification))
            print(flush=True)


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)
