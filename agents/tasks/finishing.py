"""Writing in a one-time task's file that it has had its turn, so that the fact travels with it."""

from retinue.agents.history import changes
from retinue.agents.history.changes import Author
from retinue.agents.history.database import Db
from retinue.agents.profile.profile import Profile
from retinue.agents.settings import config
from retinue.agents.tasks import files
from retinue.agents.tasks.timetable import Schedule


def stamp(profile: Profile, schedule: Schedule) -> None:
    """Add `finished` to the file, if only the timetable knows of it."""
    task, zone = schedule.task, schedule.default_zone
    if task.is_finished(schedule.now, zone) or not (finished := schedule.finished()):
        return
    path = files.path_of(schedule.name)

    def edit(text: str) -> str | None:
        if files.current(profile.folder, schedule.name) != task:
            return text or None
        return config.edit_toml(text, {("finished",): finished.isoformat()})

    if change := profile.files.write(schedule.db, path, edit, Author("scheduler")).change:
        _fold(schedule.db, change)


def _fold(db: Db, change: changes.Change) -> None:
    """Make a stamp part of the change before it, so that `changes undo` still means the owner's."""
    unstamped, stamped = changes.contents(db, change.id)
    changes.retract(db, change.id)
    query = "SELECT id FROM changes WHERE path = ? AND status = 'applied' ORDER BY id DESC LIMIT 1"
    for (id,) in db.execute(query, (change.path,)).fetchall():
        before, after = changes.contents(db, id)
        if after == unstamped:
            changes.set_contents(db, id, before, stamped)
