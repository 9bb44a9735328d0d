"""What a task does when it runs."""

from dataclasses import dataclass

from retinue.agents.history import sessions
from retinue.agents.knowledge.folders import Folders
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.profile import Profile
from retinue.agents.tasks import pulse
from retinue.agents.tasks.definition import Task
from retinue.agents.tasks.outcomes import Ending
from retinue.agents.turn.message import NewMessage
from retinue.daemon.turns.running import Turns
from retinue.ipc.wire import RetinueError

SILENCE = "NOTHING_TO_REPORT"

_BRIEFING = (
    "This is the scheduled task {name}; your owner is not here. What you write is sent to them as "
    f"a notification. If there is nothing that they need to hear, reply {SILENCE}."
)


@dataclass(frozen=True)
class Job:
    name: str
    task: Task
    session: str


async def perform(job: Job, profile: Profile, runtime: Runtime, turns: Turns) -> Ending:
    task = job.task
    if task.prompt:
        return await _prompt(job, profile, turns)
    if task.remind:
        await profile.db.run(sessions.report, job.session, f"Reminder: {job.name}", task.remind)
        return Ending("reported", task.remind, task.remind)
    origin = "reflect" if task.reflect else "pulse" if task.pulse else "task"
    scope = Scope(profile, runtime, profile.settings.load(), lambda _: None, origin)
    scope.session = job.session
    return await (_script(scope, task) if task.kb else _pulse(scope, task.reflect))


async def _prompt(job: Job, profile: Profile, turns: Turns) -> Ending:
    briefing = _BRIEFING.format(name=job.name)
    message = NewMessage(job.task.prompt or "", job.session, origin="task", briefing=briefing)
    running = turns.start(profile.name, message, None)
    try:
        answer = await running.answer()
    finally:
        await running.stop("interrupted")
    if answer.status == "cancelled":
        return Ending("interrupted", "Its turn was cancelled.")
    if answer.stop_reason in ("max_steps", "refusal"):
        raise RetinueError("model", f"The model stopped unfinished ({answer.stop_reason}).")
    silent = answer.text.rstrip(" \n.*`").endswith(SILENCE)
    news = [] if silent else [answer.text.strip()]
    if any(change.status == "proposed" for change in answer.changes):
        news.append("It proposed changes, which wait in `retinue changes`.")
    text = "\n\n".join(filter(None, news))
    return Ending("reported", text, text) if text else Ending("quiet")


async def _script(scope: Scope, task: Task) -> Ending:
    """Run a script. As with cron, one that prints nothing has nothing to report."""
    finished = await Folders(scope).script(task.kb or "", task.operation or "")
    output = finished.output.decode(errors="replace").strip()
    what = f"{task.operation} in the knowledge base {task.kb}"
    await scope.profile.db.run(
        sessions.report,
        scope.session or "",
        f"Run {what}",
        output or "(no output)",
        f"the output of {what}",
    )
    if finished.status:
        raise RetinueError(
            "failed", f"{what} exited with status {finished.status}.\n{output[-2000:]}"
        )
    return Ending("reported", output[:2000], output) if output else Ending("quiet")


async def _pulse(scope: Scope, reflect: bool) -> Ending:
    taken = await pulse.take(scope, reflect, scheduled=True)
    if failure := taken.failure:
        raise failure
    eventful = taken.notified or any(survey.error for survey in taken.surveys)
    return Ending("reported" if eventful else "quiet", taken.text)
