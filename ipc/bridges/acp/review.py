"""What a turn proposed, put before the owner one change at a time."""

import os

from acp import schema

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.acp import updates
from retinue.ipc.bridges.acp.editor import Editor
from retinue.ipc.bridges.acp.turn import Turn, new_step
from retinue.ipc.wire import Json, RetinueError

# An editor that denies by rule picks `reject_once`, which must not throw the change away.
_VERDICTS = (
    schema.PermissionOption(option_id="approve", name="Accept", kind="allow_once"),
    schema.PermissionOption(option_id="later", name="Decide later", kind="reject_once"),
    schema.PermissionOption(option_id="reject", name="Reject", kind="reject_always"),
)


async def conclude(answer: Json, turn: Turn, editor: Editor, daemon: AsyncClient) -> None:
    agent, waiting = answer["agent"], []
    for change in sorted(answer["changes"], key=lambda change: change["id"]):
        if change["status"] != "proposed":
            continue
        try:
            if answer["status"] == "cancelled" or not await _decide(change, agent, turn, daemon):
                waiting.append(str(change["id"]))
        except RetinueError as error:
            editor.warn(str(error))
    if waiting:
        editor.say(
            f"\n\nProposed and still waiting: change {', '.join(waiting)}. "
            f"Review with `retinue changes -a {agent}`."
        )


async def _decide(change: Json, agent: str, turn: Turn, daemon: AsyncClient) -> bool:
    id, file = change["id"], os.path.join(change["folder"] or "", change["path"])
    diff = (await daemon.call("changes/show", agent=agent, id=id))["diff"]
    step = new_step(
        f"Proposed change {id} to {file}",
        "other",  # Not `edit`: a rule that lets an agent edit the project was not meant for this.
        updates.verbatim(f"Origin: {change['origin']}"),
        updates.verbatim(diff, "diff"),
    )
    applied = False
    try:
        if (verdict := await turn.ask(step, _VERDICTS)) not in ("approve", "reject"):
            return False
        await daemon.call(f"changes/{verdict}", agent=agent, id=id)
        applied = verdict == "approve"
        return True
    finally:
        turn.settle(step, done=applied)
