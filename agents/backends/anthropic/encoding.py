"""A request in the Messages API's form, built without the SDK.

A message is encoded the same whatever follows it, so each request's prefix extends the previous
one's and is read from the cache.
"""

from retinue.agents.backends.schemas import portable
from retinue.agents.backends.sending import (
    BREAKPOINT,
    Options,
    by_speaker,
    call_id,
    call_name,
    output,
)
from retinue.agents.core.messages import (
    Block,
    Context,
    Image,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from retinue.agents.core.models import Request
from retinue.ipc.wire import Json, scrub

PATH = "/v1/messages"


def body(request: Request, options: Options) -> Json:
    able = options.abilities
    sent: Json = {
        "model": options.model,
        "stream": True,
        "max_tokens": options.max_tokens,
        "cache_control": BREAKPOINT,  # moves along with the end of the conversation
    }
    if "no_effort" not in options.quirks:
        if able.can_think if options.thinking is None else options.thinking:
            sent["thinking"] = {"type": "adaptive", "display": "summarized"}
        elif options.thinking is False and able.can_stop_thinking:
            sent["thinking"] = {"type": "disabled"}
        if options.effort:
            sent["output_config"] = {"effort": options.effort}
    parts = wire_request(request, unsigned="unsigned_thinking" in options.quirks)
    return sent | {name: part for name, part in parts.items() if part}


def wire_request(request: Request, unsigned: bool = False) -> Json:
    """The `system`, `tools` and `messages` that would be sent."""

    def is_refused(block: Block) -> bool:
        """Whether it is thinking from another API, or lacks a signature that this one wants."""
        return isinstance(block, Thinking) and bool(
            block.origin or not (block.signature or unsigned)
        )

    system = {"type": "text", "text": scrub(request.system), "cache_control": BREAKPOINT}
    return {
        # Tools come before the system prompt, so its breakpoint keeps both for other sessions.
        "system": [system] if request.system.strip() else [],
        "tools": [
            {
                "name": tool.name,
                "description": scrub(tool.description),
                "input_schema": portable(tool),
            }
            for tool in request.tools
        ],
        "messages": [
            {"role": role, "content": [wire_block(block) for block in blocks]}
            for role, blocks in by_speaker(request.messages, without=is_refused)
        ],
    }


def wire_block(block: Block) -> Json:
    match block:
        case Text() | Context():
            return {"type": "text", "text": scrub(block.text)}
        case ToolCall():
            return {
                "type": "tool_use",
                "id": call_id(block.id, plain=True),
                "name": call_name(block),
                "input": block.input,
            }
        case ToolResult():
            id = call_id(block.id, plain=True)
            result = {"type": "tool_result", "tool_use_id": id, "content": output(block)}
            return {**result, "is_error": True} if block.is_error else result
        case Thinking(redacted=True):
            return {"type": "redacted_thinking", "data": block.signature}
        case Thinking():
            return {"type": "thinking", "thinking": block.text, "signature": block.signature}
        case Image():
            source = {"type": "base64", "media_type": block.media_type, "data": block.data}
            return {"type": "image", "source": source}
