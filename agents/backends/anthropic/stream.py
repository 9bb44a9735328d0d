"""From the events of a Messages stream to a `Reply`."""

from dataclasses import dataclass, field, replace
from typing import Literal

from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.receiving import Assembler, number
from retinue.agents.core.messages import Block, Text, Thinking
from retinue.agents.core.models import Listener, Reply
from retinue.ipc.wire import Json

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


@dataclass
class _Block:
    start: Json
    pieces: list[str] = field(default_factory=list)
    signature: str = ""


class MessagesAssembler(Assembler):
    def __init__(self, listener: Listener, origin: str = "", max_tokens: int = 0) -> None:
        super().__init__(listener, origin, max_tokens)
        self.stop_reason = ""
        self._blocks: dict[int, _Block] = {}
        self._refusal = ""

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
                self._counted = bool(self.stop_reason)
            case {"type": "message_stop"}:
                self.complete = True
            case {"type": "error"} | {"error": _} | {"code": _, "message": _}:
                raise CallFailed.from_body(event)

    def _reply(self) -> Reply:
        stop = _STOPS.get(self.stop_reason, "end")
        blocks: list[Block] = []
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
                    blocks.append(self._call(id, name, body or begun.start.get("input")))
        return Reply(tuple(blocks), stop, reason=self._refusal)

    def _extend(self, begun: _Block, delta: Json) -> None:
        match delta:
            case {"text": str(piece)}:
                begun.pieces.append(piece)
                self._hear(Text(piece))
            case {"thinking": str(piece)}:
                begun.pieces.append(piece)
                self._hear(Thinking(piece))
            case {"partial_json": str(piece)}:
                begun.pieces.append(piece)
                self.written += len(piece)
        begun.signature += delta.get("signature") or ""

    def _count(self, usage: object) -> None:
        """The counts are totals so far, so a later one replaces an earlier one."""
        if isinstance(usage, dict):
            counts = {ours: n for name, ours in _COUNTERS.items() if (n := number(usage, name))}
            self._usage = replace(self._usage, **counts)
