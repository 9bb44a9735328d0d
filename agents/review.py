"""The owner's review of changes: reading, approving, rejecting and undoing them."""

from retinue.agents.history import changes
from retinue.agents.history.changes import Change
from retinue.agents.history.database import Db
from retinue.agents.knowledge.runs import Runs
from retinue.agents.profile import disk, files, merge
from retinue.agents.profile.profile import Profile
from retinue.agents.scope import Scope
from retinue.ipc.wire import RetinueError


def diff(db: Db, change: Change) -> str:
    try:
        before, after = (disk.document(data, "").text for data in changes.contents(db, change.id))
    except RetinueError:
        return f"{change.path} is not text.\n"
    return merge.diff(before, after, change.path)


async def approve(profile: Profile, id: int) -> Change:
    if (await profile.db.run(changes.get, id)).folder:
        raise RetinueError("refused", f"Change {id} was made by a file tool, and cannot be redone.")
    change = await profile.db.run(profile.files.approve, id)
    if change.status == "conflicted":
        raise files.conflict(change)
    return change


async def approve_all(profile: Profile) -> list[Change]:
    waiting = await profile.db.run(changes.newest, "proposed")
    settled = [await profile.db.run(profile.files.approve, change.id) for change in waiting[::-1]]
    return settled[::-1]


def reject(db: Db, id: int) -> Change:
    changes.expect(db, id, "reject", "proposed", "conflicted")
    return changes.set_status(db, id, "rejected")


async def undo(scope: Scope, id: int | None) -> list[Change]:
    profile = scope.profile
    await profile.db.run(profile.files.notice)
    if id is None:
        wanted = await profile.db.run(changes.last_applied)
    else:
        wanted = [await profile.db.run(changes.expect, id, "undo", "applied")]
    return [
        await Runs(scope).undo(change)
        if change.folder
        else await profile.db.run(profile.files.undo, change.id)
        for change in wanted
    ]
