"""The slash commands that every chat has, and the two that are Telegram's own."""

import asyncio
from typing import Any

from retinue.ipc import slash
from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.telegram.markup import Span, render
from retinue.ipc.wire import Json

URGENT = ("stop", "start", "help", "status", "pause", "resume", "inbox")
"""These do not wait for earlier messages, and so must not move the conversation."""

_STOP = "Stop what is running."


def menu() -> list[tuple[str, str]]:
    return [*((name, command.summary) for name, command in slash.COMMANDS.items()), ("stop", _STOP)]


async def run(name: str, text: str, daemon: AsyncClient, chat: slash.Conversation) -> list[Span]:
    if name == "start":
        return render(f"Paired. You are talking to `{chat.agent}`, and /help lists the commands.")
    loop, over = asyncio.get_running_loop(), asyncio.Event()

    async def relay(method: str, params: Json) -> Any:
        if over.is_set():  # a thread cannot be cancelled, and its next call would connect again
            raise asyncio.CancelledError
        return await daemon.call(method, **params)

    def call(method: str, **params: object) -> Any:
        return asyncio.run_coroutine_threadsafe(relay(method, params), loop).result()

    try:
        answer = await asyncio.to_thread(slash.run, text, call, chat)
    finally:
        over.set()
    return render(f"{answer}\n- `/stop` {_STOP}" if name == "help" else answer)
