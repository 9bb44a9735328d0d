"""Fits a request to SmolLM2, which can fill in a tool call but cannot judge when one is due.

Offered `memory_write`, it saves the answers to plain questions; shown an earlier call, it copies
the form. So a tool is offered only when the owner's words ask for it, and never twice in a turn,
and earlier results are retold as text.
"""

import re
from collections.abc import Iterator

from retinue.agents.core.messages import Block, Context, Message, ToolCall, ToolResult
from retinue.agents.core.models import Request, ToolSpec

_ASKS_TO_REMEMBER = re.compile(
    r"(^|[.!?,:;]\s|\b(please|also|and|now|(can|could|will|would) you|you to) )\s*"
    r"(remember|memori[sz]e|note|make a note|save|keep in mind|(do not|don['’]?t) forget)\b"
    r"(?! (what|when|where|who|which|why|how)\b)",
    re.IGNORECASE | re.MULTILINE,
)
_ABOUT_TIME = re.compile(r"\b(time|date|day|today|tomorrow|yesterday|month|year)\b", re.IGNORECASE)
# Told that it used a tool, it apologises that it has none.
_DONE = "\nThis is done. The result: {}\nConfirm it to me in one short sentence."
_FAILED = "\nThis failed. The error: {}\nTell me that it failed, in one short sentence."


def with_cues(request: Request) -> Request:
    messages = [Message(each.role, tuple(_retold(each))) for each in request.messages]
    words = request.messages[-1].text  # none after a tool's result
    # A sub-agent is handed the best passages. Told to call a tool as well, it rambles in the call.
    has_material = any(
        isinstance(block, Context) and block.source == "attachment"
        for block in request.messages[-1].blocks
    )
    tools = [tool for tool in request.tools if words and _is_due(tool, words, has_material)]
    return Request(request.system, messages, tools)


def _is_due(tool: ToolSpec, words: str, has_material: bool) -> bool:
    match tool.name:
        case "memory_write":
            return bool(_ASKS_TO_REMEMBER.search(words))
        case "kb_query":
            names = ["knowledge base", *tool.schema["properties"]["kb"].get("enum", ())]
            return bool(
                re.search(rf"\b({'|'.join(map(re.escape, names))})\b", words, re.IGNORECASE)
            )
        case "file_read" | "file_list" | "file_search":
            return not has_material
    return True


def _needs_the_time(words: str) -> bool:
    """Told the time unasked, it greets with it, or saves it as one of the facts."""
    return bool(_ABOUT_TIME.search(words)) and not _ASKS_TO_REMEMBER.search(words)


def _retold(message: Message) -> Iterator[Block]:
    for block in message.blocks:
        match block:
            case ToolCall() | Context(source="notes" | "proposals"):
                pass
            case Context(source="runtime") if message.text and not _needs_the_time(message.text):
                pass
            case ToolResult():
                yield Context((_FAILED if block.is_error else _DONE).format(block.text))
            case _:
                yield block
