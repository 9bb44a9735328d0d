"""From the events of a streamed response to a `Reply`, with no I/O."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Literal

from retinue.agents.backends.anthropic.failures import CallFailed
from retinue.agents.core.messages import Block, Emit, Notice, Reply, Text, Thinking, ToolCall, Usage
from retinue.ipc import wire
from retinue.ipc.wire import Json, RetinueError

_STOPS: dict[str, Literal["tool_use", "max_tokens", "refusal"]] = {
    "tool_use": "tool_use",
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
_REWORDED = Notice("The reply broke off and was asked for again. It goes on in other words.")


class Display:
    """Passes on a reply's text or its thinking, less what an earlier attempt has shown."""

    def __init__(self, kind: type[Text | Thinking], emit: Emit) -> None:
        self._kind = kind
        self._emit = emit
        self._pieces: list[str] = []  # of this attempt
        self._ahead = ""  # already shown, and yet to be repeated by this attempt

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if ahead := self._ahead:
            same = len(os.path.commonprefix([ahead, piece]))  # noqa: RUF071 (these are not paths)
            self._ahead, piece = ahead[same:], piece[same:]
            if self._ahead and piece:
                self.settle()
                repeated = "".join(self._pieces).removesuffix(piece)
                piece = re.split(r"\s", repeated)[-1] + piece
        if piece:
            self._emit(self._kind(piece))

    def rewind(self) -> None:
        self._ahead = "".join(self._pieces) + self._ahead
        self._pieces.clear()

    def settle(self) -> None:
        """What this attempt has not repeated by now is not part of the reply."""
        if self._ahead and self._kind is Text:
            self._emit(_REWORDED)
        self._ahead = ""


@dataclass
class _Draft:
    start: Json
    pieces: list[str] = field(default_factory=list)
    signature: str = ""


class Assembler:
    """Collects one attempt. Unknown events and blocks are skipped: the API keeps adding some."""

    def __init__(self, text: Display, thinking: Display) -> None:
        self._text = text
        self._thinking = thinking
        self._drafts: dict[int, _Draft] = {}
        self._usage = Usage()
        self._stop = ""
        self._complete = False

    @property
    def has_stop_reason(self) -> bool:
        return bool(self._stop)

    def feed(self, data: str) -> None:
        try:
            event = wire.decode(data.encode())
        except RetinueError:
            raise CallFailed("the stream held something other than JSON") from None
        self.take(event)

    def take(self, event: Json) -> None:
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                if draft := self._drafts.get(index):
                    self._extend(draft, delta)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(start)}:
                self._drafts[index] = _Draft(start)
                self._extend(self._drafts[index], start)
            case {"type": "message_start", "message": {"usage": usage}}:
                self._count(usage)
            case {"type": "message_delta", "delta": dict(delta)}:
                self._stop = delta.get("stop_reason") or self._stop
                self._count(event.get("usage"))
            case {"type": "message_stop"}:
                self._complete = True
            case {"type": "error"} | {"error": _} | {"code": _, "message": _}:
                raise CallFailed.from_body(event)

    def finish(self) -> Reply:
        if not self._complete:
            raise CallFailed("the reply ended before it was complete")
        blocks = tuple(filter(None, map(self._block, self._drafts.values())))
        self._text.settle()
        return Reply(blocks, _STOPS.get(self._stop, "end"), self._usage)

    def _extend(self, draft: _Draft, delta: Json) -> None:
        match delta:
            case {"text": str(piece)}:
                draft.pieces.append(piece)
                self._text.add(piece)
            case {"thinking": str(piece)}:
                draft.pieces.append(piece)
                self._thinking.add(piece)
            case {"partial_json": str(piece)}:
                draft.pieces.append(piece)
        draft.signature += delta.get("signature") or ""

    def _count(self, usage: object) -> None:
        """The counts are totals so far, so a later one replaces an earlier one."""
        if isinstance(usage, dict):
            counts = {ours: usage[name] for name, ours in _COUNTERS.items() if usage.get(name)}
            self._usage = replace(self._usage, **counts)

    def _block(self, draft: _Draft) -> Block | None:
        body = "".join(draft.pieces)
        match draft.start:
            case {"type": "text"}:
                return Text(body)
            case {"type": "thinking"}:
                return Thinking(body, draft.signature)
            case {"type": "redacted_thinking", "data": str(data)}:
                return Thinking("", data, redacted=True)
            case {"type": "tool_use", "id": str(id), "name": str(name)} if self._stop == "tool_use":
                return ToolCall(id, name, _parse(body) if body else draft.start.get("input") or {})
        return None


def _parse(tool_input: str) -> Json:
    try:
        if isinstance(parsed := wire.decode(tool_input.encode()), dict):
            return parsed
    except RetinueError:
        pass
    raise CallFailed("a tool's input was not a JSON object")
