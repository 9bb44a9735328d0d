"""A session during one turn: stored step by step, and kept within the model's window."""

import asyncio
import contextlib
from collections.abc import Sequence

from retinue.agents.backends import resume
from retinue.agents.core import compaction
from retinue.agents.core.draft import Draft
from retinue.agents.core.messages import (
    Block,
    Context,
    Message,
    Notice,
    Text,
    ToolResult,
)
from retinue.agents.core.models import Model, Overflow, Rejected, Request, ToolSpec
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
        self,
        scope: Scope,
        opened: view.View,
        model: Model,
        draft: Draft,
        tools: Sequence[ToolSpec] = (),
    ) -> None:
        self.replies: list[str] = []
        self.tokens = opened.session.context_tokens
        self._scope = scope
        self._db = scope.profile.db
        self._id = opened.session.id
        self._view = opened
        self._model = model
        self._tools = tools
        self._draft = draft
        self._may_compact_early = True
        if opened.messages:
            self.tokens += compaction.estimate_tokens(next(reversed(opened.messages.values())))

    async def request(self) -> Request:
        window = self._model.info.window
        if self._may_compact_early and self.tokens > window * _COMPACT_AT and self._could_fit():
            await self._compact_early(window)
        opened, info = self._view, self._model.info
        system = prompt.join(opened.sources.parts(opened.snapshot.taken, info.small))
        if (prefix := view.prefix_of(info.name, system, self._tools)) != opened.session.prefix:
            opened.session = await self._db.run_unsynced(view.rebind, self._id, prefix)
        return Request(system, opened.history(info.images), self._tools)

    async def shrink(self, error: Rejected) -> None:
        too_long = isinstance(error, Overflow)
        if too_long and len(self._view.messages) > 1 and self._could_fit():
            await self.compact(compaction.cut_point(self._view.messages, 0))
            return
        advice = _SET_ASIDE if await self._set_aside(too_long) else ""
        raise RetinueError("too_large" if too_long else "model", f"{error}{advice}") from None

    async def add_reply(self, message: Message, tokens: int) -> None:
        self._draft.end()
        self.tokens = tokens
        self.replies += [message.text] if message.text else []
        await self._add(message)

    async def add_result(self, result: ToolResult) -> None:
        self.tokens += compaction.estimate_tokens(message := Message("user", (result,)))
        await self._add(message)

    async def _add(self, message: Message) -> None:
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

    def _could_fit(self) -> bool:
        sizes = map(compaction.estimate_tokens, self._view.unanswered().values())
        return all(size <= self._model.info.window for size in sizes)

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

    async def save_drafts(self) -> None:
        saved = ""
        with contextlib.suppress(RetinueError):  # storing the reply itself will report it
            while True:
                await asyncio.sleep(_DRAFT_SECONDS)
                if self._draft.text != saved and (saved := self._draft.text).strip():
                    await self._db.run_unsynced(sessions.update, self._id, draft=saved)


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
        scope.session = session
        async with scope.model(scope.settings.model.tier) as model:
            summary = await StoredConversation(scope, opened, model, Draft(scope.emit)).compact()
        resume.discard(profile.folder, session)
        return summary
