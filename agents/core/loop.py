"""The loop: ask the model, run the tools that it calls, and repeat until it is done.

It goes on from whatever the conversation holds, and adds only what can be sent again. Standard
library only, and no asyncio, because the sandboxed sub-agent runs this too.
"""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Protocol

from retinue.agents.core.messages import (
    Block,
    Image,
    Message,
    Notice,
    Pictured,
    StopReason,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from retinue.agents.core.models import Listener, Model, Rejected, Reply, Request
from retinue.ipc.wire import RetinueError

MAX_REPEATS = 5

Jobs = Sequence[Callable[[], Coroutine[None, None, None]]]


class Conversation(Protocol):
    """What the loop reads from and adds to. It knows no other storage."""

    async def request(self) -> Request:
        """The conversation so far."""

    async def shrink(self, error: Rejected) -> None:
        """Change what was rejected, so that it is worth asking again; or else raise."""

    async def add_reply(self, message: Message, tokens: int) -> None:
        """Keep a reply, which may have no blocks. `tokens` is the size of all so far."""

    async def add_result(self, result: ToolResult, *images: Image) -> None: ...


class Tools(Protocol):
    def is_parallel(self, call: ToolCall) -> bool:
        """Whether a call may run beside its neighbours in the same reply."""

    async def run(self, call: ToolCall) -> str | Pictured:
        """What the model reads. It is shown a `RetinueError` too."""


async def in_order(jobs: Jobs) -> None:
    for job in jobs:
        await job()


async def unsteered(is_ending: bool) -> bool:
    return False


@dataclass
class Loop:
    model: Model
    conversation: Conversation
    tools: Tools
    emit: Listener
    gather: Callable[[Jobs], Awaitable[None]] = in_order  # runs the calls that are parallel
    # Between steps, adds what the owner has said meanwhile. It is told if the turn would end here.
    steer: Callable[[bool], Awaitable[bool]] = unsteered
    _known: set[tuple[str, str, str]] = field(default_factory=set)
    _repeats: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    async def run(self, max_steps: int, unanswered: Sequence[ToolCall] = ()) -> StopReason:
        """`unanswered` are calls of the conversation's last reply, which run first."""
        await self._answer_all(unanswered, {})
        await self.steer(False)
        steps = 0
        while True:
            reply, steps = await self._ask(), steps + 1
            message = Message("assistant", worth_keeping(reply.blocks))
            await self.conversation.add_reply(message, reply.usage.total)
            await self._answer_all(message.calls, reply.invalid)
            if not message.calls and (remark := _remark(reply, message)):
                self.emit(Notice(remark))
            halt = message.calls and self._why_halt(steps, max_steps)
            if await self.steer(bool(halt or not message.calls)):
                steps = 0
                self._repeats.clear()
            elif halt:
                self.emit(Notice(halt))
                return "max_steps"
            elif not message.calls:
                return reply.stop

    def _why_halt(self, steps: int, max_steps: int) -> str | None:
        (name, *_), repeats = self._repeats.most_common(1)[0]
        if repeats >= MAX_REPEATS:
            return f"Stopped: {name} gave the same result {repeats} times."
        if steps >= max_steps:
            return f"Stopped after {max_steps} model calls (limits.steps). Ask to go on."
        return None

    async def _answer_all(self, calls: Sequence[ToolCall], invalid: Mapping[str, str]) -> None:
        for parallel, group in groupby(calls, self.tools.is_parallel):
            jobs = [partial(self._answer, call, invalid.get(call.id)) for call in group]
            await (self.gather if parallel else in_order)(jobs)

    async def _ask(self) -> Reply:
        while True:
            try:
                return await self.model.respond(await self.conversation.request(), self.emit)
            except Rejected as error:
                await self.conversation.shrink(error)

    async def _answer(self, call: ToolCall, invalid: str | None) -> None:
        self.emit(call)
        images: list[Image] = []
        try:
            if isinstance(output := invalid or await self.tools.run(call), Pictured):
                images.append(output.image)
                output = output.text
            result = ToolResult(call.id, output, bool(invalid))
        except RetinueError as error:
            result = ToolResult(call.id, str(error), is_error=True)
        await self.conversation.add_result(result, *images)
        self.emit(result)
        outcome = call.name, json.dumps(call.input, sort_keys=True), result.text
        if outcome not in self._known:  # something new is progress, so the count begins again
            self._known.add(outcome)
            self._repeats.clear()
        self._repeats[outcome] += 1


def worth_keeping(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """The blocks of a reply that can be sent back: none if it only thought, or said nothing."""
    kept = [block for block in blocks if not isinstance(block, Text) or block.text.strip()]
    while kept and isinstance(kept[-1], Thinking):
        kept.pop()
    return tuple(kept)


def _remark(reply: Reply, message: Message) -> str:
    if reply.stop == "max_tokens":
        return "The reply was cut at its length limit; no tool call in it ran."
    if reply.stop == "refusal":
        return f"The model declined to answer. {reply.reason}".strip()
    return "" if message.blocks else "The model's reply was empty."
