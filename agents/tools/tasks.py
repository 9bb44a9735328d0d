"""`task`: reminders and scheduled prompts. Nothing that repeats is made unasked."""

from functools import partial

from retinue.agents.core.messages import Tool
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import edits
from retinue.agents.tasks import files
from retinue.agents.tools.memory import save
from retinue.agents.tools.schema import bind, field, spec

TASK = spec(
    "task",
    "Manage scheduled tasks. To add one, give at, every or cron, and remind or prompt.",
    ["action"],
    action=field(choices=("add", "list", "remove")),
    name=field(about="Letters, digits and -"),
    at=field(about="ISO 8601 time"),
    every=field(about="Such as 2h"),
    cron=field(),
    remind=field(about="Text to send your owner"),
    prompt=field(about="Work for you to do then"),
)


def tools(scope: Scope) -> list[Tool]:
    return [bind(TASK, partial(_manage, scope))]


async def _manage(scope: Scope, /, action: str, name: str = "", **fields: str) -> str:
    folder = scope.profile.folder
    if action == "list":
        tasks = files.load(folder).tasks.items()
        lines = [f"{name}: {task.model_dump_json(exclude_defaults=True)}" for name, task in tasks]
        return "\n".join(lines) or "There are no tasks."
    if action == "remove":
        edit = edits.overwrite(None)
        files.load(folder).check(name)
    else:
        given = {key: value for key, value in fields.items() if value}
        edit = files.creation(folder, name, given, scope.runtime.clock.now(), scope.settings.zone)
    # A task that could add its own successor would repeat just as well.
    ask = scope.background or bool(fields.get("cron") or fields.get("every"))
    return await save(scope, files.path_of(name), edit, always_propose=ask)
