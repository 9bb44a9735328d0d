"""Withdrawing the proposals that learning has made needless."""

import contextlib
from collections.abc import Callable

from retinue.agents.base import disk
from retinue.agents.history import changes
from retinue.agents.history.database import Db
from retinue.agents.learning.lines import keys_in
from retinue.agents.profile.files import Files
from retinue.ipc.wire import RetinueError


def withdraw_fulfilled(db: Db, files: Files, may_write: Callable[[str], bool]) -> None:
    """Reject those that would now change nothing but a date or a bullet."""
    chains: dict[tuple[str, str | int], list[int]] = {}  # each may build on those before it
    for change in changes.newest(db, "proposed")[::-1] + changes.newest(db, "conflicted"):
        if not change.folder and may_write(change.path):
            session = change.session if change.status == "proposed" else None
            chains.setdefault((change.path, session or change.id), []).append(change.id)
    for (path, _), ids in chains.items():
        with contextlib.suppress(RetinueError):  # a file that cannot be read
            for id in _fulfilled(db, ids, keys_in(files.read(db, path) or "")):
                files.reject(db, id, by_owner=False)


def _fulfilled(db: Db, ids: list[int], now: set[str]) -> list[int]:
    """The proposals whose lines stand in a file, or were corrected to such lines; newest first."""
    removed: dict[int, set[str]] = {}
    waiting: set[str] = set()
    for id in reversed(ids):
        before, after = (keys_in(disk.document(each, "").text) for each in changes.contents(db, id))
        stands = after - before <= now.union(*removed.values()) and now.isdisjoint(before - after)
        if stands and before != after:
            removed[id] = before - after
        else:
            waiting |= after - before
    return [id for id, lines in removed.items() if waiting.isdisjoint(lines)]
