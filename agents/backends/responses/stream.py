"""From the events of a Responses stream to a `Reply`."""

from collections.abc import Iterator
from typing import Literal

from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.receiving import Assembler, find, objects, text
from retinue.agents.core.messages import Block, Text, Thinking
from retinue.agents.core.models import Listener, Reply
from retinue.ipc.wire import Json


class ResponsesAssembler(Assembler):
    """Deltas are only shown. The reply is made of the items, which each come again whole."""

    def __init__(self, listener: Listener, origin: str = "", max_tokens: int = 0) -> None:
        super().__init__(listener, origin, max_tokens)
        self._items: list[Json] = []
        self._unfinished: list[str] = []  # the text shown of an item that has yet to come whole
        self._incomplete = ""

    def take(self, event: Json) -> None:
        match event:
            case {"type": "response.output_text.delta", "delta": str(piece)}:
                self._unfinished.append(piece)
                self._hear(Text(piece))
            case {
                "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
                "delta": str(piece),
            }:
                self._hear(Thinking(piece))
            case {"type": "response.function_call_arguments.delta", "delta": str(piece)}:
                self.written += len(piece)
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._add(item)
            case {"type": "response.completed" | "response.incomplete" | "response.failed"}:
                self._end(event.get("response"), event["type"].removeprefix("response."))
            case {"object": "response", "status": str(status)}:  # it did not stream
                self._end(event, status)
            case {"type": "error" | "response.error"} | {"error": dict() | str()}:
                raise CallFailed.from_body(event)

    def _add(self, item: Json) -> None:
        self._items.append(item)
        if item.get("type") == "message":
            if not self._unfinished and not any(
                each.get("type") == "message" and each is not item for each in self._items
            ):
                self._hear(Text(_words(item, "content")))
            self._unfinished.clear()

    def _end(self, response: object, status: str) -> None:
        if isinstance(usage := find(response, "usage"), dict):
            self._count_all(usage, "input_tokens", "output_tokens")
        if status not in ("completed", "incomplete") or find(response, "error"):
            raise CallFailed.from_body({"error": find(response, "error") or f"it was {status}"})
        for item in objects(response, "output")[len(self._items) :]:
            self._add(item)
        if "incomplete" in (status, find(response, "status")):
            self._incomplete = text(response, "incomplete_details", "reason") or "unknown"
        self.complete = True

    def _reply(self) -> Reply:
        refusal = "".join(
            text(part, "refusal") for item in self._items for part in objects(item, "content")
        )
        stop: Literal["end", "max_tokens", "refusal"] = "end"
        if refusal or self._incomplete == "content_filter":
            stop = "refusal"
        # llama.cpp calls a reply complete that it has cut at the limit.
        elif self._incomplete or 0 < self._max_tokens <= self._usage.output_tokens:
            stop = "max_tokens"
        blocks = [block for item in self._items for block in self._blocks(item, stop == "end")]
        if self._unfinished:
            blocks.append(Text("".join(self._unfinished)))
        return Reply(tuple(blocks), stop, reason=refusal)

    def _blocks(self, item: Json, whole: bool) -> Iterator[Block]:
        match item.get("type"):
            case "reasoning":
                # Without its encrypted content it would only refer to what was never stored.
                fields = ("type", "id", "summary", "content", "encrypted_content")
                replay: Json = {
                    "summary": [],
                    **{key: item[key] for key in fields if item.get(key)},
                }
                kept = {"item": replay} if item.get("encrypted_content") else {}
                yield self._thought(_words(item, "summary") or _words(item, "content"), kept)
            case "message" if said := _words(item, "content"):
                if phase := item.get("phase"):
                    yield self._thought("", {"message": {"phase": phase}})
                yield Text(said)
            case "function_call" if whole:
                yield self._call(item.get("call_id"), item.get("name"), item.get("arguments"))


def _words(item: Json, field: str) -> str:
    return "".join(text(part, "text") for part in objects(item, field))
