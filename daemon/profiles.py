"""Profiles, opened when they are needed and closed once enough others have been used since."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from retinue.agents.profile.home import Home
from retinue.agents.profile.profile import Profile
from retinue.daemon.process import reserve
from retinue.ipc.wire import RetinueError

_OPENING_AT_ONCE = 4  # more threads would only take the interpreter from the event loop
_MOMENTS = 10  # of 30 ms, for a look at an agent's tasks to end
MAX_IDLE = 12  # each holds a thread, three descriptors and a page cache


@dataclass
class _Slot:
    """A name in use. `changing` is held to open or close its profile."""

    profile: Profile | None = None
    inode: int | None = None
    users: int = 0
    changing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def close(self) -> None:
        profile, self.profile = self.profile, None
        if profile:
            await profile.close()


class Profiles:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._slots: dict[str, _Slot] = {}  # least recently used first
        self._opening = asyncio.Semaphore(_OPENING_AT_ONCE)

    @contextlib.asynccontextmanager
    async def open(self, name: str | None) -> AsyncIterator[Profile]:
        async with self._slot(name := self._home.find(name).name) as slot:
            async with slot.changing:
                # The owner may have moved the folder, or restored the database, by hand.
                if slot.profile and slot.users == 1 and _inode(slot.profile) != slot.inode:
                    await slot.close()
                if (profile := slot.profile) is None:
                    profile = Profile(self._home, self._home.find(name))
                    async with self._opening:
                        reserve.tend(self._home.path)
                        await profile.open()
                    slot.profile, slot.inode = profile, _inode(profile)
            yield profile

    @contextlib.asynccontextmanager
    async def closed(self, name: str) -> AsyncIterator[None]:
        """Keep a profile closed, so that its folder can be moved or removed."""
        async with self._slot(self._home.find(name).name) as slot:
            for _ in range(_MOMENTS):
                if slot.users > 1:
                    await asyncio.sleep(0.03)
            async with slot.changing:
                if slot.users > 1:
                    raise RetinueError(
                        "busy", f"{name} is at work. Wait for it, or cancel its turn."
                    )
                await slot.close()
                yield

    async def close(self) -> None:
        for slot in list(self._slots.values()):
            await slot.close()

    @contextlib.asynccontextmanager
    async def _slot(self, name: str) -> AsyncIterator[_Slot]:
        slot = self._slots[name] = self._slots.pop(name, _Slot())
        slot.users += 1
        try:
            await self._close_idle()
            yield slot
        finally:
            slot.users -= 1

    async def _close_idle(self) -> None:
        while len(self._slots) > MAX_IDLE:
            idle = [name for name, slot in self._slots.items() if not slot.users]
            if len(idle) <= MAX_IDLE:
                return
            await self._slots.pop(idle[0]).close()


def _inode(profile: Profile) -> int | None:
    with contextlib.suppress(OSError):
        return profile.db.file.stat().st_ino
    return None
