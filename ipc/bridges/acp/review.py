"""Proposed changes in an editor: shown after the answer, and decided by a command.

Never by a permission request. An editor that is set to allow everything grants those unseen, and
the protocol does not tell its answer from the owner's.
"""

import os
import re

from acp import schema

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.acp import updates
from retinue.ipc.bridges.acp.editor import Editor
from retinue.ipc.bridges.acp.prompt import new_step
from retinue.ipc.wire import Json, RetinueError

_USAGE = "[approve ID | reject ID]"
_VERDICT = re.compile(r"(approve|reject) ([0-9]{1,18})")

COMMAND = updates.command("changes", _USAGE, "Show the proposed changes, or decide on one.")


def is_command(text: str) -> bool:
    """A sentence that only begins with the word is a message."""
    match text.lower().split():
        case ["/changes"] | ["/changes", _] | ["/changes", "approve" | "reject", *_]:
            return True
    return False


async def command(text: str, agent: str, editor: Editor, daemon: AsyncClient) -> None:
    if not (words := " ".join(text.lower().split()[1:])):
        waiting = (await daemon.call("changes/list", agent=agent, status="proposed"))["changes"]
        await present(waiting, agent, editor, daemon)
        if not waiting:
            editor.say("No change is waiting.")
    elif verdict := _VERDICT.fullmatch(words):
        verb, id = verdict[1], int(verdict[2])
        await daemon.call(f"changes/{verb}", agent=agent, id=id)
        editor.say(f"Change {id} is {'applied' if verb == 'approve' else 'rejected'}.")
    else:
        raise RetinueError("invalid", f"Send `/changes {_USAGE}`.")


async def present(changes: list[Json], agent: str, editor: Editor, daemon: AsyncClient) -> None:
    """Each diff is a step, which the model's own text cannot pass for."""
    for id in _proposed(changes):
        try:
            editor.show(_step(await daemon.call("changes/show", agent=agent, id=id)))
        except RetinueError as error:
            editor.warn(str(error))
    point_to(changes, editor)


def point_to(changes: list[Json], editor: Editor) -> None:
    if ids := _proposed(changes):
        id = ids[0] if len(ids) == 1 else "ID"
        editor.say(
            f"\n\nProposed, and waiting for you: change {', '.join(map(str, ids))}. "
            f"Send `/changes approve {id}` or `/changes reject {id}`."
        )


def _proposed(changes: list[Json]) -> list[int]:
    return sorted(change["id"] for change in changes if change["status"] == "proposed")


def _step(change: Json) -> schema.ToolCallStart:
    step = new_step(
        f"Proposed change {change['id']} to {os.path.join(change['folder'] or '', change['path'])}",
        "other",
        updates.verbatim(f"Origin: {change['origin']}"),
        updates.verbatim(change["diff"], "diff"),
    )
    step.status = "completed"
    return step
