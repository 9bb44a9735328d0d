"""One turn, from Telegram: begun at most once, and picked up again if the bridge was killed."""

import asyncio
import itertools
from dataclasses import replace

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.telegram.buttons import Buttons, proposals
from retinue.ipc.bridges.telegram.markup import Span, render, styled
from retinue.ipc.bridges.telegram.progress import Progress
from retinue.ipc.bridges.telegram.store import Letter, Mark, Store, Thread
from retinue.ipc.wire import Json, RetinueError

_STOPPED = "Stopped."
_RESTARTED = "Retinue restarted during this turn, so it may be unfinished. Say so to go on."
_UNFINISHED = "This turn ended without a full answer. Say so to go on."
_CUT_SHORT = {
    "max_tokens": "The answer reached its longest length (model.max_tokens).",
    "max_steps": "The turn reached its limit of steps (limits.steps).",
    "refusal": "The model declined to go on.",
}
_LOOK_SECONDS = 1


class Turn:
    def __init__(self, thread: Thread, store: Store, buttons: Buttons, progress: Progress) -> None:
        # A connection of its own: an oversized line fails every call on the one that it is sent on.
        self.daemon = AsyncClient(
            agent=thread.agent,
            name="telegram",
            start=False,
            on_event=self._hear,
            on_approval=self._ask,
        )
        self._thread = thread
        self._store = store
        self._buttons = buttons
        self._progress = progress
        self._id: asyncio.Future[str] = asyncio.Future()
        self._ended = asyncio.Event()
        self._ending: Json | None = None
        self._warnings: list[str] = []
        self._calls: dict[str, Json] = {}
        self._question: tuple[Json, asyncio.Future[str]] | None = None

    async def cancel_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        await self.daemon.call("chat/cancel", turn=await asyncio.shield(self._id))

    async def pick_up(self, mark: Mark, same_daemon: bool) -> list[Letter] | None:
        """The answer to a message that was on its way. None if it never arrived."""
        await self._await_idle()
        shown = await self.daemon.call("session/show", session=mark.session)
        later = [message for message in shown["messages"] if message["seq"] > mark.after]
        ours = list(
            itertools.dropwhile(lambda m: (m["role"], m["text"]) != ("user", mark.text), later)
        )
        if not ours:
            return None
        replies = list(itertools.takewhile(lambda m: m["role"] == "assistant", ours[1:]))
        ending = self._ending if len(ours) == len(replies) + 1 else None
        if ending:
            note = {"cancelled": _STOPPED, "failed": ending["text"]}.get(ending["status"])
        elif not same_daemon:
            note = _RESTARTED
        else:
            note = _UNFINISHED if not replies or replies[-1]["tools"] else None
        return await self._answer("\n\n".join(m["text"] for m in replies if m["text"]), note)

    async def send(self, mark: Mark, attachments: list[Json], stop: asyncio.Event) -> list[Letter]:
        await self._await_idle()  # the desk may be using this session
        if stop.is_set():
            return await self._answer("", _STOPPED)
        self._warnings.clear()
        last = await self.daemon.call("session/show", session=mark.session, last=1)
        self._store.mark(replace(mark, after=max((m["seq"] for m in last["messages"]), default=-1)))
        try:
            answer = await self.daemon.call(
                "chat/send", session=mark.session, text=mark.text, attachments=attachments
            )
        except RetinueError as error:
            if error.kind == "unreachable":
                raise
            return await self._answer("", str(error))
        note = (
            _STOPPED if answer["status"] == "cancelled" else _CUT_SHORT.get(answer["stop_reason"])
        )
        return await self._answer(answer["text"], note)

    async def _await_idle(self) -> None:
        while True:
            self._ended.clear()
            watched = await self.daemon.call("session/watch", session=self._thread.session)
            if watched["turn"] is None:
                self._id = self._id if not self._id.done() else asyncio.Future()
                return
            if not self._id.done():
                self._id.set_result(watched["turn"])
                for event in watched["events"]:
                    self._hear(event)
            # Asked again now and then, since a turn that fails to start sends no `ended`.
            ended = asyncio.create_task(self._ended.wait())
            await asyncio.wait([ended], timeout=_LOOK_SECONDS)
            ended.cancel()

    async def _answer(self, text: str, note: str | None) -> list[Letter]:
        spans = render(text)
        for remark in filter(None, [*self._warnings, note]):
            spans += [Span("\n\n" if spans else ""), styled(remark, "italic")]
        if not any(span.text.strip() for span in spans):
            spans = [styled("The agent had nothing to say.", "italic")]
        return [Letter(spans, self._thread), *await proposals(self.daemon, self._thread)]

    def _hear(self, event: Json) -> None:
        if not self._id.done():
            self._id.set_result(event["turn"])
        self._progress.add(event)
        match event["type"]:
            case "warning":
                self._warnings.append(event["text"])
            case "tool_call":
                self._calls[event["id"]] = event["input"]
            case "tool_result":
                if self._question and self._question[0] == self._calls.get(event["id"]):
                    self._withdraw()
            case "ended":
                self._withdraw()
                self._ending = event
                self._ended.set()

    async def _ask(self, request: Json) -> str:
        self._withdraw()  # a session asks one thing at a time
        decision: asyncio.Future[str] = asyncio.Future()
        self._question = request["input"], decision
        return await self._buttons.ask(request, decision)

    def _withdraw(self) -> None:
        """The daemon has stopped waiting, so a late press must not seem to have counted."""
        if self._question and not self._question[1].done():
            self._question[1].set_result("deny")
