"""A turn's events in the protocol's form, kept for a client that joins late."""

from retinue.agents.core.messages import (
    Event,
    Notice,
    Progress,
    Started,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)
from retinue.ipc.wire import Json


class EventLog:
    def __init__(self, session: str, turn: str) -> None:
        self.started = False
        self._session = session
        self._turn = turn
        self._events: list[Json] = []
        self._tool_names: dict[str, str] = {}

    def add(self, event: Event) -> Json:
        described = self._describe(event)
        if not isinstance(event, Progress):
            self._events.append(described)
        return described

    def so_far(self) -> list[Json]:
        """The events, with neighbouring deltas joined."""
        joined: list[Json] = []
        for event in self._events:
            if joined and joined[-1]["type"] == event["type"] in ("text", "thinking"):
                joined[-1]["text"] += event["text"]
            else:
                joined.append(dict(event))
        return joined

    def envelope(self, type: str, **fields: object) -> Json:
        return {"session": self._session, "turn": self._turn, "type": type, **fields}

    def _describe(self, event: Event) -> Json:
        match event:
            case Text(text):
                return self.envelope("text", text=text)
            case Thinking(text):
                return self.envelope("thinking", text=text)
            case Started():
                self.started = True
                return self.envelope("started")
            case ToolCall(id, name):
                self._tool_names[id] = name
                return self.envelope("tool_call", **vars(event))
            case ToolResult(id):
                return self.envelope("tool_result", name=self._tool_names[id], **vars(event))
            case Notice(text):
                return self.envelope("warning", text=text)
            case Progress():
                return self.envelope("progress", **vars(event))
