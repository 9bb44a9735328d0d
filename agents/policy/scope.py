"""One piece of work for one agent: what its tools may use, and the rules that bind them.

The rules sit here, below every tool and every backend, so that no wording can get around them.
"""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from retinue.agents.backends import resume
from retinue.agents.core.messages import Backend, Emit, Lease, Model, ModelInfo, Tier, Usage
from retinue.agents.history import audit, sessions, snapshots, usage
from retinue.agents.history.changes import Author, Change
from retinue.agents.history.database import Db
from retinue.agents.policy import spending
from retinue.agents.policy.runtime import Runtime
from retinue.agents.profile import targets
from retinue.agents.profile.files import Edit, Written
from retinue.agents.profile.profile import Profile
from retinue.agents.settings.schema import CapSettings, Settings
from retinue.ipc.wire import Json, RetinueError

Decision = Literal["once", "session", "deny"]

_NO_CAPS = CapSettings()


@dataclass(frozen=True)
class ApprovalRequest:
    tool: str
    input: Json
    summary: str


Approver = Callable[[ApprovalRequest], Awaitable[Decision]]


def require_confirmation(tier: Tier | None, confirmed: bool) -> None:
    if tier == "expensive" and not confirmed:
        raise RetinueError(
            "confirm", "The expensive tier costs several times more, so it needs confirming."
        )


@dataclass
class Scope:
    profile: Profile
    runtime: Runtime
    settings: Settings
    emit: Emit
    origin: str
    approve: Approver | None = None
    throwaway: bool = False  # the profile is temporary, so nothing can be remembered

    session: str | None = None
    marked: str | None = None
    lent: str | None = None
    allowed: list[str] = field(default_factory=list)

    seen: dict[str, str] = field(default_factory=dict)  # files that the model has seen whole
    changes: list[Change] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    _backend: Backend | None = None

    def join(self, session: sessions.Session) -> None:
        self.session, self.marked, self.lent = session.id, session.marked, session.dir
        self.allowed = json.loads(session.allowed)

    @property
    def background(self) -> bool:
        return self.origin in ("task", "pulse", "reflect")

    @property
    def backend(self) -> Backend:
        self._backend = self._backend or self.runtime.backend(self.settings, self.emit)
        return self._backend

    def model(
        self, tier: Tier, resumable: bool = False
    ) -> contextlib.AbstractAsyncContextManager[Model]:
        """`resumable` is for the session's own turns, which a backend may keep state for."""
        tier = "medium" if self.background and tier == "expensive" else tier
        state = resume.folder_of(self.profile.folder, self.session) if resumable else None
        return self.backend.open(Lease(tier, self.emit, _Meter(self, tier), state))

    async def mark(self, source: str) -> None:
        """The session is taking in outside text. Call this before the model can see it."""
        if self.session and not self.marked:
            self.marked = source
            await self.profile.db.run(sessions.mark, self.session, source)

    async def write(
        self, path: str, edit: Edit, comment: str | None = None, always_propose: bool = False
    ) -> Written:
        """Change one of the agent's own files for the model, or else propose the change."""
        direct = not (self.marked or always_propose) and targets.agent_may_write(path)
        origin = f"agent, after taking in {self.marked}" if self.marked else "agent"
        author = Author(origin, self.session, comment)

        def write(db: Db) -> Written:
            if not direct:
                return self.profile.files.propose(db, path, edit, author)
            written = self.profile.files.write(db, path, edit, author)
            if self.session:
                snapshots.learn(db, self.session, path, written.before, written.after)
            return written

        written = await self.profile.db.run(write)
        if direct and self.seen.get(path, "") == written.before:
            self.seen[path] = written.after
        if written.change:
            self.changes.append(written.change)
        return written

    async def permit(self, key: str, request: ApprovalRequest) -> None:
        """Ask the owner, unless they have allowed `key` for the session. No answer means no."""
        async with self.runtime.gate(("approval", self.profile.name, self.session), 1):
            if key in self.allowed:
                return
            database = self.profile.db
            async with audit.recording(
                database, self.session, "approval", request.tool, request.summary
            ) as entry:
                entry.outcome = decision = await self._ask(request)
            if decision == "session" and self.session:
                self.allowed.append(key)
                await database.run(sessions.update, self.session, allowed=json.dumps(self.allowed))
        if decision == "deny":
            raise RetinueError(
                "refused", "This needs the owner's approval, which was not given. Do not retry."
            )

    async def _ask(self, request: ApprovalRequest) -> Decision:
        if self.approve:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.settings.limits.approval_seconds):
                    decision = await self.approve(request)
                    return decision if decision in ("once", "session") else "deny"
        return "deny"


@dataclass(frozen=True)
class _Meter:
    """Every model call is checked against the caps, and counted."""

    scope: Scope
    tier: Tier

    async def check(self, model: ModelInfo) -> None:
        profile, clock = self.scope.profile, self.scope.runtime.clock
        settings = profile.settings.load()  # a new cap also stops what is running
        if settings.caps != _NO_CAPS:
            await profile.db.run(spending.check_caps, settings, model, clock.now())

    async def record(self, model: ModelInfo, used: Usage, cost: float | None) -> None:
        scope, now = self.scope, self.scope.runtime.clock.now()
        scope.usage += used
        await scope.profile.db.run_unsynced(
            usage.record, now, scope.session, scope.origin, self.tier, model.name, cost, used
        )
