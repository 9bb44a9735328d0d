"""Readers of schedules. Each becomes a task that is disabled, so nothing runs twice or unasked."""

import json
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import pydantic

from retinue.agents.base.validation import explain
from retinue.agents.imports import records
from retinue.agents.imports.draft import Draft, free_name
from retinue.agents.imports.masking import mask
from retinue.agents.imports.records import text
from retinue.agents.settings import config
from retinue.agents.tasks import files
from retinue.agents.tasks.definition import Task
from retinue.ipc.wire import Json

NO_TASK = "Schedules that cannot be tasks here"

_BUILT_IN = {"pulse": "pulse", "review": "reflect"}  # Adjutant's scripts, by their names here
_EXTRAS = ("script", "skill", "skills", "context_from", "workflow", "action.context_paths")


def jobs(draft: Draft, file: Path) -> None:
    """Read a file that lists several schedules."""
    _add_all(draft, file, _listed(draft, file))


def job(draft: Draft, file: Path) -> None:
    """Read a file that is one schedule."""
    if not isinstance(record := records.load(draft.source, file), dict):
        raise ValueError("it does not describe a task")
    _add_all(draft, file, [{"name": file.stem, **record}])


def jobs_with_actions(draft: Draft, folder: Path) -> None:
    """Read nanobot's jobs, and the log in which changes queue while its gateway is down."""
    source, by_id = draft.source, dict[str, object]()
    for file in source.find(folder, "jobs.json"):
        with source.report.attempt(source.label(file)):
            by_id = {
                text(each, "id") or str(n): each for n, each in enumerate(_listed(draft, file))
            }
    for file in source.find(folder, "action.jsonl"):
        with source.report.attempt(source.label(file)):
            for line in records.lines(source, file):
                if text(line, "action") == "del":
                    by_id.pop(text(line, "params.job_id"), None)
                else:
                    by_id[text(line, "params.id")] = records.get(line, "params")
    _add_all(draft, folder, by_id.values())


def job_table(draft: Draft, file: Path) -> None:
    """Read OpenClaw's table of jobs, which all its agents share."""
    with draft.source.database(file) as db:
        pads = {text(row, "job_id"): row for row in records.rows(db, "cron_job_scratch")}
        for row in records.rows(db, "cron_jobs"):
            with draft.source.report.attempt(text(row, "name"), NO_TASK):
                if not isinstance(record := json.loads(text(row, "job_json")), dict):
                    raise ValueError("it does not describe a task")
                pad = text(pads.get(text(row, "job_id")), "content")
                if text(record, "declarationKey") and not pad:
                    draft.source.report.left.add("Schedules for its own upkeep", _title(record))
                else:
                    _add_all(draft, file, [record | {"checklist": pad}])


def routines(draft: Draft, file: Path, db: sqlite3.Connection) -> None:
    """Read IronClaw's table of routines."""
    for row in filter(draft.site.owns, records.rows(db, "routines")):
        with draft.source.report.attempt(text(row, "name"), NO_TASK):
            if (kind := text(row, "trigger_type")) != "cron":
                raise ValueError(f"its trigger is `{kind}`, not a time")
            trigger = json.loads(text(row, "trigger_config"))
            record = {
                "name": text(row, "name"),
                "schedule": text(trigger, "schedule"),
                "timezone": text(trigger, "timezone"),
                "action": json.loads(text(row, "action_config")),
            }
            _add(draft, file, record)


def heartbeat(draft: Draft, file: Path) -> None:
    checklist(draft, file, draft.source.text(file))


def checklist(draft: Draft, file: Path, content: str) -> None:
    """Make a task of the half-hourly checklist, unless it is only the template's remarks."""
    if re.sub(r"(?ms)<!--.*?(?:-->|\Z)|^(?:#|```)[^\n]*", "", content).strip():
        _add(draft, file, {"name": "heartbeat", "schedule": "every 30m", "prompt": content})


