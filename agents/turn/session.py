"""A session during one turn: stored step by step, and kept within the model's window."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from retinue.agents.core import compaction
from retinue.agents.core.draft import Draft
from retinue.agents.core.messages import Block, Context, Image, Message, Notice, Text, ToolResult
from retinue.agents.core.models import (
    Model,
    Overflow,
    Oversized,
    Rejected,
    Request,
    StaleThinking,
    ToolSpec,
)
from retinue.agents.history import acts, queued, sessions, snapshots, turns
from retinue.agents.history.database import Db
from retinue.agents.policy.scope import Scope
from retinue.agents.turn.request import Built, OpenSession, build
from retinue.agents.turn.summary import summarize
from retinue.ipc.wire import RetinueError

_COMPACT_AT = 0.8  # of the window, or of the tokens at which the price steps up
_KEEP = 0.2  # of it, for the latest turns, which are not summarized
_STUB = 0.1  # of it, for the start of a message that did not fit
_UNSENT = Context("<runtime>Part of this message could not be sent.</runtime>")
_SET_ASIDE = " Unanswered attachments, and text past the limit, will not be sent again."
_REJECTED = Notice("The API would not take the turn that failed before, so it is no longer sent.")
_IMAGES_LEFT = Notice("Older images are no longer sent to the model. Attach one again if need be.")


class StoredConversation:
    def __init__(
        self,
        scope: Scope,
        session: OpenSession,
        model: Model,
        draft: Draft,
        tools: Sequence[ToolSpec],
        synced: Callable[[], Awaitable[None]],
    ) -> None:
        """`synced` returns once the turn is on the disk."""
        self._scope = scope
        self._db = scope.profile.db
        self._id = session.row.id
        self._turn = scope.turn or ""
        self._session = session
        self._model = model
        self._draft = draft
        self._tools = tools
        self._synced = synced
        self._may_compact_early = True
        self._asked: Built | None = None
        self._answered: Built | None = None  # until its reply is stored
        self._suspect: str | None = None
        self._last_reply: Message | None = None
        latest = session.latest
        self._new_images = any(isinstance(block, Image) for block in latest.blocks)
        self._tokens = session.row.context_tokens + compaction.estimate_tokens(latest)

    async def request(self) -> Request:
        info = self._model.info
        room = self._scope.pricing.room(info, self._scope.runtime.clock.now())
        built = build(self._session, info, self._tools)
        await self._synced()  # all that follows writes or sends
        if self._may_compact_early and self._tokens > room * _COMPACT_AT and self._could_fit():
            await self._compact_early(room)
            built = build(self._session, self._model.info, self._tools)
        if built.images_from != self._session.row.images_from:
            await self._leave_out_images(built.images_from)
        self._asked = built
        self._warn_if_blind()
        return replace(built.request, rebuild=self.request)

    async def shrink(self, error: Rejected) -> None:
        session, too_long = self._session, isinstance(error, Overflow)
        if isinstance(error, StaleThinking) and await self._db.run(self._drop_thinking):
            return None
        if isinstance(error, Oversized):
            start = compaction.cut_point(session.messages, 0) or 0
            if min(session.images(), default=start) < start:
                return await self._leave_out_images(start)
        if too_long and len(session.messages) > 1 and self._could_fit():
            # Give up what came before this turn; if that is not enough, its own steps too.
            return await self._compact(compaction.cut_point(session.messages, 0))
        advice = _SET_ASIDE if await self._set_aside(too_long) else ""
        if not (advice or too_long) and await self._try_without_failed_turns():
            return None
        raise RetinueError("too_large" if too_long else "model", f"{error}{advice}") from None

    async def add_reply(self, message: Message, tokens: int) -> None:
        self._answered = self._asked
        if suspect := self._suspect:
            self._suspect = None
            await self._db.run(self._convict, suspect)
            self._scope.emit(_REJECTED)
        self._draft.end()
        self._tokens = tokens
        if message.calls:  # it is synced with the audit of its first call
            await self._db.run_unsynced(self._store, message)
            await self._scope.settle()
        else:
            self._last_reply = message

    async def add_result(self, result: ToolResult, *images: Image) -> None:
        self._new_images |= bool(images)
        self._tokens += compaction.estimate_tokens(message := Message("user", (result, *images)))
        await self._db.run(self._store, message)

    def add_queued(self, db: Db) -> dict[int, Message]:
        """Store the last reply, and after it what the owner has said meanwhile."""
        self._store(db, self._last_reply)
        joined = queued.release(db, self._id)
        self._last_reply = None
        self._session.messages.update(joined)
        self._tokens += sum(map(compaction.estimate_tokens, joined.values()))
        self._new_images |= any(type(b) is Image for each in joined.values() for b in each.blocks)
        return joined

    def store_rest(self, db: Db) -> None:
        """Store the last reply, whole or not. It belongs in one transaction with the turn's end."""
        if self._draft.text.strip():
            self._last_reply = Message("assistant", (Text(self._draft.text),))
        self._store(db, self._last_reply)

    async def store_draft(self, text: str) -> None:
        def store(db: Db) -> None:
            info = self._model.info
            turns.note(db, self._turn, model=info.name, window_tokens=info.window)
            sessions.update(db, self._id, draft=text)

        await self._db.run_unsynced(store)

    def _bind_thinking(self, db: Db, built: Built) -> None:
        """Record the prefix under which the reasoning from here on is valid."""
        if built.prefix != (row := self._session.row).prefix:
            sessions.bind_thinking(db, row, built.prefix, built.thinking_from)
            self._session.row = replace(row, prefix=built.prefix, thinking_from=built.thinking_from)

    def _store(self, db: Db, message: Message | None) -> None:
        scope, tokens, info = self._scope, self._tokens, self._model.info
        turns.note(
            db,
            self._turn,
            model=info.name,
            window_tokens=info.window,
            context_tokens=tokens,
            usage=scope.tally.usage.dumps(),
            cost=scope.tally.cost.dumps(),
            changes=json.dumps([each.id for each in scope.changes]),
            acts=acts.dumps(scope.acts),
        )
        if answered := self._answered:
            self._answered = None
            self._bind_thinking(db, answered)
        if message:
            sessions.update(db, self._id, context_tokens=tokens, draft=None)
        if message and message.blocks:
            seq = sessions.append(db, self._id, message, from_task=scope.background)
            self._session.messages[seq] = message

    def _warn_if_blind(self) -> None:
        if self._new_images and not (info := self._model.info).images:
            self._new_images = False
            self._scope.emit(
                Notice(f"{info.name} cannot see images, so it was given only their names.")
            )

    def _drop_thinking(self, db: Db) -> bool:
        """For good, since the reasoning that follows will be bound to a history without it."""
        messages = self._session.messages
        bare = {seq: message.without_thinking() for seq, message in messages.items()}
        changed = {seq: message for seq, message in bare.items() if message != messages[seq]}
        for seq, message in changed.items():
            sessions.resend_as(db, self._id, seq, message.blocks)
        messages.update(changed)
        self._session.row = sessions.get(db, self._id)
        return bool(changed)

    async def _leave_out_images(self, until: int) -> None:
        await self._db.run_unsynced(sessions.update, self._id, images_from=until)
        self._session.row = replace(self._session.row, images_from=until)
        self._scope.emit(_IMAGES_LEFT)

    async def _try_without_failed_turns(self) -> bool:
        """Leave out the turn before, if it failed too. Only an answer proves it to blame."""
        session = self._session
        failed, session.previous = session.previous, None
        if not (failed and failed.status == "failed" and session.unanswered()):
            return False
        start = await self._db.run(turns.unfinished_since, self._id, failed.first)
        for seq in range(start, (failed.last or failed.first) + 1):
            session.messages.pop(seq, None)
        self._suspect = failed.id
        return True

    def _convict(self, db: Db, turn: str) -> None:
        turns.note(db, turn, stop_reason="refusal")
        turns.set_aside_refused(db, self._id)
        snapshots.drop(db, self._id)  # news of memory goes out of sight with it

    def _could_fit(self) -> bool:
        """False if a new message is so large that no summary would make room for it."""
        sizes = map(compaction.estimate_tokens, self._session.unanswered().values())
        return all(size <= self._model.info.window for size in sizes)

    async def _set_aside(self, too_long: bool) -> bool:
        """Stop sending what the API may have refused, or every later turn would fail too."""
        room = int(self._model.info.window * _STUB * compaction.CHARS_PER_TOKEN)
        changed = False
        for seq, message in self._session.unanswered().items():
            kept = _bare(message, room if too_long else None)
            if kept != list(message.blocks):
                await self._db.run(sessions.resend_as, self._id, seq, [*kept, _UNSENT])
                changed = True
        return changed

    async def _compact_early(self, room: int) -> None:
        if cut := compaction.cut_point(self._session.messages, int(room * _KEEP)):
            self._may_compact_early = False
            try:
                await self._compact(cut)
            except RetinueError as error:
                self._scope.emit(Notice(str(error)))

    async def _compact(self, cut: int | None) -> None:
        self._session = await summarize(self._scope, self._session, self._model, cut)
        self._tokens = 0
        self._scope.seen = dict(self._session.sources.whole)


def _bare(message: Message, room: int | None) -> list[Block]:
    """A message without its attachments, and with at most `room` characters of its words."""
    return [
        Text(block.text[:room]) if isinstance(block, Text) else block
        for block in message.blocks
        if isinstance(block, Text) or (isinstance(block, Context) and block.source != "attachment")
    ]
