"""A request in the form of Chat Completions, with no field that some server would refuse."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from retinue.agents.backends import sending
from retinue.agents.backends.chat.tags import CLOSING, OPENING
from retinue.agents.backends.schemas import portable
from retinue.agents.backends.sending import BREAKPOINT, Options
from retinue.agents.core.messages import Block, Image, Thinking, ToolCall, ToolResult
from retinue.agents.core.models import Request, ToolSpec
from retinue.ipc.wire import Json, scrub

PATH = "/chat/completions"

# What Google says to send with a call that Gemini did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_BRIDGE = {"role": "assistant", "content": "…"}


def body(request: Request, options: Options) -> Json:
    quirks = options.quirks
    sent: Json = {"model": options.model, "stream": True, **sending.cache_key(request, options)}
    if "no_stream_options" not in quirks:
        sent["stream_options"] = {"include_usage": True}
    if "no_limit" not in quirks:
        name = "max_completion_tokens" if "completion_tokens" in quirks else "max_tokens"
        sent[name] = options.max_tokens
    if effort := "none" if "thinks_or_calls" in quirks else options.openai_effort:
        nested = "router" in quirks
        sent |= {"reasoning": {"effort": effort}} if nested else {"reasoning_effort": effort}
    if request.tools:
        sent["tools"] = [_tool(tool) for tool in request.tools]

    system: object = scrub(request.system)
    if "router" in quirks and options.model.lstrip("~").startswith("anthropic/"):
        sent["cache_control"] = BREAKPOINT  # Claude caches nothing unasked
        system = [{"type": "text", "text": system, "cache_control": BREAKPOINT}]
    messages = [{"role": "system", "content": system}] if request.system.strip() else []
    for role, blocks in sending.by_speaker(request.messages):
        messages += _user(blocks, options) if role == "user" else _assistant(blocks, options)
    return sent | {"messages": messages}


def _tool(tool: ToolSpec) -> Json:
    described = {"name": tool.name, "description": scrub(tool.description)}
    return {"type": "function", "function": described | {"parameters": portable(tool)}}


def _call_id(id: str, options: Options) -> str:
    if "short_ids" in options.quirks and not re.fullmatch("[A-Za-z0-9]{9}", id):
        return hashlib.sha256(id.encode()).hexdigest()[:9]
    return sending.call_id(id)


def _user(blocks: Sequence[Block], options: Options) -> Iterator[Json]:
    """Results are messages of their own, and text only, so a tool's image follows them."""
    rest = []
    for block in blocks:
        if isinstance(block, ToolResult):
            id, content = _call_id(block.id, options), sending.flagged_output(block)
            yield {"role": "tool", "tool_call_id": id, "content": content}
        else:
            rest.append(block)
    if "alternates" in options.quirks and 0 < len(rest) < len(blocks):
        yield _BRIDGE
    if any(isinstance(block, Image) for block in rest):
        yield {"role": "user", "content": [_part(block) for block in rest]}
    elif rest:
        yield {"role": "user", "content": sending.words(rest)}


def _part(block: Block) -> Json:
    if isinstance(block, Image):
        return {"type": "image_url", "image_url": {"url": sending.data_url(block)}}
    return {"type": "text", "text": sending.words([block])}


def _assistant(blocks: Sequence[Block], options: Options) -> Iterator[Json]:
    message: Json = {"role": "assistant", "content": sending.words(blocks)}
    calls: list[Json] = []
    kept: Json = {}
    for block in blocks:
        if isinstance(block, Thinking):
            kept = options.kept(block)
            message |= dict.fromkeys(kept.get("text_as", ()), block.text) | kept.get("message", {})
            if kept.get("tagged"):
                message["content"] = f"{OPENING}{block.text}{CLOSING}\n\n{message['content']}"
        elif isinstance(block, ToolCall):
            function = {"name": sending.call_name(block), "arguments": sending.arguments(block)}
            call = {"id": _call_id(block.id, options), "type": "function", "function": function}
            calls.append(call | kept.pop("call", {}))
    if "pads_reasoning" in options.quirks:
        message.setdefault("reasoning_content", "")
    if calls and "signs_calls" in options.quirks:
        calls[0].setdefault("extra_content", _UNSIGNED)
    if calls:
        yield message | {"content": message["content"] or None, "tool_calls": calls}
    elif message["content"]:
        yield message
