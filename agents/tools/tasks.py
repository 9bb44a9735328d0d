"""`task`: reminders and scheduled prompts. Nothing that repeats is made unasked."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, Literal, TypeVar

from pydantic import Field

from retinue.agents.base import clock, words
from retinue.agents.core.arguments import Arguments
from retinue.agents.history.changes import Change
from retinue.agents.history.database import Db
from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import edits
from retinue.agents.profile.files import Edit, Written
from retinue.agents.tasks import files, snoozing, waiting
from retinue.agents.tasks.definition import Task, later
from retinue.agents.tasks.timetable import Schedule
from retinue.agents.tools import task_referents
from retinue.agents.tools.memory_write import outcome
from retinue.agents.tools.tool import Effects, Tool, typed
from retinue.ipc.wire import Json, RetinueError

T = TypeVar("T")

REMINDERS_A_TURN = 3
_NAMES_OFFERED = 5

_ONLY_ONCE = " It no longer repeats: tell your owner. To move just one of its times, use snooze."
_UNLISTED = {"outside", "snoozed", "skip"}  # its next time says what they come to


class Manage(Arguments):
    """Reminders and scheduled work. add needs one of at, span, every, cron and one of remind,
    prompt; update needs name and what changes; snooze delays by span (no name: the last sent)."""

    tool = "task"
    action: Literal["add", "update", "snooze", "pause", "resume", "list", "remove"]
    name: str = Field("", description="Letters, digits and -")
    at: str = Field("", description="Once, at this local time: YYYY-MM-DDTHH:MM")
    span: str = Field("", description="From now, such as 20m")
    every: str = Field("", description="An interval, such as 2h")
    cron: str = Field("", description="minute hour day month weekday")
    timezone: str = ""
    remind: str = Field("", description="Text to send your owner")
    prompt: str = Field("", description="Work for you to do then")


def tools(scope: Scope, permissions: Permissions) -> list[Tool[Any]]:
    run = _Tasks(scope, permissions).manage
    return [typed(Manage, run, lambda given: Effects(changes=given.action != "list"))]


@dataclass
class _Tasks:
    scope: Scope
    permissions: Permissions
    reminders: int = 0  # let through in this turn

    async def manage(self, given: Manage) -> str:
        fields = given.model_dump(exclude={"action", "name"}, exclude_defaults=True)
        _check(given, fields)
        proposed = await self.permissions.proposed("tasks/")
        texts = {path: written.after for path, written in proposed.items()}
        listing = files.load(self.scope.profile.folder, texts)
        if given.action == "snooze":
            return await self._snooze(listing, given)
        if span := fields.pop("span", None):
            fields["at"] = later(self.scope.now, span, self.scope.settings.zone).isoformat()
        if given.action == "add":
            return await self._add(listing, _name_for(listing, given), fields)
        if given.action == "list":
            return await self._list(listing, given, proposed)
        name = await self._find(listing, given)
        if given.action == "update":
            return await self._update(listing, name, fields)
        if given.action != "remove":
            return await self._switch(listing, name, enabled=given.action == "resume")
        grounds = await self._grounds(listing, name, "a reminder cancelled")
        return await self._write(name, edits.overwrite(None), False, grounds) or f"Removed {name}."

    async def _add(self, listing: files.TaskFiles, name: str, fields: Json) -> str:
        scope, permissions = self.scope, self.permissions
        place, grounds = (scope.profile.folder, name), None
        is_plain = fields.keys() >= {"at", "remind"} and self.reminders < REMINDERS_A_TURN
        if is_plain and permissions.excepts and not await permissions.proposed(files.path_of(name)):
            fields, grounds = fields | {"outside": True}, "a new reminder"
        edit = files.creation(*place, fields, scope.now, scope.settings.zone, listing.names)
        waits = await self._write(name, edit, "at" not in fields, grounds)
        self.reminders += bool(grounds)
        return waits or await self._due("Added", name)

    async def _update(self, listing: files.TaskFiles, name: str, fields: Json) -> str:
        task = _valid(listing, name)
        fields = {key: new for key, new in fields.items() if new != getattr(task, key)}
        edit = files.revision(name, fields, self.scope.now, self.scope.settings.zone)
        is_move = fields.keys() <= {"at", "timezone"}
        if not is_move:  # its name would be carried into something new
            await self._show(listing, name)
        grounds = await self._grounds(listing, name, "a reminder moved") if is_move else None
        repeats = bool(fields.keys() & {"cron", "every"} or not (task.at or "at" in fields))
        ask = repeats or not (task.remind or task.prompt)
        if waits := await self._write(name, edit, ask, grounds):
            return waits
        return await self._due("Updated", name) + _ONLY_ONCE * (not task.at and "at" in fields)

    async def _snooze(self, listing: files.TaskFiles, given: Manage) -> str:
        scope, db = self.scope, self.scope.profile.db
        if given.name:
            task = _valid(listing, name := await self._find(listing, given))
            id = await db.run(task_referents.reply_to_task, scope, listing, name)
        elif not (sent := await db.run(task_referents.just_sent, scope)):
            raise _nameless(listing, ", and no reminder has just been sent")
        elif (name := sent.task or "") in listing.tasks:
            task, id = listing.tasks[name], sent.id
        else:
            gone = f"The task behind notification {sent.id} is gone. Add a new reminder instead."
            raise RetinueError("not_found", gone)
        zone = task.zone(scope.settings.zone)
        when = given.span or clock.parse(given.at, zone)
        snooze = await self._consult(name, task, lambda schedule: snoozing.plan(schedule, when, id))
        if ask := not (task.remind or task.prompt) or await self._must_ask(name):
            await self._show(listing, name)  # a proposal's path is shown to later sessions
        grounds = await self._grounds(listing, name, "a reminder snoozed")
        # Its name stays unsaid if that would mark the session.
        called = name if given.name or name not in listing.outside else f"notification {id}"
        if waits := await self._write(name, snooze.edit, ask, grounds, called):
            return waits
        rest = "" if task.at else " Its other times stay as they are."
        return f"Snoozed {called} until {self._when(task, snooze.until)}.{rest}"

    async def _switch(self, listing: files.TaskFiles, name: str, enabled: bool) -> str:
        task = _valid(listing, name)
        if task.enabled == enabled:
            return f"{name} is {'not paused' if enabled else 'paused already'}."
        # To resume is to have it repeat, which for any but a fixed text costs money or acts.
        ask = enabled and not task.is_reminder
        waits = await self._write(name, files.switch(enabled), ask, None)
        return waits or (await self._due("Resumed", name) if enabled else f"Paused {name}.")

    async def _grounds(self, listing: files.TaskFiles, name: str, grounds: str) -> str | None:
        """`grounds`, for a plain reminder that the owner's message names or replies to."""
        task, scope = listing.tasks.get(name), self.scope
        if not (task and task.at and task.remind and self.permissions.excepts):
            return None
        about = scope, self.permissions.said, listing, name
        return grounds if await scope.profile.db.run(task_referents.is_meant, *about) else None

    async def _must_ask(self, name: str) -> bool:
        # A task that could add its own successor would repeat just as well.
        return self.scope.background or bool(await self.permissions.proposed(files.path_of(name)))

    async def _write(
        self, name: str, edit: Edit, ask: bool, grounds: str | None, called: str | None = None
    ) -> str | None:
        """Make or propose a change. Gives what to tell the model, unless it took effect."""
        path, ask = files.path_of(name), ask or await self._must_ask(name)
        written = await self.permissions.write(path, edit, always_propose=ask, grounds=grounds)
        if not written.change:
            return outcome(f"The task {called or name}", written)
        if written.change.status == "proposed":
            waiting.announce(self.scope.profile.folder)
            return outcome(path, written)
        return None

    async def _due(self, done: str, name: str) -> str:
        if not (task := files.current(self.scope.profile.folder, name)):
            return f"{done} {name}."
        if not task.enabled:
            return f"{done} {name}, which is paused until you resume it."
        due = await self._next(name, task)
        return f"{done} {name}, due {due}." if due else f"{done} {name}, which is not due again."

    async def _next(self, name: str, task: Task) -> str | None:
        due = await self._consult(name, task, Schedule.next_due)
        return self._when(task, due) if due else None

    async def _consult(self, name: str, task: Task, ask: Callable[[Schedule], T]) -> T:
        """Ask the timetable and leave it as it was, since the task may be only a proposal."""

        def consult(db: Db) -> T:
            db.execute("SAVEPOINT consulting")
            try:
                return ask(Schedule(db, name, task, self.scope.now, self.scope.settings.zone))
            finally:
                db.execute("ROLLBACK TO consulting")
                db.execute("RELEASE consulting")

        return await self.scope.profile.db.run(consult)

    def _when(self, task: Task, time: datetime) -> str:
        local = time.astimezone(task.zone(self.scope.settings.zone))
        return f"{local:%A %Y-%m-%d %H:%M} {task.timezone or ''}".strip()

    async def _list(
        self, listing: files.TaskFiles, given: Manage, proposed: dict[str, Written]
    ) -> str:
        now, zone, lines, only = self.scope.now, self.scope.settings.zone, [], given.name
        shown = [await self._find(listing, given)] if only else listing.names
        # They would mark every session that ever lists the tasks.
        spent = {n for n, t in listing.tasks.items() if t.outside and t.is_spent(now, zone)}
        if only or self.permissions.marked:
            spent = set()
        for name in (name for name in shown if name not in spent):
            await self._show(listing, name)
            task, written = listing.tasks.get(name), proposed.get(files.path_of(name))
            about = task and task.model_dump_json(exclude_defaults=True, exclude=_UNLISTED)
            label = _label(written.change if written else None)
            if task and not written and (due := await self._next(name, task)):
                label = f" next: {due}"
            lines.append(f"{name}: {about or 'its file is invalid, so it does not run'}{label}")
        for path, written in proposed.items():
            if not (written.after or only):
                lines.append(f"{files.name_of(path)}: removed{_label(written.change)}")
        lines += [f"Finished reminders that are left out: {len(spent)}."] * bool(spent)
        return "\n".join(lines) or "There are no tasks."

    async def _find(self, listing: files.TaskFiles, given: Manage) -> str:
        if (name := given.name) in listing.names:
            return name
        if not name:
            raise _nameless(listing)
        hint = "The action list shows them all."
        if nearest := listing.nearest(name):
            # One that would mark the session is offered only for want of any other.
            nearest = [each for each in nearest if each not in listing.outside] or nearest
            await self._show(listing, nearest[0])
            # Told only the name, a small model is apt to change the action too.
            call = given.model_copy(update={"name": nearest[0]})
            mended = call.model_dump_json(exclude_defaults=True)
            hint = f"Did you mean {' or '.join(nearest)}? For {nearest[0]}, call again: {mended}"
        raise RetinueError("not_found", f"There is no task named {name[:80]!r}. {hint}")

    async def _show(self, listing: files.TaskFiles, name: str) -> None:
        if name in listing.outside:
            await self.permissions.mark(files.OUTSIDE)


