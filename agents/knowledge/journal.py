"""What file tools change in a granted folder, as rows of the agent's record of changes."""

import os
from dataclasses import replace

from retinue.agents.history import changes
from retinue.agents.history.changes import Author, Change
from retinue.agents.history.database import Db
from retinue.agents.knowledge import registry
from retinue.agents.knowledge.workers import FileChange, Folder
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.profile import Profile


class RunJournal:
    """One run's changes, which are undone together."""

    def __init__(self, scope: Scope, folder: Folder, kept: list[Change]) -> None:
        self._scope = scope
        self._folder = registry.stored(scope.profile, folder.path)
        origin = f"the sub-agent of {folder.label}" if folder.knowledge_base else "agent"
        self._author = Author(origin, scope.session, run=os.urandom(6).hex())
        self._kept = kept

    async def keep(self, change: FileChange) -> None:
        profile = self._scope.profile
        contents = change.path, change.before, change.after

        def record(db: Db) -> None:
            row = changes.record(
                db, "applied", *contents, self._author, self._folder, change.new_folder
            )
            self._kept.append(row := located(profile, row))
            self._scope.changes.append(row)

        await profile.db.run(record)

    async def retract(self) -> None:
        if self._kept:
            self._scope.changes.remove(row := self._kept.pop())
            await self._scope.profile.db.run(changes.retract, row.id)


class NoJournal:
    """The workspace is the agent's own scratch space, and has no versions."""

    async def keep(self, change: FileChange) -> None:
        pass

    async def retract(self) -> None:
        pass


def located(profile: Profile, change: Change) -> Change:
    """With its folder as an absolute path."""
    return replace(change, folder=change.folder and str(profile.folder.resolve() / change.folder))


def file_change(db: Db, change: Change) -> FileChange:
    new_folder = changes.new_folder(db, change.id)
    return FileChange(change.path, *changes.contents(db, change.id), new_folder)
