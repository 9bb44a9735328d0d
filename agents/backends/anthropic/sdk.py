"""The SDK takes over a second to import, so that happens in a thread, and only when needed."""

import asyncio
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.agents.backends.anthropic.api import Api


async def connect(url: str, key: str, remedy: str, socket: str | None = None) -> "Api":
    def load() -> "Api":
        from retinue.agents.backends.anthropic.api import Api

        return Api(url, key, remedy, socket)

    return await asyncio.to_thread(load)
