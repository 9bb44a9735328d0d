"""A request in the Messages API's form, built without the SDK.

A message is encoded the same whatever follows it, so each request's prefix extends the previous
one's and is read from the cache.
"""

from collections.abc import Iterable

from retinue.agents.core.messages import (
    Block,
    Context,
    Image,
    Message,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from retinue.agents.core.models import Request
from retinue.ipc.wire import Json, scrub

BREAKPOINT = {"type": "ephemeral"}


def wire_request(request: Request) -> Json:
    """The `system`, `tools` and `messages` that would be sent."""
    system = {"type": "text", "text": scrub(request.system), "cache_control": BREAKPOINT}
    return {
        # Tools come before the system prompt, so its breakpoint keeps both for other sessions.
        "system": [system] if request.system.strip() else [],
        "tools": [
            {"name": tool.name, "description": scrub(tool.description), "input_schema": tool.schema}
            for tool in request.tools
        ],
        "messages": _merge(request.messages),
    }


def _merge(messages: Iterable[Message]) -> list[Json]:
    """Neighbours of one role become one message, which begins with its tool results."""
    merged: list[Json] = []
    role, results = None, 0
    content: list[Json] = []
    for message in messages:
        for block in message.blocks:
            if (encoded := wire_block(block)) is None:
                continue
            if message.role != role:
                role, results, content = message.role, 0, []
                merged.append({"role": role, "content": content})
            if isinstance(block, ToolResult):
                content.insert(results, encoded)
                results += 1
            else:
                content.append(encoded)
    return merged


def wire_block(block: Block) -> Json | None:
    """None for what the API would refuse: blank text, or thinking that it did not sign."""
    match block:
        case Text() | Context():
            return {"type": "text", "text": scrub(block.text)} if block.text.strip() else None
        case ToolCall():
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.input}
        case ToolResult():
            text = scrub(block.text) if block.text.strip() else "(no output)"
            result = {"type": "tool_result", "tool_use_id": block.id, "content": text}
            return {**result, "is_error": True} if block.is_error else result
        case Thinking(signature=""):
            return None
        case Thinking(redacted=True):
            return {"type": "redacted_thinking", "data": block.signature}
        case Thinking():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case Image():
            source = {"type": "base64", "media_type": block.media_type, "data": block.data}
            return {"type": "image", "source": source}
