"""Running turns, and who hears of each.

A turn belongs to the daemon: it goes on when its client leaves, and any client can join it.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from retinue.agents.agent import Agent
from retinue.agents.base import installation
from retinue.agents.core.messages import Event, Started
from retinue.agents.policy.permissions import ApprovalRequest, Decision
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.scope import Scope
from retinue.agents.turn.message import Answer, NewMessage
from retinue.agents.turn.run import explain
from retinue.daemon.profiles import Profiles
from retinue.daemon.turns.arrivals import Arrivals, Ticket
from retinue.daemon.turns.audience import Connected, Question
from retinue.daemon.turns.events import EventLog, envelope
from retinue.daemon.turns.held import RunningTurn
from retinue.daemon.turns.peers import Peers
from retinue.daemon.turns.private import PrivateSessions
from retinue.ipc.wire import Json, RetinueError

log = logging.getLogger(__name__)


class Turns:
    def __init__(
        self,
        profiles: Profiles,
        runtime: Runtime,
        clients: set[Connected],
        on_use: Callable[[str], None],
    ) -> None:
        self.accepted: dict[tuple[str, str], RunningTurn] = {}  # by agent and session
        self.started: set[RunningTurn] = set()
        self.private = PrivateSessions(profiles)
        self.arrivals = Arrivals()
        self._watchers: dict[tuple[str, str], set[Connected]] = {}  # looked up for each delta
        self._peers = Peers(profiles, self._take_for)
        self._profiles = profiles
        self._runtime = runtime
        self._clients = clients
        self._on_use = on_use
        self._closing = False

    def start(
        self,
        agent: str,
        message: NewMessage,
        sender: Connected | None,
        askers: tuple[Scope, ...] = (),
    ) -> RunningTurn:
        """Start a turn, or join the one that has this message's key."""
        if sender and (running := self._with_key(agent, message.key)):
            return self._join(running, sender)
        if self._closing:
            raise RetinueError("unreachable", "The daemon is stopping. Send that again.")
        running = RunningTurn(agent, message, [sender] if sender else [], askers)
        running.keys = {message.key} if message.key else set()
        running.task = asyncio.create_task(self._run(running))
        running.task.add_done_callback(partial(self._clear_up, running, time.monotonic()))
        self.started.add(running)
        return running

    async def steer(
        self, agent: str, message: NewMessage, sender: Connected, ticket: Ticket
    ) -> RunningTurn:
        """Add a message to its session's turn. One that cannot join it gets the next turn."""
        await ticket.come_up()
        while not self._with_key(agent, message.key) and (
            waiting := self._in(agent, message.session)
        ):
            running = self.accepted.get(waiting[0].place, waiting[0])
            await running.begun.wait()
            turn = running.turn if running.events and not running.stopping else None
            if turn and await turn.steering.add(message):
                running.keys |= {message.key} if message.key else set()
                return self._join(running, sender)
            await ticket.stand_aside(running.task)
        return self.start(agent, message, sender)

    async def make_way(self, agent: str, session: str | None = None) -> None:
        """Stop turns that went on by themselves after a restart: the owner has moved on."""
        for running in [each for each in self.started if each.message.is_resumed]:
            if running.agent == agent and session in (None, running.message.session):
                await running.stop("interrupted")

    def is_heard(self, running: RunningTurn) -> bool:
        return bool(self._audience(running))

    async def cancel(self, id: str) -> None:
        """Cancel a turn. One that has just ended is no error: the client could not know."""
        for running in self.started:
            if running.message.turn == id:
                await running.stop()
                return

    async def interrupt_unattended(self) -> None:
        """Stop every turn that was resumed, or answers another agent. Those who asked are told."""
        turns = (each for each in self.started if each.askers or each.message.is_resumed)
        await asyncio.gather(*(each.stop("interrupted") for each in turns))

    async def close(self) -> None:
        self._closing = True
        await asyncio.gather(*(running.stop("interrupted") for running in self.started))
        for place in self.private.of():
            await self.private.end(*place)

    def watch(self, client: Connected, agent: str, session: str) -> None:
        client.watching.add(key := (agent, session))
        self._watchers.setdefault(key, set()).add(client)
        if (running := self.accepted.get(key)) and running.question:
            running.question.put_to(client)

    async def leave(self, client: Connected) -> None:
        """A client has gone: so do its watches, and its private sessions once they are idle."""
        for key in client.watching:
            self._watchers[key].remove(client)
            if not self._watchers[key]:
                del self._watchers[key]
        for place in self.private.of(client):
            while running := [each.task for each in self.started if each.place == place]:
                await asyncio.wait(running)
            await self.private.end(*place)

    async def _take_for(self, agent: str, message: NewMessage, askers: tuple[Scope, ...]) -> Answer:
        """A turn that is taken for other agents, and so does not outlive their wait for it."""
        running = self.start(agent, message, None, askers)
        try:
            return await running.answer()
        finally:
            await running.stop()
            if message.private:
                await self.private.end(*running.place)

    async def _run(self, running: RunningTurn) -> Answer:
        def emit(event: Event) -> None:
            if isinstance(event, Started):
                running.events = EventLog(turn.session, turn.id, turn.event_numbers, message.text)
                self.accepted[running.place] = running
                running.begun.set()
            if running.events:
                self._publish(running, running.events.add(event))

        message = running.message
        if (previous := self.accepted.get(running.place)) and previous.stopping:
            await asyncio.wait([previous.task])
        # A client may watch an agent answer another, but is asked to approve nothing.
        approve = None if running.askers else partial(self._approve, running)
        try:
            async with (
                self._profiles.open(running.agent) as profile,
                Agent(profile, approve=approve, runtime=self._runtime) as agent,
            ):
                if message.key and (earlier := await agent.answer_to(message.key)):
                    return earlier
                if message.session and not message.is_resumed:
                    await self.make_way(*running.place)
                running.turn = turn = agent.turn(
                    message, emit, ask_peer=self._peers.ask, askers=running.askers
                )
                async with turn.accepted():
                    with installation.advising_restart():
                        answer = await turn.run()
        except asyncio.CancelledError:
            if running.turn and (failure := running.turn.failure):  # which came first
                self._end(running, "failed", str(failure), failure.kind)
                raise failure from None
            if not (running.turn and running.turn.answer):
                raise
            answer = running.turn.answer
        except Exception as error:
            failure = explain(error)
            self._end(running, "failed", str(failure), failure.kind)
            raise
        self._end(running, answer.status, answer.text)
        return answer

    def _end(self, running: RunningTurn, status: str, text: str, cause: str = "") -> None:
        """The last act of a turn's task."""
        if running.events and (turn := running.turn):
            del self.accepted[running.place]
            ended = envelope(
                turn.session, turn.id, turn.last_event, "ended", status=status, text=text
            )
            self._publish(running, ended)
        running.outcome = status, cause
        running.ended.set()  # now, so that the answer leaves before `_clear_up` runs

    def _clear_up(self, running: RunningTurn, began: float, _: object) -> None:
        running.begun.set()
        running.ended.set()
        self.started.remove(running)
        if running.outcome:
            status, cause = running.outcome
            # Until it is accepted, its session is only whatever a client typed.
            session = running.message.session_id if running.events else None
            log.log(
                logging.WARNING if cause else logging.INFO,
                "turn %s %s after %.1f s",
                running.message.turn,
                f"{status} ({cause})" if cause else status,
                time.monotonic() - began,
                extra={"agent": running.agent, "session": session},
            )
        self._on_use(running.agent)

    def _with_key(self, agent: str, key: str | None) -> RunningTurn | None:
        turns = (each for each in self.started if each.agent == agent and key in each.keys)
        return next(turns, None) if key else None

    def _in(self, agent: str, session: str | None) -> list[RunningTurn]:
        turns = (each for each in self.started if not each.task.done())
        return [each for each in turns if each.place == (agent, session)]

    def _join(self, running: RunningTurn, client: Connected) -> RunningTurn:
        if client not in self._audience(running):
            for event in running.events.since(0) if running.events else ():
                client.peer.notify("chat/event", event)
        running.senders.append(client)
        if running.question:
            running.question.put_to(client)
        return running

    def _audience(self, running: RunningTurn) -> set[Connected]:
        watchers = self._watchers.get(running.place, set())
        return watchers | self._clients.intersection(running.senders)

    def _publish(self, running: RunningTurn, event: Json) -> None:
        for client in self._audience(running):
            client.peer.notify("chat/event", event)

    async def _approve(self, running: RunningTurn, request: ApprovalRequest) -> Decision:
        assert running.events, "only an accepted turn calls tools"
        params = {"agent": running.agent, "session": running.place[1], "turn": running.message.turn}
        offered = running.message.is_resumed or any(each.approvals for each in running.senders)
        running.question = question = Question(params | vars(request), patient=offered)
        for client in self._audience(running):
            question.put_to(client)
        decision: Decision | None = None
        try:
            decision = await question.decision()
        finally:
            running.question = None
            self._publish(
                running, running.events.add_own("decided", id=request.id, decision=decision)
            )
        return decision
