"""One prompt as the editor sees it: its events, the questions it raises, and its cancelling."""

import asyncio
import contextlib
import json
import os
from collections.abc import Sequence

from acp import schema

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.acp import updates
from retinue.ipc.bridges.acp.editor import Editor
from retinue.ipc.wire import Json, RetinueError

_DECISIONS = (
    schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
    schema.PermissionOption(
        option_id="session", name="Allow for this session", kind="allow_always"
    ),
    schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
)


def new_step(
    title: str, kind: schema.ToolKind, *content: schema.ContentToolCallContent
) -> schema.ToolCallStart:
    """A step of our own. A tool call is all that an editor can ask about, or update in place."""
    return schema.ToolCallStart(
        tool_call_id=os.urandom(6).hex(),
        title=title,
        kind=kind,
        status="pending",
        content=[*content],
    )


class Turn:
    def __init__(self, editor: Editor, daemon: AsyncClient) -> None:
        self.cancelled = asyncio.Event()
        self.started = False
        self.on_start: str | None = None
        """A warning that holds only if the message is accepted."""
        self._editor = editor
        self._daemon = daemon
        self._folder: str | None = None
        self._id: asyncio.Future[str] = asyncio.Future()
        self._running: dict[str, schema.ToolCallStart] = {}
        self._unasked: dict[str, tuple[str, Json]] = {}  # a running call's tool and input
        self._questions: dict[str, asyncio.Task[str | None]] = {}
        self._progress: schema.ToolCallStart | None = None

    async def send(self, params: Json) -> Json:
        """The result of `chat/send`."""
        self._folder, self._id = params["dir"], asyncio.Future()
        cancelling = asyncio.create_task(self._cancel_when_asked())
        try:
            answer: Json = await self._daemon.call("chat/send", **params)
        finally:
            cancelling.cancel()
        return answer

    def end(self) -> None:
        """Leave nothing spinning in the editor."""
        self._end_progress(done=False)
        for id in list(self._running):
            self._finish(id, "This call was interrupted.", failed=True)
        for question in self._questions.values():
            question.cancel()

    def on_event(self, event: Json) -> None:
        if event.get("turn") and not self._id.done():
            self._id.set_result(event["turn"])
        if event["type"] != "progress":
            self._end_progress(done=event["type"] != "ended")
        match event:
            case {"type": "started"}:
                self.started = True
                if self.on_start:
                    self._editor.warn(self.on_start)
            case {"type": "text", "text": text}:
                self._editor.say(text)
            case {"type": "thinking", "text": text}:
                self._editor.show(updates.thought(text))
            case {"type": "warning", "text": text}:
                self._editor.warn(text)
            case {"type": "progress", "text": text, "done": done, "total": total}:
                self._show_progress(f"{text} {100 * done // total}%" if total else text)
            case {"type": "tool_call", "id": id, "name": name, "input": input}:
                self._running[id] = updates.tool_call(id, name, input, self._folder)
                self._unasked[id] = name, input
                self._editor.show(self._running[id])
            case {"type": "tool_result", "id": id, "text": text} if id in self._running:
                self._finish(id, text, failed=bool(event.get("is_error")))

    async def on_approval(self, request: Json) -> str:
        asked = request["tool"], request["input"]
        id = next((id for id, call in self._unasked.items() if call == asked), None)
        # The summary may abridge, so the input is shown whole.
        whole = updates.verbatim(_spelled_out(request["input"]))
        if id is None:
            step = new_step(request["summary"], "other", whole)
            decision = await self.ask(step, _DECISIONS)
            self.settle(step, done=decision in ("once", "session"))
            return decision or "deny"
        del self._unasked[id]
        question = updates.question(self._running[id])
        question.title, question.content = request["summary"], question.content or [whole]
        decision = await self._put(question, _DECISIONS)
        if decision in ("once", "session") and id in self._running:
            self._editor.show(schema.ToolCallProgress(tool_call_id=id, status="in_progress"))
        return decision or "deny"

    async def ask(
        self, step: schema.ToolCallStart, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        self._editor.show(step)
        return await self._put(updates.question(step), options)

    def settle(self, step: schema.ToolCallStart, done: bool) -> None:
        self._editor.show(
            schema.ToolCallProgress(
                tool_call_id=step.tool_call_id, status="completed" if done else "failed"
            )
        )

    async def _put(
        self, question: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str | None:
        """The owner's choice, unless the turn is cancelled or the question withdrawn first."""
        if self.cancelled.is_set():
            return None
        asking = asyncio.create_task(self._editor.ask(question, options))
        self._questions[question.tool_call_id] = asking
        cancelled = asyncio.create_task(self.cancelled.wait())
        try:
            await asyncio.wait([asking, cancelled], return_when=asyncio.FIRST_COMPLETED)
            return None if self.cancelled.is_set() or asking.cancelled() else asking.result()
        finally:
            asking.cancel()
            cancelled.cancel()

    async def _cancel_when_asked(self) -> None:
        await self.cancelled.wait()
        with contextlib.suppress(RetinueError):  # If the daemon has gone, so has the turn.
            await self._daemon.call("chat/cancel", turn=await self._id)

    def _finish(self, id: str, text: str, failed: bool) -> None:
        self._unasked.pop(id, None)
        if question := self._questions.pop(id, None):
            question.cancel()  # The daemon has stopped waiting for the answer.
        self._editor.show(updates.tool_result(self._running.pop(id), text, failed))

    def _show_progress(self, title: str) -> None:
        if self._progress is None:
            self._progress = new_step(title, "fetch")
            self._editor.show(self._progress.model_copy(update={"status": "in_progress"}))
        elif title != self._progress.title:
            self._progress.title, id = title, self._progress.tool_call_id
            self._editor.show(schema.ToolCallProgress(tool_call_id=id, title=title))

    def _end_progress(self, done: bool) -> None:
        if step := self._progress:
            self._progress = None
            self.settle(step, done)


def _spelled_out(input: Json) -> str:
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in input.items()
    )
