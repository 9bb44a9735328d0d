"""File and shell tools, in the agent's workspace or in the folder lent to the session."""

import contextlib
import os
from functools import partial
from pathlib import Path
from typing import Any

from retinue.agents.base import disk, merge
from retinue.agents.core.arguments import Arguments
from retinue.agents.core.messages import Pictured
from retinue.agents.knowledge.file_tools import (
    EVERY,
    READING,
    FileEdit,
    FileSearch,
    FileWrite,
    Shell,
)
from retinue.agents.knowledge.folders import Folders
from retinue.agents.knowledge.workers import Folder
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.profile import Profile
from retinue.agents.sandbox.grants import check_grant, recheck_grant
from retinue.agents.skills import reach
from retinue.agents.tools.elsewhere import elsewhere
from retinue.agents.tools.tool import Consent, Effects, Tool, typed
from retinue.ipc.wire import RetinueError


def tools(scope: Scope, lent: str | None) -> list[Tool[Any]]:
    run, effects = partial(_run, scope, lent), partial(_effects, lent)
    return [typed(kind, run, effects, kind in READING) for kind in EVERY]


def _effects(lent: str | None, given: Arguments) -> Effects:
    if isinstance(given, Shell):
        consent = Consent("shell", f"Run in {lent}: {given.command}")
    else:
        consent = Consent(
            "write", f"Change {dict(given)['path']} in {lent}", diff=partial(_diff, lent, given)
        )
    return Effects(
        reads=None if isinstance(given, FileWrite) else f"the output of {given.tool}",
        changes=(changes := not isinstance(given, READING)),
        consent=consent if lent and changes else None,
    )


def _diff(lent: str | None, given: Arguments) -> str:
    """What an edit would change. It is for the owner alone; empty if that cannot be told."""
    if not (lent and isinstance(given, FileWrite | FileEdit)):
        return ""
    with contextlib.suppress(RetinueError, OSError, ValueError):
        if (file := Path(os.path.realpath(Path(lent, given.path)))).is_relative_to(lent):
            before = disk.document(disk.read(file), given.path).text
            if isinstance(given, FileWrite):
                return merge.diff(before, given.content, given.path)
            if given.old and before.count(given.old) == 1:
                return merge.diff(before, before.replace(given.old, given.new), given.path)
    return ""


def granted(profile: Profile, lent: str | None) -> Path:
    """The lent folder or else the workspace, checked afresh."""
    if lent:
        return recheck_grant(Path(lent), profile.home.path, profile.folder)
    disk.make_folder(workspace := profile.folder / "workspace")
    return check_grant(workspace, profile.home.path, profile.folder)


async def _run(scope: Scope, lent: str | None, given: Arguments) -> str | Pictured:
    profile = scope.profile
    path = granted(profile, lent)
    label = lent or f"the workspace of {profile.name}"
    folder = Folder(path, label, not isinstance(given, READING), skills=reach.readable(profile))
    if isinstance(given, Shell):
        return await Folders(scope).shell(folder, given.command)
    try:
        result = await Folders(scope).file_tool(folder, given, undoable=bool(lent))
    except RetinueError as error:
        if error.kind == "not_found" and (own := _own_file(profile, dict(given)["path"])):
            advice = f"{own} is not in this folder. It is one of your own: use memory_read."
            raise RetinueError("not_found", advice) from None
        raise
    if isinstance(given, FileSearch) and not lent and (hint := elsewhere(scope)):
        return f"{result}\n\n[That was your own workspace.{hint}]"
    return result


def _own_file(profile: Profile, path: str) -> str | None:
    """The note or identity file that a path may mean, since recall and search cite them so."""
    named = (own for own in profile.targets.all() if f"/{own}".endswith(f"/{path}"))
    return next(filter(profile.targets.stamp, named), None)
