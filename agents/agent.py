"""A profile, a backend and tools: the front door, for the library and the daemon alike."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Self, TypedDict, Unpack, get_args

from retinue.agents.core.messages import Emit, Event
from retinue.agents.core.models import Tier
from retinue.agents.history import claims, turns
from retinue.agents.history.database import Db
from retinue.agents.policy.permissions import Approver
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.scope import AskPeer, Scope
from retinue.agents.profile.profile import Profile, open_profile
from retinue.agents.tools.functions import function_tool
from retinue.agents.turn.attachments import Attachment
from retinue.agents.turn.message import Answer, NewMessage, answer_of
from retinue.agents.turn.run import Turn
from retinue.ipc.wire import RetinueError, scrub


class Options(TypedDict, total=False):
    session: str | None
    role: str | None
    tier: Tier | None
    attachments: Sequence[Attachment]
    dir: str | None


class Agent:
    """An agent, for use in `async with`. With no profile it keeps nothing once it is closed."""

    def __init__(
        self,
        profile: Profile | None = None,
        *,
        tools: Sequence[Callable[..., object]] = (),
        approve: Approver | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        """`runtime` is how the daemon's agents share their connections and servers."""
        self._runtime = runtime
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
                profile.temporary = True
            if (runtime := self._runtime) is None:
                runtime = Runtime(profile.home)
                closing.push_async_callback(runtime.close)
            self._open, self._closing = (profile, runtime), closing.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._open = None
        if self._streaming:  # a `break` leaves a stream open
            await _cancel(self._streaming)
        await self._closing.aclose()

    async def send(self, text: str, **options: Unpack[Options]) -> Answer:
        """Run a turn. Pass the answer's `session` to the next one to go on from it."""
        return await self._run(text, options, lambda _: None)

    async def stream(self, text: str, **options: Unpack[Options]) -> AsyncIterator[Event | Answer]:
        """Run a turn, yielding its events and then its `Answer`. Closing this cancels the turn."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        running = asyncio.create_task(self._run(text, options, events.put_nowait))
        running.add_done_callback(lambda _: events.put_nowait(None))
        self._streaming.add(running)
        try:
            while event := await events.get():
                yield event
            yield running.result()
        finally:
            await _cancel({running})
            self._streaming.discard(running)

    def turn(
        self,
        message: NewMessage,
        emit: Emit,
        *,
        ask_peer: AskPeer | None = None,
        askers: tuple[Scope, ...] = (),
    ) -> Turn:
        """A turn that has yet to be accepted. Every message takes this way."""
        profile, runtime = self._opened()
        scope = Scope(profile, runtime, profile.settings.load(), emit, message.origin)
        scope.ask_peer, scope.askers = ask_peer, askers
        return Turn(scope, message, self._approve, self._tools)

    async def answer_to(self, key: str) -> Answer | None:
        """The answer of the turn that has this key, if one has. Its failure is raised again."""
        profile, _ = self._opened()

        def look_up(db: Db) -> Answer | None:
            if not (found := turns.with_key(db, key)):
                return None
            with profile.rehearsal(db, found.session):
                if (turn := turns.get(db, found.id) or found).is_open:
                    raise claims.busy(turn.session)
                if turn.error_kind:
                    raise RetinueError(turn.error_kind, turn.error or "")
                return answer_of(db, profile, turn)

        return await profile.db.run(look_up)

    async def _run(self, text: str, options: Options, emit: Emit) -> Answer:
        if (tier := options.get("tier")) not in (None, *get_args(Tier)):
            raise RetinueError("invalid", f"{tier!r} is no tier. Use cheap, medium or expensive.")
        turn = self.turn(NewMessage(scrub(text), **options), emit)
        async with turn.accepted():
            return await turn.run()

    def _opened(self) -> tuple[Profile, Runtime]:
        if self._open is None:
            raise RetinueError("invalid", "This agent is not open. Use it in `async with`.")
        return self._open


async def _cancel(turns: set[asyncio.Task[Answer]]) -> None:
    for turn in turns:
        if not turn.cancelling():  # a second request would interrupt the tidying up
            turn.cancel()
    await asyncio.gather(*turns, return_exceptions=True)
