"""From another product's job to a disabled task. Each setting is carried over or reported."""

import re
from collections.abc import Iterator
from pathlib import Path

import pydantic

from retinue.agents.base.validation import explain
from retinue.agents.imports import records, timing
from retinue.agents.imports.draft import Draft
from retinue.agents.imports.masking import mask
from retinue.agents.settings import config
from retinue.agents.tasks import files
from retinue.agents.tasks.definition import Task, parse_span
from retinue.ipc.wire import Json

PARTS = "Parts of schedules"
RETIMED = "Schedules whose times changed"
WERE_OFF = "Schedules that were switched off there too"

_BUILT_IN = {"pulse": "pulse", "review": "reflect"}  # Adjutant's scripts, by their names here
_RECORD_KEEPING = re.compile(
    r"id|name|displayName|declarationKey|user_id|state|schedule_display|\w+_snapshot"
    r"|(created|updated|paused|last|next)(_\w+|[A-Z]\w+)|run_count|consecutive_failures"
    r"|repeat\.completed|schedule\.(kind|display)|payload\.kind"
)
_AS_HERE = {
    "no_agent": False,
    "deleteAfterRun": False,
    "delete_after_run": False,
    "sessionTarget": "isolated",
}


class _Job:
    """A job's settings, which remembers those that were used."""

    def __init__(self, record: object) -> None:
        self.record = record
        self.title = title(record)
        self.used: set[str] = set()

    def take(self, *paths: str) -> str:
        """The first of these settings that has a value."""
        for path in paths:
            if value := records.text(self.record, path):
                self.used.add(path)
                return value
        return ""

    def unused(self, value: object, path: str = "") -> Iterator[str]:
        if path in self.used or _RECORD_KEEPING.fullmatch(path):
            return
        if isinstance(value, dict):
            for key, each in value.items():
                yield from self.unused(each, f"{path}.{key}".removeprefix("."))
        elif value not in (None, "", [], _AS_HERE.get(path)):
            yield path


def title(record: object) -> str:
    return mask(records.text(record, "name", "id"))[:80] or "task"


def add(draft: Draft, origin: str, record: object) -> str:
    """Add the task, and return its name."""
    job, report = _Job(record), draft.source.report
    fields = _what(draft, job) | _when(draft, job) | {"enabled": False}
    fields = {k: draft.clean(v, origin) if isinstance(v, str) else v for k, v in fields.items()}
    try:
        Task.model_validate(fields)
    except pydantic.ValidationError as error:
        raise ValueError(explain(error)) from None
    content = config.edit_toml("", {(key,): value for key, value in fields.items()})
    name = draft.new_name("task", job.title, draft.tasks)
    files.parse(content, Path(path := files.path_of(name)))
    draft.files[path] = content.encode()
    draft.tasks.append(name)

    if job.take("enabled").lower() in ("false", "0", "no"):
        report.notes.add(WERE_OFF, job.title)
    if "cron" in fields and "timezone" not in fields:
        report.notes.add(f"Schedules that name no time zone, so run in {draft.zone}", job.title)
    if "at" in fields:
        job.take("repeat.times")
    if records.text(record, "agent_id", "agentId") == draft.site.key[1]:
        job.take("agent_id", "agentId")
    if unused := list(job.unused(record)):
        report.left.add(PARTS, f"{job.title}: {', '.join(unused)}")
    return name


def _when(draft: Draft, job: _Job) -> Json:
    fields = _times(draft, job)
    if "every" in fields and records.get(job.record, "activeHours"):
        with draft.source.report.attempt(f"{job.title}: activeHours", PARTS):
            fields = _in_active_hours(draft, job, fields["every"])
    if zone := job.take("schedule.tz", "timezone") or draft.site.preferences.timezone:
        fields.setdefault("timezone", zone)
    return fields


def _times(draft: Draft, job: _Job) -> Json:
    if written := job.take("schedule.expr", "schedule").strip():
        if written.startswith("every "):
            return {"every": written.removeprefix("every ")}
        return {"cron": _five_fields(draft, job.title, written)}
    if minutes := job.take("schedule.minutes"):
        return {"every": timing.span(float(minutes) * 60)}
    if milliseconds := job.take("schedule.everyMs", "schedule.every_ms"):
        return {"every": timing.span(float(milliseconds) / 1000)}
    once = job.take(*(f"schedule.{key}" for key in ("at", "atMs", "at_ms", "run_at")), "run_at")
    if at := records.time(once, draft.zone):
        return {"at": at.isoformat() if once.isdecimal() else once}
    raise ValueError("it has no time to run at")


def _in_active_hours(draft: Draft, job: _Job, every: str) -> Json:
    start, end, zone = (job.take(f"activeHours.{key}") for key in ("start", "end", "timezone"))
    if not (found := timing.within(parse_span(every).total_seconds(), start, end)):
        return {"every": every}
    cron, is_exact = found
    change = f"{job.title}: every {every} from {start} to {end} is now `{cron}`"
    draft.source.report.notes.add(RETIMED, change if is_exact else f"{change}, which is less often")
    return {"cron": cron, "timezone": zone} if zone else {"cron": cron}


def _five_fields(draft: Draft, name: str, cron: str) -> str:
    """A cron expression without the seconds that some put first, and the year last."""
    fields, notes = cron.split(), draft.source.report.notes
    if len(fields) not in (6, 7) or not fields[0].isdecimal() or fields[6:] not in ([], ["*"]):
        return cron
    if re.search(r"\d", fields[5]):
        notes.add("Check the weekdays, since Sunday is 0 here, in", name)
    if int(fields[0]):
        notes.add(RETIMED, f"{name}: `{cron}` lost its first field, taken for seconds")
    return " ".join(fields[1:6])


def _what(draft: Draft, job: _Job) -> Json:
    places = ("payload.message", "payload.text", "action.prompt", "action.description")
    if parts := list(filter(None, (job.take("prompt", *places), job.take("checklist")))):
        return {"prompt": "\n\n".join(parts)}
    if kb := job.take("kb_name"):
        if not (name := draft.knowledge_names.get(kb)):
            raise ValueError(f"its knowledge base, {kb}, was not imported")
        return {"kb": name, "operation": job.take("kb_operation")}
    if script := job.take("script"):
        if built_in := re.search(r"(?:^|/|adjutant )(pulse|review)(?:_cron\.\w+)?$", script):
            return {_BUILT_IN[built_in[1]]: True}
        raise ValueError(f"it runs {script}, and only a knowledge base's scripts run here")
    raise ValueError("it has no prompt")
