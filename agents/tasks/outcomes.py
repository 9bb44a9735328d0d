"""Recording how a run ended and telling the owner, in one transaction."""

from dataclasses import dataclass
from datetime import datetime

from retinue.agents.history.changes import Author
from retinue.agents.history.database import Db
from retinue.agents.profile.profile import Profile
from retinue.agents.tasks import files, timetable
from retinue.agents.tasks.definition import Task
from retinue.agents.tasks.inbox import Inbox
from retinue.agents.tasks.timetable import Outcome, TaskRun

MAX_FAILURES = 3


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    text: str = ""
    news: str = ""  # for a notification


def record(
    db: Db, profile: Profile, task: Task | None, id: int, ending: Ending, now: datetime
) -> TaskRun:
    run = timetable.finish(db, id, ending.outcome, ending.text, now)
    inbox = Inbox(db, profile.folder, now)
    reminder = task if task and task.is_reminder else None
    if run.outcome in ("reported", "quiet"):
        timetable.count_failure(db, run.task, failed=False)
        if ending.news:
            inbox.post("reminder" if reminder else "normal", run.task, ending.news, run.session)
    elif reminder:
        text = f"{reminder.remind or reminder.prompt}\n\nThe task did not finish. {run.text}"
        inbox.post("reminder", run.task, text, run.session)
    elif run.outcome == "capped" and timetable.previous_outcome(db, id) != "capped":
        inbox.post("normal", f"{run.task} failed", run.text, run.session)
    elif run.outcome == "failed":
        _count_failure(inbox, profile, run)
    return run


def _count_failure(inbox: Inbox, profile: Profile, run: TaskRun) -> None:
    failures = timetable.count_failure(inbox.db, run.task, failed=True)
    if failures == 1:
        text = (
            f"{run.text}\n\nYou will not be told again. After {MAX_FAILURES} failures in a row "
            f"the task is disabled, until you run `retinue task enable {run.task}`."
        )
        inbox.post("normal", f"{run.task} failed", text, run.session)
    if failures >= MAX_FAILURES and run.task in files.load(profile.folder).tasks:
        author = Author("scheduler", comment=f"{failures} runs in a row failed")
        profile.files.write(inbox.db, files.path_of(run.task), files.switch(False), author)
