"""One turn, as the daemon holds it."""

import asyncio
from dataclasses import dataclass, field
from typing import Literal

from retinue.agents.policy.scope import Scope
from retinue.agents.turn.message import Answer, NewMessage
from retinue.agents.turn.run import Turn
from retinue.daemon.turns.audience import Connected, Question
from retinue.daemon.turns.events import EventLog
from retinue.ipc.wire import RetinueError


@dataclass(eq=False)
class RunningTurn:
    agent: str
    message: NewMessage
    senders: list[Connected]  # more than one if its key was repeated
    askers: tuple[Scope, ...] = ()  # if it answers another agent
    task: "asyncio.Task[Answer]" = field(init=False)
    turn: Turn | None = None
    events: EventLog | None = None  # once it is accepted
    question: Question | None = None
    stopping: bool = False
    keys: set[str] = field(default_factory=set)  # its own, and those of messages that joined it
    begun: asyncio.Event = field(default_factory=asyncio.Event)  # it is accepted, or has ended
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    outcome: tuple[str, str] | None = None  # its status, and the kind of error if it failed

    @property
    def place(self) -> tuple[str, str]:
        return self.agent, self.message.session_id

    async def answer(self) -> Answer:
        """Wait for its end. It goes on if the waiter is cancelled."""
        await self.ended.wait()
        if self.task.cancelled():
            raise RetinueError(
                "unreachable", "The turn was stopped before it began. Send it again."
            )
        return self.task.result()

    async def stop(self, status: Literal["cancelled", "interrupted"] = "cancelled") -> None:
        if not self.stopping:  # a second request would interrupt the tidying up
            self.stopping = True
            if self.turn:
                self.turn.cancel_as = status
            self.task.cancel()
        await asyncio.wait([self.task])
