"""From the chunks of a Chat Completions stream to a `Reply`."""

import json
from dataclasses import dataclass, field
from typing import Literal

from retinue.agents.backends.chat.tags import TagSplitter
from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.receiving import Assembler, find, objects, parse_input, text
from retinue.agents.core.messages import Block, Notice, Text, Thinking
from retinue.agents.core.models import Listener, Reply
from retinue.ipc.wire import Json

_STOPS: dict[str, Literal["end", "max_tokens", "refusal"]] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "eos_token"), "end"),
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), "end"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "max_tokens"),
    **dict.fromkeys(("content_filter", "refusal"), "refusal"),
}
_BROKEN = (
    "error",
    "network_error",
    "insufficient_system_resource",
    "abort",
    "function_call_filter",
)
_REASONING = ("reasoning_content", "reasoning")  # some servers send the same text under both


@dataclass
class _Call:
    index: object
    id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: object = None  # where Gemini puts its signature

    @property
    def is_whole(self) -> bool:
        given = "".join(self.pieces)
        return bool(given.strip()) and parse_input(given) is not None


class ChatAssembler(Assembler):
    def __init__(self, listener: Listener, origin: str = "", max_tokens: int = 0) -> None:
        super().__init__(listener, origin, max_tokens)
        self._text: list[str] = []
        self._refusal: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = ""
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._tags = TagSplitter()
        self._finish = ""

    def take(self, event: Json) -> None:
        if isinstance(usage := event.get("usage"), dict):
            self._count_all(usage, "prompt_tokens", "completion_tokens")
        if event.get("error") or event.get("object") == "error" or event.get("type") == "error":
            raise CallFailed.from_body(event)
        for choice in objects(event, "choices")[:1]:
            if choice.get("error"):
                raise CallFailed.from_body(choice)
            # `message`, from a server that answers in one piece though it was asked to stream.
            if isinstance(delta := choice.get("delta") or choice.get("message"), dict):
                self._extend(delta)
            if (finish := text(choice, "finish_reason")) and not self.complete:
                self._end(finish)
            if self.complete:
                self._add(self._tags.rest())

    def _end(self, reason: str) -> None:
        kind = reason.partition(":")[0].lower()  # Gemini adds its own reason after a colon
        if kind in _BROKEN:
            raise CallFailed(f"the server broke off its reply: {reason}")
        if kind not in _STOPS:
            unknown = f"The server gave an unknown reason for ending its reply, {reason[:80]!r}."
            self._listener(Notice(f"{unknown} The reply may not be whole."))
        self._finish, self.complete = kind, True

    def _extend(self, delta: Json) -> None:
        if name := next((name for name in _REASONING if text(delta, name)), None):
            self._reasoning_field = name
            self._add(Thinking(delta[name]))
        for detail in objects(delta, "reasoning_details"):
            self._merge(detail)
        for sorted_piece in self._tags.split(text(delta, "content")):
            self._add(sorted_piece)
        for part in objects(delta, "content"):  # Mistral's form
            self._add(Text(text(part, "text")))
            self._add(Thinking("".join(text(each, "text") for each in objects(part, "thinking"))))
        self._refusal.append(text(delta, "refusal"))
        for piece in objects(delta, "tool_calls"):
            self._extend_call(piece)

    def _add(self, piece: Text | Thinking) -> None:
        (self._text if isinstance(piece, Text) else self._reasoning).append(piece.text)
        self._hear(piece)

    def _merge(self, piece: Json) -> None:
        """OpenRouter's reasoning must go back whole, with the signature that comes last."""
        last = self._details[-1] if self._details else {}
        same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if not (last and same) or "data" in piece:  # what is encrypted comes in one piece
            self._details.append(dict(piece))
            return
        for key, value in piece.items():
            if key in ("text", "summary"):
                last[key] = text(last, key) + text(piece, key)
            elif value:
                last[key] = value

    def _extend_call(self, piece: Json) -> None:
        """Servers leave out the index, repeat it, or repeat the id or the name with each piece."""
        index, id, name = piece.get("index"), text(piece, "id"), text(piece, "function", "name")
        given = find(piece, "function", "arguments") or ""
        alike = [call for call in self._calls if index is None or call.index == index]
        call = next((call for call in reversed(alike) if id and call.id == id), None)
        if call is None and alike and not (name and id and alike[-1].id):
            call = alike[-1]
        if call is None or (name and given and call.is_whole):
            self._calls.append(call := _Call(index, id))
        call.id = call.id or id
        call.name += "" if name == call.name else name
        call.pieces.append(given if isinstance(given, str) else json.dumps(given))
        call.extra = piece.get("extra_content") or call.extra
        self.written += len(call.pieces[-1])

    def _reply(self) -> Reply:
        refusal = "".join(self._refusal)
        stop = "refusal" if refusal else _STOPS.get(self._finish, "end")
        blocks: list[Block] = []
        if self._details:
            kept: Json = {"message": {"reasoning_details": self._details}}
        elif self._reasoning_field:
            kept = {"text_as": [self._reasoning_field]}
        else:
            kept = {"tagged": self._tags.is_tagged}
        if (reasoning := "".join(self._reasoning)) or self._details:
            blocks.append(self._thought(reasoning, kept))
        if said := "".join(self._text):
            blocks.append(Text(said))
        # A call that was cut off can still parse, so only the reason for stopping vouches for it.
        for call in self._calls if stop == "end" else ():
            if call.extra:
                blocks.append(self._thought("", {"call": {"extra_content": call.extra}}))
            blocks.append(self._call(call.id, call.name, "".join(call.pieces)))
        return Reply(tuple(blocks), stop, reason=refusal)
