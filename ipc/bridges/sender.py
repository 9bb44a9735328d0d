"""Sending a message from a bridge, whose owner may be using the same session elsewhere."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.turn import TurnHandle
from retinue.ipc.wire import Json, RetinueError

_LOOK_SECONDS = 0.25


class Sender:
    """A message's way to the daemon. `show` gets events, `ask` approvals, and `stop` cancels."""

    def __init__(
        self,
        show: Callable[[Json], object],
        ask: Callable[[Json], Awaitable[str]],
        stop: asyncio.Event,
        start_daemon: bool,
    ) -> None:
        self._show = show
        self._ask = ask
        self._stop = stop
        self._start_daemon = start_daemon

    async def send(self, params: Json) -> Json | None:
        """The result of `chat/send`, or None if it was stopped before it was sent.

        If a turn is running in the session, that is shown first, and its questions are asked.
        """
        may_wait = True
        while not self._stop.is_set():
            async with self._connected() as (daemon, turn):
                try:
                    return dict(await daemon.call("chat/send", **params))
                except RetinueError as error:
                    if error.kind != "busy" or turn.id or not may_wait:
                        raise
            may_wait = await self._follow(params["agent"], params["session"])
        return None

    async def _follow(self, agent: str, session: str) -> bool:
        """Wait for the session's turn to end. False if the daemon had none running there."""
        async with self._connected() as (daemon, turn):
            while not turn.ended:
                watched = await daemon.call(
                    "session/watch", agent=agent, session=session, after=turn.number or None
                )
                for event in watched["events"]:
                    turn.hear(event)
                if not watched["turn"]:
                    break
                await asyncio.sleep(_LOOK_SECONDS)  # asking again is what notices a lost daemon
            return turn.id is not None

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[tuple[AsyncClient, TurnHandle]]:
        """A connection for one turn, so that all which arrives on it is that turn's."""

        async def ask(request: Json) -> str:
            if asking := asyncio.current_task():
                turn.questions[request["id"]] = asking.cancel
            return await self._ask(request)

        async def cancel_when_stopped() -> None:
            await self._stop.wait()
            turn.cancel()

        daemon = AsyncClient(name="bridge", start=self._start_daemon, on_approval=ask)
        turn = TurnHandle(self._show, daemon.cancel)
        daemon.on_event = turn.hear
        stopping = asyncio.create_task(cancel_when_stopped())
        try:
            yield daemon, turn
        finally:
            stopping.cancel()
            await daemon.close()
