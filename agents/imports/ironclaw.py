"""Readers for IronClaw, which keeps as rows of one database what the others keep as files."""

from pathlib import Path

from retinue.agents.imports import documents, records, schedules
from retinue.agents.imports.draft import Draft, SourceProfile
from retinue.agents.imports.report import CREDENTIALS
from retinue.agents.imports.source import SourceHome
from retinue.agents.imports.transcripts import Tables
from retinue.ipc.credentials import is_credential_path

DATABASE = "ironclaw.db"

_CONVERSATIONS = Tables("conversations", "conversation_messages", order="created_at, rowid")


def sites(source: SourceHome, name: str) -> list[SourceProfile]:
    """A profile for each user, and for each agent of a user."""
    owners = set[tuple[str, str]]()
    for file in source.find(source.root, DATABASE):
        with source.report.attempt(source.label(file)), source.database(file) as db:
            for row in records.rows(db, "memory_documents", required=True):
                owners.add((records.text(row, "user_id"), records.text(row, "agent_id")))
    one_user = len({user for user, _ in owners}) < 2
    ordered = sorted(owners, key=lambda owner: (owner[0] != "default", owner)) or [("", "")]
    return [
        SourceProfile(
            "-".join(filter(None, ("" if one_user else user, agent))) or name,
            None if number else source.root,
            key=(user, agent),
            keys=tuple(ordered),
        )
        for number, (user, agent) in enumerate(ordered)
    ]


def database(draft: Draft, file: Path) -> None:
    report, label = draft.source.report, draft.source.label(file)
    with draft.source.database(file) as db:
        with report.attempt(label):
            rows = filter(draft.site.owns, records.rows(db, "memory_documents"))
            for row in sorted(rows, key=lambda row: records.text(row, "path")):
                path = records.text(row, "path").lstrip("/")
                with report.attempt(origin := f"{path} in {label}"):
                    _document(draft, path, records.text(row, "content"), origin)
        with report.attempt(label):
            schedules.routines(draft, file, db)
        if records.has_table(db, "secrets"):
            report.left.add(CREDENTIALS, f"the secrets in {label}")
        _CONVERSATIONS.read(draft, file, db)


def _document(draft: Draft, path: str, content: str, origin: str) -> None:
    if is_credential_path(path):
        draft.source.report.left.add(CREDENTIALS, origin)
    elif path.upper() == "HEARTBEAT.MD":
        schedules.checklist(draft, origin, content)
    else:
        # No hidden names, which a search of notes would pass over.
        name = "/".join(part.lstrip(".") for part in path.removeprefix("memory/").split("/"))
        here = documents.destination(path) or documents.note_path(name)
        draft.write(here, content, origin)
        documents.note_move(draft, path, here)