def _listed(draft: Draft, file: Path) -> list[object]:
    loaded = records.load(draft.source, file)
    if not isinstance(loaded, list | dict | None):
        raise ValueError("it does not list schedules")
    return loaded if isinstance(loaded, list) else records.items(loaded, "jobs", "schedules")


def _add_all(draft: Draft, file: Path, found: Iterable[object]) -> None:
    for record in filter(draft.site.owns, found):
        with draft.source.report.attempt(_title(record), NO_TASK):
            _add(draft, file, record)


def _add(draft: Draft, file: Path, record: object) -> None:
    label, title = draft.source.label(file), _title(record)
    fields = _when(draft, record) | _what(draft, record) | {"enabled": False}
    if zone := text(record, "schedule.tz", "timezone"):
        fields["timezone"] = zone
    fields = {k: draft.clean(v, label) if isinstance(v, str) else v for k, v in fields.items()}
    try:
        Task.model_validate(fields)
    except pydantic.ValidationError as error:
        raise ValueError(explain(error)) from None
    content = config.edit_toml("", {(key,): value for key, value in fields.items()})
    name = free_name("task", mask(title), draft.tasks)
    files.parse(content, Path(path := files.path_of(name)))
    draft.files[path] = content.encode()
    draft.tasks.append(name)
    extras = [key for key in _EXTRAS if records.get(record, key)]
    if text(record, "repeat.times") and "at" not in fields:
        extras.append("repeat")
    if extras and "prompt" in fields:
        draft.source.report.left.add("Parts of schedules", f"{title}: {', '.join(extras)}")


def _title(record: object) -> str:
    return text(record, "name", "id")[:80] or "task"


def _when(draft: Draft, record: object) -> Json:
    if written := text(record, "schedule.expr", "schedule").strip():
        if written.startswith("every "):
            return {"every": written.removeprefix("every ")}
        return {"cron": _five_fields(draft, _title(record), written)}
    if minutes := text(record, "schedule.minutes"):
        return {"every": _span(float(minutes) * 60)}
    if milliseconds := text(record, "schedule.everyMs", "schedule.every_ms"):
        return {"every": _span(float(milliseconds) / 1000)}
    once = text(record, *(f"schedule.{key}" for key in ("at", "atMs", "at_ms", "run_at")), "run_at")
    if at := records.time(once, draft.zone):
        return {"at": at.isoformat() if once.isdecimal() else once}
    raise ValueError("it has no time to run at")


def _span(seconds: float) -> str:
    units = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
    unit = next(unit for unit, size in units.items() if round(seconds) % size == 0)
    return f"{round(seconds) // units[unit]}{unit}"


def _five_fields(draft: Draft, title: str, cron: str) -> str:
    """A cron expression without the seconds that some put first, and the year last."""
    fields = cron.split()
    if len(fields) not in (6, 7) or not fields[0].isdecimal() or fields[6:] not in ([], ["*"]):
        return cron
    if re.search(r"\d", fields[5]):
        draft.source.report.notes.add("Check the weekdays, since Sunday is 0 here, in", title)
    return " ".join(fields[1:6])


def _what(draft: Draft, record: object) -> Json:
    places = ("payload.message", "payload.text", "action.prompt", "action.description")
    if prompt := text(record, "prompt", *places, "checklist"):
        return {"prompt": prompt}
    if kb := text(record, "kb_name"):
        if not (name := draft.knowledge_names.get(kb)):
            raise ValueError(f"its knowledge base, {kb}, was not imported")
        return {"kb": name, "operation": text(record, "kb_operation")}
    if script := text(record, "script"):
        if built_in := re.search(r"(?:^|/|adjutant )(pulse|review)(?:_cron\.\w+)?$", script):
            return {_BUILT_IN[built_in[1]]: True}
        raise ValueError(f"it runs {script}, and only a knowledge base's scripts run here")
    raise ValueError("it has no prompt")
