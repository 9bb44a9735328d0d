"""From the events of a streamed response to a `Reply`, with no I/O."""

from dataclasses import dataclass, field, replace
from typing import Literal

from retinue.agents.backends.anthropic.failures import CallFailed
from retinue.agents.core.compaction import CHARS_PER_TOKEN
from retinue.agents.core.messages import Block, Text, Thinking, ToolCall
from retinue.agents.core.models import Listener, Reply, Usage
from retinue.ipc import wire
from retinue.ipc.wire import Json, RetinueError

_STOPS: dict[str, Literal["end", "max_tokens", "refusal"]] = {
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "refusal": "refusal",
}
_COUNTERS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_MALFORMED = "Nothing ran, because this input is not a JSON object. Correct it and call again:\n{}"


@dataclass
class _Block:
    start: Json
    pieces: list[str] = field(default_factory=list)
    signature: str = ""


class Assembler:
    """One attempt's reply. Unknown events and blocks are skipped: the API keeps adding some."""

    def __init__(self, listener: Listener) -> None:
        self.stop_reason = ""
        self._listener = listener
        self._blocks: dict[int, _Block] = {}
        self._usage = Usage()
        self._refusal = ""
        self._complete = False

    @property
    def usage(self) -> Usage:
        """The tokens so far. Output is reported only at the end, and until then is estimated."""
        if self.stop_reason:
            return self._usage
        written = sum(len(piece) for begun in self._blocks.values() for piece in begun.pieces)
        output = max(self._usage.output_tokens, written // CHARS_PER_TOKEN)
        return replace(self._usage, output_tokens=output)

    def feed(self, data: str) -> None:
        try:
            event = wire.decode(data.encode())
        except RetinueError:
            raise CallFailed("the stream held something other than JSON") from None
        self.take(event)

    def take(self, event: Json) -> None:
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                if begun := self._blocks.get(index):
                    self._extend(begun, delta)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(start)}:
                self._blocks[index] = _Block(start)
                self._extend(self._blocks[index], start)
            case {"type": "message_start", "message": {"usage": usage}}:
                self._count(usage)
            case {"type": "message_delta", "delta": dict(delta)}:
                self.stop_reason = delta.get("stop_reason") or self.stop_reason
                if isinstance(details := delta.get("stop_details"), dict):
                    self._refusal = str(details.get("explanation") or details.get("category") or "")
                self._count(event.get("usage"))
            case {"type": "message_stop"}:
                self._complete = True
            case {"type": "error"} | {"error": _} | {"code": _, "message": _}:
                raise CallFailed.from_body(event)

    def finish(self) -> Reply:
        if not self._complete:
            raise CallFailed("the reply ended before it was complete")
        stop = _STOPS.get(self.stop_reason, "end")
        blocks: list[Block] = []
        invalid = {}
        for begun in self._blocks.values():
            body = "".join(begun.pieces)
            match begun.start:
                case {"type": "text"}:
                    blocks.append(Text(body))
                case {"type": "thinking"}:
                    blocks.append(Thinking(body, begun.signature))
                case {"type": "redacted_thinking", "data": str(data)}:
                    blocks.append(Thinking("", data, redacted=True))
                # A call that was cut off can still parse, so only the stop reason vouches for it.
                case {"type": "tool_use", "id": str(id), "name": str(name)} if stop == "end":
                    input = _parse(body) if body else begun.start.get("input") or {}
                    if not isinstance(input, dict):
                        input, invalid[id] = {}, _MALFORMED.format(body[:500])
                    blocks.append(ToolCall(id, name, input))
        return Reply(tuple(blocks), stop, self._usage, self._refusal, invalid)

    def _extend(self, begun: _Block, delta: Json) -> None:
        match delta:
            case {"text": str(piece)}:
                begun.pieces.append(piece)
                self._listener(Text(piece))
            case {"thinking": str(piece)}:
                begun.pieces.append(piece)
                self._listener(Thinking(piece))
            case {"partial_json": str(piece)}:
                begun.pieces.append(piece)
        begun.signature += delta.get("signature") or ""

    def _count(self, usage: object) -> None:
        """The counts are totals so far, so a later one replaces an earlier one."""
        if isinstance(usage, dict):
            counts = {ours: usage[name] for name, ours in _COUNTERS.items() if usage.get(name)}
            self._usage = replace(self._usage, **counts)


def _parse(tool_input: str) -> object:
    try:
        return wire.decode(tool_input.encode())
    except RetinueError:
        return None
