"""One message from the owner, from the moment it arrives until it is answered."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from retinue.agents.base import secrets
from retinue.agents.core.draft import Draft
from retinue.agents.core.loop import Loop
from retinue.agents.core.messages import (
    Context,
    Image,
    Message,
    Notice,
    Started,
    StopReason,
    Text,
)
from retinue.agents.core.models import Model, ModelInfo, Tier, Usage
from retinue.agents.history import changes, sessions
from retinue.agents.history.changes import Change
from retinue.agents.history.database import Db
from retinue.agents.policy.permissions import Approver, Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.sandbox.grants import check_grant
from retinue.agents.tools import toolbox
from retinue.agents.tools.tool import Tool
from retinue.agents.turn import view
from retinue.agents.turn.attachments import Attachment
from retinue.agents.turn.session import StoredConversation
from retinue.ipc.wire import RetinueError, scrub


@dataclass(frozen=True)
class Ask:
    text: str
    session: str | None = None
    role: str | None = None
    tier: Tier | None = None
    attachments: Sequence[Attachment] = ()
    dir: str | None = None
    briefing: str | None = None  # from Retinue, for a message that the owner is not sending now
    _new_session: str = field(default_factory=sessions.new_id, init=False)

    @property
    def session_id(self) -> str:
        return self._new_session if self.session is None else self.session


@dataclass(frozen=True)
class Answer:
    session: str
    status: Literal["completed", "cancelled"]
    stop_reason: StopReason
    text: str
    usage: Usage
    tier: Tier
    model: str
    context_tokens: int
    window_tokens: int
    changes: list[Change]


class Exchange:
    """Cancel the task that awaits `run` to cancel the turn; `answer` still tells how far it got."""

    def __init__(
        self,
        scope: Scope,
        ask: Ask,
        approve: Approver | None,
        extra_tools: Sequence[Tool[Any]] = (),
    ) -> None:
        self.session = ask.session_id
        self._scope = scope
        self._ask = ask
        self._extra_tools = extra_tools
        self._tier = ask.tier or scope.settings.model.tier
        self._model = ModelInfo("", 0)
        self._conversation: StoredConversation | None = None
        self._stop: StopReason | None = None
        self._approve = approve

    @property
    def answer(self) -> Answer:
        conversation = self._conversation
        return Answer(
            session=self.session,
            status="completed" if self._stop else "cancelled",
            stop_reason=self._stop or "end",
            text="\n\n".join(conversation.replies) if conversation else "",
            usage=self._scope.usage,
            tier=self._tier,
            model=self._model.name,
            context_tokens=conversation.tokens if conversation else 0,
            window_tokens=self._model.window,
            changes=self._scope.changes,
        )

    async def run(self) -> Answer:
        scope, ask = self._scope, self._ask
        if not ask.text.strip() and not ask.attachments:
            raise RetinueError("invalid", "The message is empty. Say something, or attach a file.")
        with scope.profile.claim(self.session):
            opened = await scope.profile.db.run(self._begin)
            scope.session = self.session
            scope.seen = dict(opened.sources.whole)
            scope.emit(Started(self.session))
            for warning in (*scope.profile.settings.problems, *opened.sources.warnings):
                scope.emit(Notice(warning))
            try:
                async with scope.model(self._tier, resumable=True) as model:
                    self._stop = await self._converse(opened, model)
            except asyncio.CancelledError:
                await scope.profile.db.run(sessions.settle, self.session)
                raise
        return self.answer

    def _begin(self, db: Db) -> view.View:
        """Store the owner's message, in the same transaction as all that it depends on."""
        scope, ask, profile = self._scope, self._ask, self._scope.profile
        attached = [block for attachment in ask.attachments for block in attachment.blocks()]
        names = [scrub(attachment.name) for attachment in ask.attachments]
        if ask.session is None:
            sessions.create(db, self.session, "", scope.origin, scope.settings.identity.role)
        if is_first := ask.session is None or sessions.is_blank(db, self.session):
            title = sessions.title_from(secrets.mask(ask.text.strip() or names[0]))
            sessions.update(db, self.session, title=title)
            if ask.role:
                sessions.update(db, self.session, role=profile.targets.check_role(ask.role))
        else:
            sessions.settle(db, self.session)
        if ask.dir is not None:
            self._lend(db, Path(ask.dir))
        if names:
            sessions.mark(db, self.session, f"the attachment {names[0][:80]}")

        opened = view.load(db, profile, scope.settings, self.session)
        if ask.role and ask.role != (role := opened.session.role or "default"):
            raise RetinueError(
                "refused", f"This session keeps its role, {role}. Start a new one for {ask.role}."
            )
        if is_first and (waiting := changes.count_proposed(db)):
            noun = "change is" if waiting == 1 else "changes are"
            opened.sources.warnings.append(
                f"{waiting} proposed {noun} waiting in `retinue changes`."
            )
        if is_first and (advice := scope.runtime.advice(scope.settings)):
            opened.sources.warnings.append(advice)
        words = [Text(ask.text)] if ask.text.strip() else []
        notes = opened.sources.news(opened.snapshot.added)
        notes += [Context(f"<runtime>{ask.briefing}</runtime>")] if ask.briefing else []
        message = Message("user", (*notes, *attached, *words))
        opened.messages[sessions.append(db, self.session, message, names)] = message
        return opened

    def _lend(self, db: Db, folder: Path) -> None:
        if not folder.is_absolute():
            raise RetinueError(
                "invalid", f"Give the folder to lend as an absolute path, not {folder}."
            )
        profile = self._scope.profile
        real = str(check_grant(folder, profile.home.path, profile.folder))
        if real != sessions.get(db, self.session).dir:  # approvals were for the other folder
            sessions.update(db, self.session, dir=real, allowed="[]")

    async def _converse(self, opened: view.View, model: Model) -> StopReason:
        scope = self._scope
        self._model = info = model.info
        message = next(reversed(opened.messages.values()))
        if not info.images and any(isinstance(block, Image) for block in message.blocks):
            scope.emit(Notice(f"{info.name} cannot see images, so it was given only their names."))
        permissions, draft = Permissions(scope, opened.session, self._approve), Draft(scope.emit)
        tools = await toolbox.offer(
            scope, permissions, opened.sources.skills, info.small, self._extra_tools
        )
        self._conversation = conversation = StoredConversation(
            scope, opened, model, draft, tools.specs
        )
        saving = asyncio.create_task(conversation.save_drafts())
        try:
            return await Loop(model, conversation, tools, draft.hear, side_by_side).run(
                scope.settings.limits.steps
            )
        finally:
            saving.cancel()
            if draft.text.strip():
                await conversation.add_reply(
                    Message("assistant", (Text(draft.text),)), conversation.tokens
                )


async def side_by_side(jobs: Sequence[Callable[[], Awaitable[None]]]) -> None:
    """The first failure cancels the other jobs, and is raised as itself."""

    async def run(job: Callable[[], Awaitable[None]]) -> None:
        await job()

    try:
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(run(job))
    except ExceptionGroup as failures:
        first = failures.exceptions[0]
    else:
        return
    raise first
