"""Keeping the event loop quick to answer while hundreds of turns are at work.

asyncio runs all that is ready before it looks at its sockets again. Bulk work that passes through
here goes a little at a time, so a short request waits for a few steps, not for one of every turn.
"""

import asyncio

_WIDTH = 2
_CROWD = 8


class Turnstile:
    """Work stays inside `with turnstile:`, and awaits `step` between its pieces."""

    def __init__(self) -> None:
        self._room = asyncio.Semaphore(_WIDTH)
        self._inside = 0

    def __enter__(self) -> None:
        self._inside += 1

    def __exit__(self, *_: object) -> None:
        self._inside -= 1

    async def step(self) -> None:
        if self._inside >= _CROWD:
            async with self._room:
                await asyncio.sleep(0)
