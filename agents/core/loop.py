"""One turn: ask the model, run the tools it calls, and repeat until it is done.

However the turn ends, what it added to the conversation can be sent again: no block is blank,
and a tool call is stored only if it was whole. Standard library only, and no asyncio, because
the sandboxed sub-agent runs this too.
"""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby

from retinue.agents.core.messages import (
    Block,
    Event,
    Gather,
    Message,
    Notice,
    Reply,
    StopReason,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Turn,
)
from retinue.ipc.wire import RetinueError

MAX_REPEATS = 5


async def in_order(jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
    for job in jobs:
        await job()


async def run_turn(turn: Turn, gather: Gather = in_order) -> StopReason:
    """`gather` runs the calls that may run side by side."""
    tools = {tool.spec.name: tool for tool in turn.tools}
    outcomes: Counter[tuple[str, str, str]] = Counter()

    async def answer(call: ToolCall) -> None:
        turn.emit(call)
        try:
            if call.name not in tools:
                known = ", ".join(tools) or "none"
                raise RetinueError("not_found", f"There is no tool {call.name}. Tools: {known}.")
            result = ToolResult(call.id, await tools[call.name].run(call.input))
        except RetinueError as error:
            result = ToolResult(call.id, str(error), is_error=True)
        await turn.conversation.add(Message("user", (result,)))
        turn.emit(result)
        outcomes[call.name, json.dumps(call.input, sort_keys=True), result.text] += 1

    def is_parallel(call: ToolCall) -> bool:
        return call.name in tools and tools[call.name].parallel

    for _ in range(turn.max_steps):
        reply = await _ask(turn)
        message = Message("assistant", _worth_keeping(reply))
        await turn.conversation.add(message)
        if not message.calls:
            return _finish(turn, reply, message)
        for parallel, calls in groupby(message.calls, is_parallel):
            await (gather if parallel else in_order)([partial(answer, call) for call in calls])
        (name, *_), repeats = outcomes.most_common(1)[0]
        if repeats >= MAX_REPEATS:
            turn.emit(Notice(f"Stopped: {name} gave the same result {repeats} times."))
            return "max_steps"
    turn.emit(Notice(f"Stopped after {turn.max_steps} model calls (limits.steps). Ask to go on."))
    return "max_steps"


async def _ask(turn: Turn) -> Reply:
    """Ask the model. If that is cut short, keep the words that the owner has already seen."""
    shown: list[str] = []

    def emit(event: Event) -> None:
        if isinstance(event, Text):
            shown.append(event.text)
        turn.emit(event)

    try:
        return await turn.conversation.ask(emit)
    except BaseException:
        if (text := "".join(shown)).strip():
            await turn.conversation.add(Message("assistant", (Text(text),)))
        raise


def _worth_keeping(reply: Reply) -> tuple[Block, ...]:
    """The blocks to store: none if the model only thought, or said nothing."""
    blocks = [
        block
        for block in reply.blocks
        if not (isinstance(block, Text) and not block.text.strip())
        # A call that was cut off still parses, so only the stop reason can vouch for it.
        and not (isinstance(block, ToolCall) and reply.stop != "tool_use")
    ]
    while blocks and isinstance(blocks[-1], Thinking):
        blocks.pop()
    return tuple(blocks)


def _finish(turn: Turn, reply: Reply, message: Message) -> StopReason:
    if reply.stop == "max_tokens":
        turn.emit(Notice("The reply was cut at its length limit; no unfinished tool call ran."))
    elif reply.stop == "refusal":
        turn.emit(Notice("The model declined to answer."))
    elif not message.blocks:
        turn.emit(Notice("The model's reply was empty."))
    return "end" if reply.stop == "tool_use" else reply.stop
