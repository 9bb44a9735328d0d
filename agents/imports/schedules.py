"""Readers of schedules. Each becomes a task that is disabled, so nothing runs twice or unasked."""

import json
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from retinue.agents.imports import records
from retinue.agents.imports.draft import Draft
from retinue.agents.imports.jobs import add, title
from retinue.agents.imports.records import text
from retinue.agents.imports.report import EMPTY
from retinue.agents.imports.source import is_settings
from retinue.ipc.wire import Json

NO_TASK = "Schedules that cannot be tasks here"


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
            for number, each in enumerate(_listed(draft, file)):
                id = text(each, "id")
                by_id[id if id and id not in by_id else f"#{number}"] = each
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
                record["checklist"] = pad
                if text(record, "payload.kind") == "heartbeat" and draft.site.owns(record):
                    record = _heartbeat(draft) | record
                    draft.has_heartbeat = True
                if text(record, "declarationKey") and not text(record, "checklist", "prompt"):
                    if draft.site.owns(record):
                        draft.source.report.left.add("Schedules for its own upkeep", title(record))
                else:
                    _add_all(draft, file, [record])


def routines(draft: Draft, file: Path, db: sqlite3.Connection) -> None:
    """Read IronClaw's table of routines."""
    for row in filter(draft.site.owns, records.rows(db, "routines")):
        with draft.source.report.attempt(text(row, "name"), NO_TASK):
            if (kind := text(row, "trigger_type")) != "cron":
                raise ValueError(f"its trigger is `{kind}`, not a time")
            trigger = json.loads(text(row, "trigger_config"))
            if not isinstance(trigger, dict):
                raise ValueError("it has no time to run at")
            rest = {k: v for k, v in row.items() if not k.startswith(("trigger_", "action_"))}
            action = json.loads(text(row, "action_config"))
            add(draft, draft.source.label(file), rest | trigger | {"action": action})


def heartbeat(draft: Draft, file: Path) -> None:
    checklist(draft, draft.source.label(file), draft.source.text(file))


def checklist(draft: Draft, origin: str, content: str) -> None:
    """Make a task of the heartbeat's checklist, unless it is only the template's remarks."""
    if not re.sub(r"(?ms)<!--.*?(?:-->|\Z)|^(?:#|```)[^\n]*", "", content).strip():
        draft.source.report.left.add(EMPTY, origin)
        return
    draft.has_heartbeat = True
    with draft.source.report.attempt(origin, NO_TASK):
        name = add(draft, origin, _heartbeat(draft) | {"checklist": content})
        draft.moved["HEARTBEAT.md"] = f"the prompt of the task {name}"


def heartbeat_of_settings(draft: Draft) -> None:
    """Make a task of a heartbeat that has settings, but for which no checklist was found."""
    if text(draft.site.preferences.heartbeat, "every", "prompt") and not draft.has_heartbeat:
        with draft.source.report.attempt(f"the heartbeat of {draft.name}", NO_TASK):
            add(draft, "the heartbeat's prompt", _heartbeat(draft))


def _heartbeat(draft: Draft) -> Json:
    """The heartbeat's settings, as a job."""
    record = {"name": "heartbeat", **draft.site.preferences.heartbeat}
    every = text(record, "every").strip().lower()
    record.pop("every", None)
    if re.fullmatch(r"0+[a-z]*", every):
        every, record["enabled"] = "", False
    unit = "m" if every.isdecimal() else ""
    return record | {"schedule": f"every {every or '30m'}{unit}"}


def _listed(draft: Draft, file: Path) -> list[object]:
    loaded = records.load(draft.source, file)
    if not isinstance(loaded, list | dict | None):
        raise ValueError("it does not list schedules")
    found = loaded if isinstance(loaded, list) else records.items(loaded, "jobs", "schedules")
    if not found and not is_settings(file.name):
        draft.source.report.left.add(EMPTY, draft.source.label(file))
    return found


def _add_all(draft: Draft, file: Path, found: Iterable[object]) -> None:
    label = draft.source.label(file)
    for record in filter(draft.site.owns, found):
        with draft.source.report.attempt(f"{title(record)} in {label}", NO_TASK):
            add(draft, label, record)
