"""Which due times each task has had its turn for, and what came of its runs.

A run is recorded in the transaction that claims its due time, so no restart can repeat it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from retinue.agents.history.database import Db
from retinue.agents.tasks.definition import Task

Outcome = Literal["running", "reported", "quiet", "failed", "capped", "interrupted", "skipped"]

ON_TIME = timedelta(minutes=1)
_NEVER = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Slot:
    start: datetime  # when this schedule was first seen
    handled: datetime  # due times up to here have had their turn


@dataclass(frozen=True)
class TaskRun:
    id: int
    task: str
    started: str
    ended: str | None
    outcome: Outcome
    text: str
    session: str | None


def slot(db: Db, name: str, task: Task, now: datetime) -> Slot:
    """A task's slot. A new or re-enabled schedule starts now; a single time is always owed."""
    repeats = f"{task.cron or task.every} {task.timezone} {task.enabled}"
    schedule = f"at {task.at}" if task.at else repeats
    query = "SELECT start, handled FROM timetable WHERE task = ? AND schedule = ?"
    if row := db.execute(query, (name, schedule)).fetchone():
        return Slot(*map(datetime.fromisoformat, row))
    fresh = Slot(now, _NEVER if task.at else now)
    row = (name, schedule, fresh.start.isoformat(), fresh.handled.isoformat())
    db.execute("REPLACE INTO timetable VALUES (?, ?, ?, ?, 0)", row)
    return fresh


def next_due(db: Db, name: str, task: Task, now: datetime, zone: ZoneInfo) -> datetime | None:
    """When a task is next due. That is in the past if the daemon was not there for it."""
    known = slot(db, name, task, now)
    return next(task.times(known.handled, zone, known.start), None) if task.enabled else None


def claim(db: Db, name: str, task: Task, now: datetime, zone: ZoneInfo) -> bool:
    """Whether to run now. However many due times have passed, they are owed one run at most."""
    due = next_due(db, name, task, now, zone)
    if due is None or due > now:
        return False
    latest = next(task.times(now - ON_TIME, zone, slot(db, name, task, now).start), None)
    pass_over(db, name, now)
    if task.missed == "skip" and not (latest and latest <= now):
        finish(db, begin(db, name, None, now), "skipped", f"It was due at {due.isoformat()}.", now)
        return False
    return True


def pass_over(db: Db, name: str, until: datetime) -> None:
    query = "UPDATE timetable SET handled = max(handled, ?) WHERE task = ?"
    db.execute(query, (until.astimezone(UTC).isoformat(), name))


def forget_others(db: Db, names: Collection[str]) -> None:
    """Drop other tasks' slots, but not single times: a file that comes back must not run again."""
    query = "SELECT task FROM timetable WHERE schedule NOT LIKE 'at %'"
    for (name,) in db.execute(query).fetchall():
        if name not in names:
            db.execute("DELETE FROM timetable WHERE task = ?", (name,))


def count_failure(db: Db, name: str, failed: bool) -> int:
    """Count a failure or a success, and return how many runs in a row have now failed."""
    query = "UPDATE timetable SET failures = (failures + 1) * ? WHERE task = ? RETURNING failures"
    return sum(failures for (failures,) in db.execute(query, (failed, name)).fetchall())


def begin(db: Db, name: str, session: str | None, now: datetime) -> int:
    query = "INSERT INTO runs VALUES (NULL, ?, ?, NULL, 'running', '', ?)"
    return db.execute(query, (name, now.isoformat(), session)).lastrowid or 0


def finish(db: Db, id: int, outcome: Outcome, text: str, now: datetime) -> TaskRun:
    query = "UPDATE runs SET outcome = ?, text = ?, ended = ? WHERE id = ? RETURNING *"
    (row,) = db.execute(query, (outcome, text, now.isoformat(), id)).fetchall()
    return TaskRun(**row)


def unfinished(db: Db) -> list[TaskRun]:
    return [TaskRun(**row) for row in db.execute("SELECT * FROM runs WHERE ended IS NULL")]


def history(db: Db, name: str, limit: int) -> list[TaskRun]:
    rows = db.execute("SELECT * FROM runs WHERE task = ? ORDER BY id DESC LIMIT ?", (name, limit))
    return [TaskRun(**row) for row in rows]


def previous_outcome(db: Db, id: int) -> Outcome | None:
    row = db.execute(
        "SELECT outcome FROM runs WHERE task = (SELECT task FROM runs WHERE id = :id) AND id < :id"
        " ORDER BY id DESC",
        {"id": id},
    ).fetchone()
    return row["outcome"] if row else None
