"""The files in an agent's `tasks/`. An invalid one disables only itself."""

import contextlib
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pydantic

from retinue.agents.base import clock, disk, names
from retinue.agents.base.validation import explain
from retinue.agents.profile.files import Edit
from retinue.agents.settings import config
from retinue.agents.tasks.definition import Task
from retinue.ipc.wire import Json, RetinueError

MAX_CHARS = 100_000

_LEEWAY = timedelta(minutes=1)
# What is left if a removal is proposed before a one-time task fires, and approved after.
_REMNANT = re.compile(r'\s*finished = "[^"]*"\s*')


@dataclass
class TaskFiles:
    tasks: dict[str, Task] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return sorted([*self.tasks, *self.problems])

    def check(self, name: str) -> str:
        if name not in self.names:
            raise names.unknown("task", name, self.names)
        return name

    def get(self, name: str) -> Task:
        if self.check(name) in self.problems:
            raise RetinueError("invalid", self.problems[name])
        return self.tasks[name]


def path_of(name: str) -> str:
    return f"tasks/{name}.toml"


def present(profile: Path) -> list[str]:
    found = disk.listing(profile / "tasks")
    return [name[:-5] for name in found if name.endswith(".toml") and not name.startswith(".")]


def load(profile: Path) -> TaskFiles:
    listing = TaskFiles()
    for name in filter(str.isprintable, present(profile)):
        file = profile / path_of(name)
        try:
            names.check_new("task", name, listing.tasks)
            if not _REMNANT.fullmatch(text := disk.read_text(file)):
                listing.tasks[name] = parse(text, file)
        except RetinueError as error:
            listing.problems[name] = str(error)
    return listing


def current(profile: Path, name: str) -> Task | None:
    """The task that its file describes just now, if any."""
    file = profile / path_of(name)
    try:
        return parse(disk.read_text(file), file)
    except RetinueError:
        return None


def parse(text: str, file: Path) -> Task:
    if len(text) > MAX_CHARS:
        raise RetinueError("too_large", f"{file} may hold {MAX_CHARS:,} characters. Shorten it.")
    return _validate(config.parse_toml(text, file), f"In {file}")


def creation(profile: Path, name: str, fields: Json, now: datetime, zone: ZoneInfo) -> Edit:
    """The edit that adds a task, once it is known to be sound. It may replace a finished one."""
    file = profile / path_of(name)

    def is_spent(text: str) -> bool:
        with contextlib.suppress(RetinueError):
            return bool(_REMNANT.fullmatch(text)) or parse(text, file).is_finished(now, zone)
        return False

    names.check_new("task", name, (other for other in present(profile) if other != name))
    if file.exists() and not is_spent(disk.read_text(file)):
        names.check_new("task", name, [name])
    task = _validate(fields, f"In the task {name}")
    if task.at:
        if (time := clock.parse(task.at, task.zone(zone))) < now - _LEEWAY:
            raise RetinueError("invalid", f"{time.isoformat()} has passed. Give a later time.")
        fields = fields | {"at": time.isoformat()}  # a later change of zone must not move it
    text = config.edit_toml("", {(key,): value for key, value in fields.items()})
    parse(text, file)

    def edit(existing: str) -> str:
        if existing and not is_spent(existing):
            names.check_new("task", name, [name])
        return text

    return edit


def switch(enabled: bool) -> Edit:
    return lambda text: config.edit_toml(text, {("enabled",): None if enabled else False})


def _validate(fields: Json, where: str) -> Task:
    try:
        return Task.model_validate(fields)
    except pydantic.ValidationError as error:
        raise RetinueError("invalid", f"{where}, {explain(error)}. Correct it.") from None
