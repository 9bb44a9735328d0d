"""`task`: reminders and scheduled prompts. Nothing that repeats is made unasked."""

from functools import partial
from typing import Any, Literal

from pydantic import Field

from retinue.agents.core.arguments import Arguments
from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import edits
from retinue.agents.tasks import files
from retinue.agents.tools.memory import outcome
from retinue.agents.tools.tool import Effects, Tool, typed
from retinue.ipc.wire import RetinueError


class Manage(Arguments):
    """Manage scheduled tasks. To add one, give at, every or cron, and remind or prompt."""

    tool = "task"
    action: Literal["add", "list", "remove"]
    name: str = Field("", description="Letters, digits and -")
    at: str = Field("", description="ISO 8601 time")
    every: str = Field("", description="Such as 2h")
    cron: str = ""
    remind: str = Field("", description="Text to send your owner")
    prompt: str = Field("", description="Work for you to do then")


def tools(scope: Scope, permissions: Permissions) -> list[Tool[Any]]:
    run = partial(_manage, scope, permissions)
    return [typed(Manage, run, lambda given: Effects(changes=given.action != "list"))]


async def _manage(scope: Scope, permissions: Permissions, given: Manage) -> str:
    folder, name = scope.profile.folder, given.name
    fields = given.model_dump(exclude={"action", "name"}, exclude_defaults=True)
    if fields and given.action != "add":
        raise RetinueError("invalid", f"Nothing was done: only add takes {', '.join(fields)}.")
    if given.action == "list":
        tasks = (listing := files.load(folder)).tasks
        lines = {name: task.model_dump_json(exclude_defaults=True) for name, task in tasks.items()}
        lines |= dict.fromkeys(listing.problems, "its file is invalid, so it does not run")
        shown = [listing.check(name)] if name else listing.names
        return "\n".join(f"{name}: {lines[name]}" for name in shown) or "There are no tasks."
    if given.action == "remove":
        edit = edits.overwrite(None)
        files.load(folder).check(name)
    else:
        edit = files.creation(folder, name, fields, scope.now, scope.settings.zone)
    # A task that could add its own successor would repeat just as well.
    ask = scope.background or bool(given.cron or given.every)
    path = files.path_of(name)
    return outcome(path, await permissions.write(path, edit, always_propose=ask))
