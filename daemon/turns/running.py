"""Running turns, who is watching them, and whom to ask for approval.

A turn belongs to the daemon: it goes on when its client leaves, and any client can join it.
"""

import asyncio
import contextlib
import logging
import os
import time
from dataclasses import dataclass, field

from retinue.agents.base import disk
from retinue.agents.core.messages import Event
from retinue.agents.policy.permissions import ApprovalRequest, Decision
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.scope import Scope
from retinue.agents.turn.run import Answer, Ask, Exchange
from retinue.daemon.process import heap
from retinue.daemon.profiles import Profiles
from retinue.daemon.turns.events import EventLog
from retinue.ipc.peer import Peer
from retinue.ipc.wire import Json, RetinueError

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Connected:
    peer: Peer
    approvals: bool = False
    watching: set[tuple[str, str]] = field(default_factory=set)  # agent and session


@dataclass(eq=False)
class RunningTurn:
    agent: str
    session: str
    id: str
    sender: Connected | None
    events: EventLog
    task: "asyncio.Task[Answer]" = field(init=False)
    exchange: Exchange | None = None
    cancelled: bool = False

    def cancel(self) -> None:
        # Once only, so that a second request cannot interrupt the tidying up.
        if not self.cancelled:
            self.cancelled = True
            if self.exchange:
                self.task.cancel()


class Turns:
    def __init__(self, profiles: Profiles, runtime: Runtime) -> None:
        self.clients: set[Connected] = set()
        self.running: dict[tuple[str, str], RunningTurn] = {}
        self._watchers: dict[tuple[str, str], set[Connected]] = {}
        self._profiles = profiles
        self._runtime = runtime
        self._closing = False

    async def start(
        self, agent: str | None, ask: Ask, sender: Connected | None, origin: str = "chat"
    ) -> RunningTurn:
        agent = self._runtime.home.find(agent).name
        session = ask.session_id
        if (previous := self.running.get((agent, session))) and previous.cancelled:
            await asyncio.wait([previous.task])
        if (agent, session) in self.running:
            raise RetinueError(
                "busy", f"Session {session} is in the middle of a turn. Wait for it, or cancel it."
            )
        if self._closing:
            raise RetinueError("unreachable", "The daemon is stopping. Send that again.")
        id = os.urandom(6).hex()
        turn = RunningTurn(agent, session, id, sender, EventLog(session, id))
        turn.task = asyncio.create_task(self._run(turn, ask, origin))
        self.running[agent, session] = turn
        return turn

    async def cancel(self, id: str) -> None:
        """A turn that has just ended is no error: the client could not know."""
        await _cancel([turn for turn in self.running.values() if turn.id == id])

    async def close(self) -> None:
        self._closing = True
        await _cancel(list(self.running.values()))

    async def _run(self, turn: RunningTurn, ask: Ask, origin: str) -> Answer:
        def emit(event: Event) -> None:
            self._publish(turn, turn.events.add(event))

        async def approve(request: ApprovalRequest) -> Decision:
            return await self._seek_approval(turn, request)

        ending: Json = {"status": "failed", "text": "The turn hit a bug in Retinue. See the log."}
        began, cause = time.monotonic(), "internal"
        try:
            async with self._profiles.open(turn.agent) as profile:
                scope = Scope(profile, self._runtime, profile.settings.load(), emit, origin)
                turn.exchange = exchange = Exchange(scope, ask, approve)
                with contextlib.suppress(asyncio.CancelledError):
                    if not turn.cancelled:
                        await exchange.run()
                        heap.settle()
                ending = {"status": (answer := exchange.answer).status, "text": answer.text}
                return answer
        except RetinueError as error:
            ending["text"], cause = str(error), error.kind
            raise
        except OSError as error:
            ending["text"] = str(failure := disk.failure(error.filename or "a file", error))
            cause = failure.kind
            raise failure from error
        finally:
            _log_ending(turn, ending["status"], cause, time.monotonic() - began)
            del self.running[turn.agent, turn.session]
            if turn.events.started:
                self._publish(turn, turn.events.envelope("ended", **ending))

    def watch(self, client: Connected, agent: str, session: str) -> None:
        client.watching.add(key := (agent, session))
        self._watchers.setdefault(key, set()).add(client)

    def leave(self, client: Connected) -> None:
        self.clients.remove(client)
        for key in client.watching:
            self._watchers[key].remove(client)
            if not self._watchers[key]:
                del self._watchers[key]

    def _audience(self, turn: RunningTurn) -> set[Connected]:
        watchers = self._watchers.get((turn.agent, turn.session), set())
        return watchers | {turn.sender} if turn.sender in self.clients else watchers

    def _publish(self, turn: RunningTurn, event: Json) -> None:
        for client in self._audience(turn):
            client.peer.notify("chat/event", event)

    async def _seek_approval(self, turn: RunningTurn, request: ApprovalRequest) -> Decision:
        """Ask everyone who is there to be asked. The first answer counts."""
        params = {"agent": turn.agent, "session": turn.session, "turn": turn.id, **vars(request)}
        asking = [
            asyncio.create_task(_ask(client, params))
            for client in self._audience(turn)
            if client.approvals
        ]
        try:
            for answered in asyncio.as_completed(asking):
                if decision := await answered:
                    return decision
            return "deny"
        finally:
            for task in asking:
                task.cancel()


def _log_ending(turn: RunningTurn, status: str, cause: str, seconds: float) -> None:
    # Until the turn has started, its session is only whatever a client typed.
    extra = {"agent": turn.agent, "session": turn.session if turn.events.started else None}
    if status == "failed":
        log.warning("turn %s failed (%s) after %.1f s", turn.id, cause, seconds, extra=extra)
    else:
        log.info("turn %s %s after %.1f s", turn.id, status, seconds, extra=extra)


async def _ask(client: Connected, params: Json) -> Decision | None:
    try:
        answer = await client.peer.call("approval/request", params)
    except RetinueError:
        return None
    match answer:
        case {"decision": "once"}:
            return "once"
        case {"decision": "session"}:
            return "session"
    return "deny"


async def _cancel(turns: list[RunningTurn]) -> None:
    for turn in turns:
        turn.cancel()
    if turns:
        await asyncio.wait([turn.task for turn in turns])
