"""Recording how a run ended and telling the owner, in one transaction."""

from dataclasses import dataclass
from datetime import datetime

from retinue.agents.history.changes import Author
from retinue.agents.history.database import Db
from retinue.agents.profile.profile import Profile
from retinue.agents.tasks import files, timetable
from retinue.agents.tasks.definition import Task
from retinue.agents.tasks.inbox import Inbox
from retinue.agents.tasks.timetable import Outcome, Run

MAX_FAILURES = 3


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    text: str = ""
    news: str = ""  # for a notification


def record(
    db: Db, profile: Profile, task: Task | None, id: int, ending: Ending, now: datetime
) -> Run:
    earlier = timetable.previous_outcome(db, id)
    run = timetable.finish(db, id, ending.outcome, ending.text, now)
    inbox = Inbox(db, profile.folder, now)
    is_reminder = bool(task and (task.remind or (task.at and task.prompt)))
    if task and not task.at:  # what fell due during the run would have overlapped it
        timetable.pass_over(db, run.task, now)
    if ending.news:
        inbox.post("reminder" if is_reminder else "normal", run.task, ending.news, run.session)
    elif task and is_reminder and ending.outcome != "quiet":
        text = f"{task.remind or task.prompt}\n\nThe task did not finish. {ending.text}"
        inbox.post("reminder", run.task, text, run.session)
    elif ending.outcome in ("failed", "capped"):
        failures = timetable.count_failure(db, run.task, ending.outcome == "failed")
        if failures == 1 or ending.outcome == "capped" != earlier:
            inbox.post("normal", f"{run.task} failed", _explain(run), run.session)
        if failures >= MAX_FAILURES and run.task in files.load(profile.folder).tasks:
            author = Author("scheduler", comment=f"{failures} runs in a row failed")
            profile.files.write(db, files.path_of(run.task), files.switch(False), author)
    if ending.outcome in ("reported", "quiet"):
        timetable.count_failure(db, run.task, failed=False)
    return run


def _explain(run: Run) -> str:
    if run.outcome == "capped":
        return run.text
    return (
        f"{run.text}\n\nYou will not be told again. After {MAX_FAILURES} failures in a row the "
        f"task is disabled, until you run `retinue task enable {run.task}`."
    )
