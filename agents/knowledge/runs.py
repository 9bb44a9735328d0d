"""Sandboxed work for one scope: audited, one writer to a folder, and with undoable changes."""

import contextlib
import os
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from retinue.agents.history import audit, changes
from retinue.agents.history.changes import Author, Change
from retinue.agents.knowledge import registry
from retinue.agents.knowledge.workers import Answer, FileChange, Folder, Workers
from retinue.agents.sandbox.grants import recheck_grant
from retinue.agents.sandbox.supervisor import Finished
from retinue.agents.scope import Scope
from retinue.ipc.wire import Json


class Runs:
    """What one of these changes is undone together."""

    def __init__(self, scope: Scope) -> None:
        self.changes: list[Change] = []
        self._scope = scope
        self._profile = scope.profile
        self._id = os.urandom(6).hex()
        self._workers = Workers(scope.runtime.supervisor, scope.settings.limits)

    async def query(self, name: str, question: str, write: bool) -> Answer:
        scope = self._scope
        width = scope.settings.limits.parallel_queries
        async with scope.runtime.gate(("queries", self._profile.name), width):
            settings = self._profile.settings.load()  # access may have changed since the turn began
            folder = registry.folder(self._profile, settings, name, write)
            model = await scope.model(registry.entry(settings, name).tier)
            async with self._running(folder, question):
                return await self._workers.ask(folder, question, model, partial(self._keep, folder))

    async def script(self, name: str, operation: str) -> Finished:
        settings = self._scope.settings
        folder = registry.folder(
            self._profile, settings, name, registry.entry(settings, name).write
        )
        async with self._running(folder, f"scripts/{operation}") as entry:
            finished = await self._workers.script(folder, operation)
            entry.outcome = f"exit status {finished.status}"
        return finished

    async def shell(self, folder: Folder, command: str) -> str:
        async with self._running(folder, command):
            return await self._workers.shell(folder, command)

    async def file_tool(self, folder: Folder, name: str, input: Json, undoable: bool) -> str:
        journal = partial(self._keep, folder) if undoable else _discard
        async with self._running(folder, name):
            return await self._workers.file_tool(folder, name, input, journal)

    async def undo(self, change: Change) -> Change:
        profile, database = self._profile, self._profile.db
        path = recheck_grant(Path(change.folder or ""), profile.home.path, profile.folder)
        folder = Folder(path, str(path), write=True)
        async with self._running(folder, f"undo change {change.id}"):
            before, after = await database.run(changes.contents, change.id)
            await self._workers.restore(folder, FileChange(change.path, before, after))
            return await database.run(changes.set_status, change.id, "undone")

    @contextlib.asynccontextmanager
    async def _running(self, folder: Folder, detail: str) -> AsyncIterator[audit.Entry]:
        scope = self._scope
        async with (
            scope.runtime.writer_of(folder.path) if folder.write else contextlib.nullcontext(),
            audit.recording(self._profile.db, scope.session, "run", folder.label, detail) as entry,
        ):
            yield entry

    async def _keep(self, folder: Folder, made: FileChange) -> None:
        origin = f"the sub-agent of {folder.label}" if folder.knowledge_base else "agent"
        author = Author(origin, self._scope.session, run=self._id)
        change = await self._profile.db.run(
            changes.record, "applied", made.path, made.before, made.after, author, str(folder.path)
        )
        self.changes.append(change)
        self._scope.changes.append(change)


async def _discard(_: FileChange) -> None:
    """The workspace is the agent's own scratch space, and has no versions."""
