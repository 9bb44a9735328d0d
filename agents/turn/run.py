"""A turn: one message from the owner, from the moment it is accepted until it is answered."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from retinue.agents.base import disk
from retinue.agents.core.draft import Draft
from retinue.agents.core.loop import Jobs, Loop
from retinue.agents.core.messages import Event, Notice, Recalled, Started, StopReason, ToolCall
from retinue.agents.core.models import Model
from retinue.agents.history import recalled, snapshots, turns
from retinue.agents.history.database import Db
from retinue.agents.policy.permissions import Approver, Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.tools import toolbox
from retinue.agents.tools.tool import Tool
from retinue.agents.turn import accept, context, documents, resuming, takeback
from retinue.agents.turn.autosave import Autosave
from retinue.agents.turn.first_commit import FirstCommit
from retinue.agents.turn.message import Answer, NewMessage, answer_of
from retinue.agents.turn.request import OpenSession
from retinue.agents.turn.session import StoredConversation
from retinue.agents.turn.steering import Steering
from retinue.ipc.wire import RetinueError

BUG = "The turn hit a bug in Retinue. See the log."
_RESUMED = "A restart cut this turn off. It goes on from there."
_DECLINED = Notice(
    "That turn is no longer sent to the model. If the next is declined too, start anew."
)


class Turn:
    """Enter `accepted`, and await `run` inside it. Cancelling that task cancels the turn."""

    def __init__(
        self,
        scope: Scope,
        message: NewMessage,
        approve: Approver | None,
        tools: Sequence[Tool[Any]],
    ) -> None:
        self.id = scope.turn = message.turn
        self.session = scope.session = message.session_id
        self.answer: Answer | None = None  # once it has ended, in whatever way
        self.failure: RetinueError | None = None
        self.cancel_as: Literal["cancelled", "interrupted"] = "cancelled"
        self.event_numbers = itertools.count(1)
        self.last_event = 0
        self.begun_after = 0  # the last message that none of its events tells of
        self._commit = FirstCommit(scope.profile.db, scope.emit)
        scope.emit = self._commit.emit
        self._scope = scope
        self._message = message
        self._approve = approve
        self._tools = tools
        self._said: list[str] = []  # the owner's own words, if they began it
        self._unanswered: list[ToolCall] = []
        self.steering = Steering(scope)
        self._conversation: StoredConversation | None = None

    @contextlib.asynccontextmanager
    async def accepted(self) -> AsyncIterator[None]:
        """Store the message, and hold its session until the turn has ended.

        Only the event `Started` says that the message is on the disk.
        """
        self._message.check()
        with self._scope.profile.claims.hold(self.session):
            try:
                await (self._reopen() if self._message.is_resumed else self._accept())
                yield
            except asyncio.CancelledError:
                await self._end(self.cancel_as)
                raise
            except Exception as error:
                with contextlib.suppress(RetinueError):  # the next turn ties it up instead
                    await self._fail(explain(error))
                raise

    async def run(self) -> Answer:
        """Go on from what is stored, until the model is done."""
        scope, session = self._scope, self._open
        scope.seen = dict(session.sources.whole)
        tier = self._message.tier or scope.settings.model.tier
        async with scope.model(tier, for_turn=True) as model:
            stop = await self._converse(session, model)
        if stop == "refusal":
            scope.emit(_DECLINED)
        answer = await self._end("completed", stop_reason=stop)
        assert answer, "a session cannot be deleted while it is held"
        return answer

    async def _accept(self) -> None:
        def store(db: Db) -> None:
            self._open, after = accept.store(db, scope, message, near)
            self._open.sources.warnings += warnings
            self.event_numbers = itertools.count(after + 1)

        scope, warnings = self._scope, list[str]()
        message = await documents.read_all(scope, self._message, warnings)
        if message.retry:
            message = await scope.profile.db.run(takeback.again, message, warnings)
        near = await context.meaning_of(scope, message)
        await self._commit.begin(store, self._opening)
        self._said = [message.text] * message.is_from_owner

    async def _reopen(self) -> None:
        def reopen(db: Db) -> None:
            found = resuming.reopen(db, self._scope)
            self._open, self._said, self._unanswered = found.session, found.said, found.unanswered
            self._open.sources.warnings.append(_RESUMED)
            self.event_numbers = itertools.count(found.after + 1)

        await self._commit.begin(reopen, self._opening)
        await self._commit.synced()  # it may begin with a tool

    def _opening(self) -> Iterator[Event]:
        profile, session = self._scope.profile, self._open
        self.begun_after = max(session.messages, default=0)
        yield Started(self.session)
        if passages := recalled.passages_in(session.latest.blocks):
            yield Recalled(passages)
        news = [] if self._scope.background else profile.news()
        yield from map(Notice, (*news, *profile.settings.problems, *session.sources.warnings))

    async def _converse(self, session: OpenSession, model: Model) -> StopReason:
        scope, info, draft = self._scope, model.info, Draft(self._scope.emit)
        permissions = Permissions(scope, session.row, self._approve, self._said)
        skills = session.sources.skills
        tools = await toolbox.offer(scope, permissions, skills, info.small, self._tools)
        self._conversation = StoredConversation(
            scope, session, model, draft, tools.specs, self._commit.synced
        )
        steer = partial(self.steering.join, permissions, self._conversation.add_queued)
        with contextlib.closing(Autosave(draft, self._conversation.store_draft)) as saving:
            loop = Loop(model, self._conversation, tools, saving.hear, side_by_side, steer)
            return await loop.run(scope.settings.limits.steps, self._unanswered)

    async def _fail(self, failure: RetinueError) -> None:
        self.failure = failure
        end = partial(self._end, "failed", error_kind=failure.kind, error=str(failure))
        try:
            await end()
        except asyncio.CancelledError:  # too late for the turn, but not for the task that runs it
            with contextlib.suppress(RetinueError):
                await end()
            raise

    async def _end(self, status: turns.Status, **columns: object) -> Answer | None:
        """Store how it ended. There is no answer if it was never accepted."""

        def end(db: Db) -> Answer | None:
            if status == "completed":
                self._scope.tally.check()
            self.last_event = self.last_event or next(self.event_numbers)
            if (stored := turns.get(db, self.id)) and stored.is_open:
                if self._conversation:
                    self._conversation.store_rest(db)
                if status != "completed":
                    turns.tie_up(db, stored)
                turns.move(db, self.id, status, last_event=self.last_event, **columns)
                if columns.get("stop_reason") == "refusal":
                    turns.set_aside_refused(db, self.session)
                    snapshots.drop(db, self.session)  # news of memory goes out of sight too
                stored = turns.get(db, self.id)
            return answer_of(db, self._scope.profile, stored) if stored else None

        with contextlib.suppress(Exception):  # then no turn is stored, as `end` will find
            await self._commit.synced()
        await self.steering.close()
        self.answer = await self._scope.profile.db.run(end)
        await self._scope.settle()
        return self.answer


def explain(error: Exception) -> RetinueError:
    """What the owner is told of a turn that failed."""
    if isinstance(error, OSError):
        return disk.failure(error.filename or "a file", error)
    return error if isinstance(error, RetinueError) else RetinueError("internal", BUG)


async def side_by_side(jobs: Jobs) -> None:
    """Run jobs at once. The first failure cancels the others, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(job())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
