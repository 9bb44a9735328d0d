"""One question to a model, which answers in calls of one tool. None of them is run."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from retinue.agents.core.arguments import Arguments
from retinue.agents.core.messages import Message, Text
from retinue.agents.core.models import Model, ModelInfo, Reply, Request
from retinue.ipc.wire import RetinueError

A = TypeVar("A", bound=Arguments)

_MOST_BYTES, _MOST_IF_SMALL = 60_000, 6_000
_AGAIN = "Your last reply held no well-formed call of {}. Call the tool itself, as its schema says."


def room(model: ModelInfo) -> int:
    """How many bytes a question may have: about half of the window."""
    return min(model.window * 3 // 2, _MOST_IF_SMALL if model.small else _MOST_BYTES)


def within(size: int, lines: Iterable[str]) -> list[str]:
    """The first lines, as many as fit in `size` bytes."""
    kept = []
    for line in lines:
        if (size := size - len(line.encode()) - 1) < 0:
            break
        kept.append(line)
    return kept


async def ask(model: Model, instructions: str, question: str, tool: type[Arguments]) -> Reply:
    """The reply; or a second one, if the first tried to call the tool and could not."""

    async def reply_to(text: str) -> Reply:
        request = Request(instructions, [Message("user", (Text(text),))], [tool.spec()])
        return await model.respond(request, lambda _: None)

    if is_botched(reply := await reply_to(question), tool):
        return await reply_to(f"{question}\n\n{_AGAIN.format(tool.tool)}")
    return reply


def is_botched(reply: Reply, tool: type[Arguments]) -> bool:
    """Whether it has calls and none is well-formed, or writes one out as text."""
    message = Message("assistant", reply.blocks)
    has_tried = bool(message.calls) or tool.tool in message.text
    return reply.stop == "end" and has_tried and not any(calls(reply, tool, []))


def calls(reply: Reply, tool: type[A], warnings: list[str]) -> Iterator[A]:
    for call in Message("assistant", reply.blocks).calls:
        try:
            if call.name != tool.tool or call.id in reply.invalid:
                raise RetinueError("invalid", call.name)
            yield tool.check(call.input)
        except RetinueError:  # whose text may quote the call, and so is not for the log
            warnings.append(f"A call that was no well-formed {tool.tool} was left out.")
