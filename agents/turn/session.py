"""A session during one turn: stored step by step, and kept within the model's window."""

import asyncio
import contextlib
from collections.abc import Sequence

from retinue.agents.backends import resume
from retinue.agents.core import compaction
from retinue.agents.core.messages import (
    Block,
    Context,
    Emit,
    Event,
    Message,
    Model,
    Notice,
    Reply,
    Request,
    Text,
    ToolSpec,
)
from retinue.agents.history import sessions, snapshots
from retinue.agents.history.database import Db
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import prompt
from retinue.agents.turn import view
from retinue.ipc.wire import RetinueError

_COMPACT_AT = 0.8  # of the window
_KEEP = 0.2  # of it, for the latest turns, which are not summarized
_STUB = 0.1  # of it, for the start of a message that did not fit
_DRAFT_SECONDS = 0.2
_UNSENT = Context("<runtime>Part of this message could not be sent.</runtime>")
_SET_ASIDE = " Unanswered attachments, and text past the limit, will not be sent again."


class StoredConversation:
    def __init__(
        self, scope: Scope, opened: view.View, model: Model, tools: Sequence[ToolSpec] = ()
    ) -> None:
        self.replies: list[str] = []
        self.tokens = opened.session.context_tokens
        self._scope = scope
        self._db = scope.profile.db
        self._id = opened.session.id
        self._view = opened
        self._model = model
        self._tools = tools
        self._may_compact_early = True
        if opened.messages:
            self.tokens += compaction.estimate_tokens(next(reversed(opened.messages.values())))

    async def ask(self, emit: Emit) -> Reply:
        try:
            return await self._ask_within_window(emit)
        except RetinueError as error:
            if error.kind not in ("overflow", "rejected"):
                raise
            too_large = error.kind == "overflow"
            advice = _SET_ASIDE if await self._set_aside(too_large) else ""
            raise RetinueError("too_large" if too_large else "model", f"{error}{advice}") from None

    async def add(self, message: Message) -> None:
        if message.role == "user":
            self.tokens += compaction.estimate_tokens(message)
        elif message.text:
            self.replies.append(message.text)

        def store(db: Db) -> int | None:
            sessions.update(db, self._id, context_tokens=self.tokens, draft=None)
            return sessions.append(db, self._id, message) if message.blocks else None

        if (seq := await self._db.run(store)) is not None:
            self._view.messages[seq] = message

    async def compact(self, cut: int | None = None) -> str:
        """Summarize the messages before `cut`, or all of them. On failure nothing changes."""
        messages, scope = self._view.messages, self._scope
        cut = cut or max(messages) + 1
        old = [message for seq, message in messages.items() if seq < cut]
        try:
            summary = await compaction.summarize(
                self._model, self._view.session.summary, old, scope.emit
            )
        except RetinueError as error:
            kind = "model" if error.kind in ("overflow", "rejected") else error.kind
            raise RetinueError(kind, f"Could not compact; the history is kept. {error}") from None

        def store(db: Db) -> view.View:
            sessions.update(db, self._id, summary=summary, summary_until=cut, context_tokens=0)
            snapshots.drop(db, self._id)  # taking memory afresh also unbinds earlier thinking
            return view.load(db, scope.profile, scope.settings, self._id)

        self._view, self.tokens = await self._db.run(store), 0
        scope.seen = dict(self._view.sources.whole)
        scope.emit(Notice(f"Summarized {len(old)} earlier messages. The transcript keeps them."))
        return summary

    async def _ask_within_window(self, emit: Emit) -> Reply:
        window = self._model.info.window
        sizes = map(compaction.estimate_tokens, self._view.unanswered().values())
        if any(size > window for size in sizes):  # no summary would make room for that
            return await self._respond(emit)
        if self._may_compact_early and self.tokens > window * _COMPACT_AT:
            await self._compact_early(window)
        while True:
            try:
                return await self._respond(emit)
            except RetinueError as error:
                if error.kind != "overflow" or len(self._view.messages) < 2:
                    raise
            # Give up what came before this turn; if that is not enough, its own steps too.
            await self.compact(compaction.cut_point(self._view.messages, 0))

    async def _set_aside(self, too_large: bool) -> bool:
        """Stop sending what the API may have refused, or every later turn would fail too."""
        room = int(self._model.info.window * _STUB * compaction.CHARS_PER_TOKEN)
        changed = False
        for seq, message in self._view.unanswered().items():
            kept = _bare(message, room if too_large else None)
            if kept != list(message.blocks):
                await self._db.run(sessions.resend_as, self._id, seq, [*kept, _UNSENT])
                changed = True
        return changed

    async def _compact_early(self, window: int) -> None:
        if cut := compaction.cut_point(self._view.messages, int(window * _KEEP)):
            self._may_compact_early = False
            try:
                await self.compact(cut)
            except RetinueError as error:
                self._scope.emit(Notice(str(error)))

    async def _respond(self, emit: Emit) -> Reply:
        opened, info = self._view, self._model.info
        system = prompt.join(opened.sources.parts(opened.snapshot.taken, info.small))
        if (prefix := view.prefix_of(info.name, system, self._tools)) != opened.session.prefix:
            opened.session = await self._db.run_unsynced(view.rebind, self._id, prefix)
        streamed: list[str] = []

        def keep(event: Event) -> None:
            if isinstance(event, Text):
                streamed.append(event.text)
            emit(event)

        drafting = asyncio.create_task(self._save_drafts(streamed))
        try:
            request = Request(system, opened.history(info.images), self._tools)
            reply = await self._model.respond(request, keep)
        finally:
            drafting.cancel()
        self.tokens = reply.usage.total
        return reply

    async def _save_drafts(self, streamed: list[str]) -> None:
        """So that even a kill in mid-reply keeps the words that the owner saw."""
        saved = 0
        with contextlib.suppress(RetinueError):  # storing the reply itself will report it
            while True:
                await asyncio.sleep(_DRAFT_SECONDS)
                async with self._scope.runtime.gate("drafts", 1):  # not at the streams' expense
                    if len(streamed) > saved and (draft := "".join(streamed)).strip():
                        saved = len(streamed)
                        await self._db.run_unsynced(sessions.update, self._id, draft=draft)


def _bare(message: Message, room: int | None) -> list[Block]:
    """A message without its attachments, and with at most `room` characters of its words."""
    return [
        Text(block.text[:room]) if isinstance(block, Text) else block
        for block in message.blocks
        if isinstance(block, Text) or (isinstance(block, Context) and block.source != "attachment")
    ]


async def compact_now(scope: Scope, session: str) -> str:
    profile = scope.profile
    with profile.claim(session):
        await profile.db.run(sessions.settle, session)
        opened = await profile.db.run(view.load, profile, scope.settings, session)
        if not opened.messages:
            raise RetinueError("refused", "Nothing has been said since the last summary.")
        scope.join(opened.session)
        async with scope.model(scope.settings.model.tier) as model:
            summary = await StoredConversation(scope, opened, model).compact()
        resume.discard(profile.folder, session)
        return summary
