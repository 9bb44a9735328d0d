"""A request in the form of the Responses API. The server is asked to store nothing."""

from collections.abc import Iterator, Sequence

from retinue.agents.backends import sending
from retinue.agents.backends.schemas import portable
from retinue.agents.backends.sending import Options
from retinue.agents.core.messages import Block, Image, Text, Thinking, ToolCall, ToolResult
from retinue.agents.core.models import Request, ToolSpec
from retinue.ipc.wire import Json, scrub

PATH = "/responses"

_SHORTEST_LIMIT = 16


def body(request: Request, options: Options) -> Json:
    sent: Json = {"model": options.model, "stream": True, "store": False}
    if "no_limit" not in options.quirks:
        sent["max_output_tokens"] = max(options.max_tokens, _SHORTEST_LIMIT)
    if effort := options.openai_effort:
        # A summary is refused to organizations that are not verified, so it must be asked for.
        sent["reasoning"] = {"effort": effort} | ({"summary": "auto"} if options.thinking else {})
    if request.system.strip():
        sent["instructions"] = scrub(request.system)
    if request.tools:
        sent["tools"] = [_tool(tool) for tool in request.tools]
    items: list[Json] = []
    for role, blocks in sending.by_speaker(request.messages):
        items += _user(blocks) if role == "user" else _assistant(blocks, options)
    return sent | sending.cache_key(request, options) | {"input": items}


def _tool(tool: ToolSpec) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": scrub(tool.description),
        "parameters": portable(tool),
        "strict": False,  # which would make every optional argument a required one
    }


def _user(blocks: Sequence[Block]) -> Iterator[Json]:
    parts = []
    for block in blocks:
        if isinstance(block, ToolResult):
            id, output = sending.call_id(block.id), sending.flagged_output(block)
            yield {"type": "function_call_output", "call_id": id, "output": output}
        elif isinstance(block, Image):
            url = sending.data_url(block)
            parts.append({"type": "input_image", "image_url": url, "detail": "auto"})
        else:
            parts.append({"type": "input_text", "text": sending.words([block])})
    if parts:
        yield {"type": "message", "role": "user", "content": parts}


def _assistant(blocks: Sequence[Block], options: Options) -> Iterator[Json]:
    """Items go back without their ids, which would refer to what was never stored."""
    kept: Json = {}
    for block in blocks:
        match block:
            case Thinking():
                if item := (kept := options.kept(block)).get("item"):
                    yield item
            case Text():
                part = {"type": "output_text", "text": scrub(block.text), "annotations": []}
                message = {"type": "message", "role": "assistant", "content": [part]}
                yield message | kept.pop("message", {})
            case ToolCall():
                yield {
                    "type": "function_call",
                    "call_id": sending.call_id(block.id),
                    "name": sending.call_name(block),
                    "arguments": sending.arguments(block),
                }
