"""What the stream readers of all three APIs share. None of them does any I/O."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from retinue.agents.backends.failures import CallFailed
from retinue.agents.core.compaction import CHARS_PER_TOKEN
from retinue.agents.core.messages import Text, Thinking, ToolCall
from retinue.agents.core.models import Listener, Reply, Usage
from retinue.ipc import wire
from retinue.ipc.wire import Json, RetinueError

_MALFORMED = "Nothing ran, because this input is not a JSON object. Correct it and call again:\n{}"
_IMPOSSIBLE = 2**31 - 1  # tokens: a mark for "unknown", such as an unsigned -1


class Assembler(ABC):
    """One attempt's reply, from the events of its stream. Unknown ones are skipped."""

    def __init__(self, listener: Listener, origin: str = "", max_tokens: int = 0) -> None:
        self.begun = False
        self.complete = False
        self.written = 0  # characters
        self.cost: float | None = None  # in dollars, if the server says
        self._listener = listener
        self._origin = origin
        self._max_tokens = max_tokens
        self._usage = Usage()
        self._counted = False  # whether the server has counted the output
        self._invalid: dict[str, str] = {}

    @property
    def usage(self) -> Usage:
        """The tokens so far. Output is reported only at the end, and until then is estimated."""
        if self._counted:
            return self._usage
        output = max(self._usage.output_tokens, self.written // CHARS_PER_TOKEN)
        return replace(self._usage, output_tokens=output)

    def feed(self, data: str) -> None:
        """Take an event's data. Once the reply is whole, nothing that follows can spoil it."""
        was_complete = self.complete
        try:
            if data.strip() != "[DONE]":
                self.take(_decoded(data))
                self.begun = True
        except CallFailed:
            if not was_complete:
                raise

    @abstractmethod
    def take(self, event: Json) -> None: ...

    def finish(self) -> Reply:
        if not self.complete:
            raise CallFailed("the reply ended before it was complete")
        return replace(self._reply(), usage=self.usage, invalid=self._invalid)

    @abstractmethod
    def _reply(self) -> Reply: ...

    def _hear(self, piece: Text | Thinking) -> None:
        self.written += len(piece.text)
        if piece.text:
            self._listener(piece)

    def _call(self, id: object, name: object, input: object) -> ToolCall:
        """A whole call. If its input is no object it is kept as `{}`, and will not run."""
        id = str(id or new_call_id())
        if not isinstance(parsed := parse_input(input), dict):
            parsed, self._invalid[id] = {}, _MALFORMED.format(str(input)[:500])
        return ToolCall(id, str(name or ""), parsed)

    def _thought(self, text: str, kept: Json) -> Thinking:
        """Reasoning, with what its model wants back. `Options.kept` reads that."""
        return Thinking(text, json.dumps(kept), redacted=not text, origin=self._origin)

    def _count_all(self, usage: Json, read: str, written: str) -> None:
        """Take OpenAI's counts, in which the input includes what was cached."""
        input, output = number(usage, read), number(usage, written)
        cached = number(usage, f"{read}_details", "cached_tokens")
        cached = min(cached or number(usage, "prompt_cache_hit_tokens"), input)
        stored = min(number(usage, f"{read}_details", "cache_write_tokens"), input - cached)
        output = max(output, number(usage, "total_tokens") - input)  # Gemini's leaves out thinking
        if input or output:
            self._usage = Usage(input - cached - stored, output, cached, stored)
            self._counted = True
        if isinstance(cost := usage.get("cost"), int | float) and cost >= 0:
            # With the owner's own key, OpenRouter's figure is only its fee.
            maker = find(usage, "cost_details", "upstream_inference_cost")
            own_key = usage.get("is_byok") and isinstance(maker, int | float)
            self.cost = cost + (maker if own_key else 0)


def new_call_id() -> str:
    return f"call_{os.urandom(12).hex()}"


def parse_input(input: object) -> object:
    if not isinstance(input, str):
        return input or {}
    try:
        return wire.decode(input.encode()) if input.strip() else {}
    except RetinueError:
        return None


def find(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def number(value: object, *path: str) -> int:
    found = find(value, *path)
    return found if isinstance(found, int) and 0 < found < _IMPOSSIBLE else 0


def text(value: object, *path: str) -> str:
    return found if isinstance(found := find(value, *path), str) else ""


def objects(value: object, *path: str) -> list[Json]:
    found = find(value, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _decoded(data: str) -> Json:
    try:
        event = wire.decode(data.encode())
    except RetinueError:
        raise CallFailed("the stream held something other than JSON") from None
    if isinstance(event, list) and find(next(iter(event), None), "error"):
        raise CallFailed.from_body(event)
    return event if isinstance(event, dict) else {}
