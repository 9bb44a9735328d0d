"""A profile, a backend and tools: the library's front door."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Self, TypedDict, Unpack, get_args

from retinue.agents.core.messages import Emit, Event
from retinue.agents.core.models import Tier
from retinue.agents.policy.permissions import Approver
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.profile import Profile, open_profile
from retinue.agents.tools.functions import function_tool
from retinue.agents.turn.attachments import Attachment
from retinue.agents.turn.run import Answer, Ask, Exchange
from retinue.ipc.wire import RetinueError, scrub


class Options(TypedDict, total=False):
    session: str | None
    role: str | None
    tier: Tier | None
    attachments: Sequence[Attachment]
    dir: str | None


class Agent:
    """Use it in `async with`. With no profile it chats, but keeps nothing once it is closed."""

    def __init__(
        self,
        profile: Profile | None = None,
        *,
        tools: Sequence[Callable[..., object]] = (),
        approve: Approver | None = None,
    ) -> None:
        self._profile = profile
        self._tools = [function_tool(function) for function in tools]
        self._approve = approve
        self._open: tuple[Profile, Runtime] | None = None
        self._closing = contextlib.AsyncExitStack()
        self._streaming: set[asyncio.Task[Answer]] = set()

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as closing:
            if (profile := self._profile) is None:
                home = closing.enter_context(tempfile.TemporaryDirectory(prefix="retinue-"))
                profile = await closing.enter_async_context(
                    open_profile(os.path.join(home, "agents", "main"))
                )
            runtime = Runtime(profile.home)
            closing.push_async_callback(runtime.close)
            self._open, self._closing = (profile, runtime), closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = None
        await _cancel(self._streaming)  # a `break` leaves a stream open
        await self._closing.aclose()

    async def send(self, text: str, **options: Unpack[Options]) -> Answer:
        """Run a turn. Pass the answer's `session` to the next one to go on from it."""
        return await self._exchange(text, options, lambda _: None).run()

    async def stream(self, text: str, **options: Unpack[Options]) -> AsyncIterator[Event | Answer]:
        """Run a turn, yielding its events and then its `Answer`. Closing this cancels the turn."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        running = asyncio.create_task(self._exchange(text, options, events.put_nowait).run())
        running.add_done_callback(lambda _: events.put_nowait(None))
        self._streaming.add(running)
        try:
            while event := await events.get():
                yield event
            yield running.result()
        finally:
            await _cancel({running})
            self._streaming.discard(running)

    def _exchange(self, text: str, options: Options, emit: Emit) -> Exchange:
        if self._open is None:
            raise RetinueError("invalid", "This agent is not open. Use it in `async with`.")
        if (tier := options.get("tier")) not in (None, *get_args(Tier)):
            raise RetinueError("invalid", f"{tier!r} is no tier. Use cheap, medium or expensive.")
        profile, runtime = self._open
        scope = Scope(profile, runtime, profile.settings.load(), emit, "chat")
        profile.temporary = self._profile is None
        return Exchange(scope, Ask(scrub(text), **options), self._approve, self._tools)


async def _cancel(turns: set[asyncio.Task[Answer]]) -> None:
    for turn in turns:
        if not turn.cancelling():  # a second request would interrupt the tidying up
            turn.cancel()
    await asyncio.gather(*turns, return_exceptions=True)