def _valid(listing: files.TaskFiles, name: str) -> Task:
    if not (task := listing.tasks.get(name)):
        raise RetinueError("invalid", f"The file of {name} is invalid. Your owner can mend it.")
    return task


def _label(change: Change | None) -> str:
    return f" (waiting for approval, as change {change.id})" if change else ""


def _check(given: Manage, fields: Json) -> None:
    allowed = {"add": fields, "update": fields, "snooze": ("span", "at")}.get(given.action, ())
    if extra := [key for key in fields if key not in allowed]:
        how = "with span, such as 10m" if given.action == "snooze" else "without that"
        raise _again(f"only add and update take {', '.join(extra)}", how)
    if not fields and given.action == "snooze":
        raise _again("span is missing", "with it, such as 10m")
    if not fields and given.action == "update":
        raise _again("there is nothing to update", "with what changes, such as at")
    if re.fullmatch(r"@\w+|[\d*,/-]+( +[\d*,/-]+){2}( +\S+){2}", given.every.strip()):
        raise _again("every holds a cron expression", "with it in cron, and no other time")
    for group in ("span", "at", "every", "cron"), ("remind", "prompt"):
        chosen = [key for key in group if key in fields]
        if len(chosen) > 1:
            raise _again(f"{' and '.join(chosen)} do not go together", "with one of them")
        if not chosen and given.action == "add":
            raise _again(f"{' or '.join(group)} is missing", "with it")


def _again(fault: str, how: str) -> RetinueError:
    return RetinueError("invalid", f"Nothing was done: {fault}. Send the whole call again, {how}.")


def _nameless(listing: files.TaskFiles, remark: str = "") -> RetinueError:
    safe = [name for name in listing.names if name not in listing.outside][:_NAMES_OFFERED]
    such = f", such as {' or '.join(safe)}" * bool(safe)
    return _again(f"name is missing{remark}", f"with it{such}")


def _name_for(listing: files.TaskFiles, given: Manage) -> str:
    """The given name as a file can have it; else a free one, from the task's first words."""
    spelled = given.name if given.name.isascii() else words.fold(given.name)
    if (name := "-".join(spelled.split())) and name.isascii():
        return name
    text = words.fold(given.remind or given.prompt)
    stem = "-".join(re.findall(r"[a-z0-9]+", text)[:4])[:40] or "task"
    taken = {name.lower() for name in listing.names}
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
