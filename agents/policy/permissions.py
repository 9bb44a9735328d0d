"""What a session may do: write unasked until it takes in outside text, and what its owner allows.

The rules sit here, below every tool and every backend, so that no wording can get around them.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from retinue.agents.core.messages import Notice
from retinue.agents.history import audit, sessions, snapshots
from retinue.agents.history.changes import Author
from retinue.agents.history.database import Db
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import targets
from retinue.agents.profile.files import Edit, Written
from retinue.ipc.wire import Json, RetinueError

Decision = Literal["once", "session", "deny"]


@dataclass(frozen=True)
class ApprovalRequest:
    tool: str
    input: Json
    summary: str
    call: str  # the id of the tool call that waits for it
    id: str = field(default_factory=lambda: os.urandom(6).hex())


Approver = Callable[[ApprovalRequest], Awaitable[Decision]]


class Permissions:
    def __init__(
        self, scope: Scope, session: sessions.Session, approve: Approver | None = None
    ) -> None:
        self.marked = session.marked
        self.lent = session.dir
        self._allowed: list[str] = json.loads(session.allowed)
        self._session = session.id
        self._scope = scope
        self._db = scope.profile.db
        self._approve = approve
        self._asking = asyncio.Lock()

    async def mark(self, source: str) -> None:
        """Note that the session takes in outside text. If this raises, withhold the text."""
        if not self.marked:
            await self._db.run(sessions.mark, self._session, source)
            self.marked = self.marked or source

    async def write(
        self, path: str, edit: Edit, comment: str | None = None, always_propose: bool = False
    ) -> Written:
        """Change one of the agent's own files for the model, or else propose the change."""
        scope, files = self._scope, self._scope.profile.files
        direct = not (self.marked or always_propose) and targets.agent_may_write(path)
        origin = f"agent, after taking in {self.marked}" if self.marked else "agent"
        author = Author(origin, self._session, comment)

        def write(db: Db) -> Written:
            written = (files.write if direct else files.propose)(db, path, edit, author)
            if direct:
                snapshots.learn(db, self._session, path, written.before, written.after)
            if direct and scope.seen.get(path, "") == written.before:
                scope.seen[path] = written.after
            if written.change and written.change not in scope.changes:
                scope.changes.append(written.change)  # here, since the caller may be cancelled
            return written

        return await self._db.run(write)

    async def require(self, key: str, request: ApprovalRequest) -> None:
        """Ask the owner, unless they have allowed `key` for the session. No answer means no."""
        async with self._asking:
            if key in self._allowed:
                return
            async with audit.recording(
                self._db, self._session, "approval", request.tool, request.summary
            ) as entry:
                entry.outcome = decision = await self._ask(request)
            if decision == "session":
                self._allowed.append(key)
                await self._db.run(
                    sessions.update, self._session, allowed=json.dumps(self._allowed)
                )
        if decision not in ("once", "session"):
            raise RetinueError(
                "refused", "This needs the owner's approval, which was not given. Do not retry."
            )

    async def _ask(self, request: ApprovalRequest) -> Decision | Literal["unanswered"]:
        seconds = self._scope.settings.limits.approval_seconds
        try:
            async with asyncio.timeout(seconds):
                decision = await self._approve(request) if self._approve else "deny"
        except TimeoutError:
            waited = f"within {seconds:g} s (limits.approval_seconds)"
            self._scope.emit(Notice(f"{request.tool} did not run: nobody approved it {waited}."))
            return "unanswered"
        return decision if decision in ("once", "session") else "deny"
