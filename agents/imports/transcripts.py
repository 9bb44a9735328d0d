"""Readers of conversations. What the two sides said is kept, and the steps between are not."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from retinue.agents.core.messages import Role
from retinue.agents.history.sessions import Said
from retinue.agents.imports import records
from retinue.agents.imports.draft import Draft, DraftSession
from retinue.agents.imports.report import EMPTY

STEPS = "Tool calls, thinking, system messages and images in the transcripts of"

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}
_ENCODED = "\0json:"  # how Hermes marks a list of blocks in a text column


def log(draft: Draft, file: Path) -> None:
    """Read one conversation in JSON Lines."""
    id = file.name.partition(".jsonl")[0]
    if id in draft.transcripts or id.endswith(".trajectory"):
        return  # a second record of a conversation, which is reported as left
    lines = list(records.lines(draft.source, file))
    title = records.text(lines[0], "metadata.title") if lines else ""
    _add(draft, file, str(file), title or draft.titles.get(id, ""), lines)
    if str(file) not in draft.transcripts:
        draft.source.report.left.add(EMPTY, draft.source.label(file))


def index(draft: Draft, file: Path) -> None:
    """Read the titles of the logs beside it."""
    match records.load(draft.source, file):
        case dict(by_id) if "sessions" not in by_id:
            found = [(records.text(each, "sessionId") or id, each) for id, each in by_id.items()]
        case listed:
            sessions = listed if isinstance(listed, list) else records.items(listed, "sessions")
            found = [(records.text(each, "id"), each) for each in sessions]
    draft.titles |= {id: records.text(each, "title", "label") for id, each in found}


@dataclass(frozen=True)
class Tables:
    """The reader of a database with one table of conversations and one of their messages."""

    sessions: str
    messages: str
    order: str

    def __call__(self, draft: Draft, file: Path) -> None:
        with draft.source.database(file) as db:
            self.read(draft, file, db)

    def read(self, draft: Draft, file: Path, db: sqlite3.Connection) -> None:
        report, label = draft.source.report, draft.source.label(file)
        heads = {
            records.text(row, "id", "session_id"): row for row in records.rows(db, self.sessions)
        }
        by_session: dict[str, list[object]] = {}
        with report.attempt(label):  # what comes before a damaged page is kept
            for row in records.rows(db, self.messages, order=self.order, required=True):
                id = records.text(row, "session_id", "conversation_id")
                if not draft.site.owns(heads.get(id)):
                    continue
                if records.get(row, "active") == 0 and not records.get(row, "compacted"):
                    report.left.add("Messages that were taken back, in", label)
                    continue
                with report.attempt(f"a message in {label}"):
                    by_session.setdefault(id, []).append(_unpacked(row))
        for id, rows in by_session.items():
            _add(draft, file, id, records.text(heads.get(id), "title", "display_name"), rows)


def _unpacked(row: object) -> object:
    """The message in a row. OpenClaw's each hold a line of its logs, compressed if it is long."""
    if isinstance(packed := records.get(row, "event_zstd"), bytes):
        return json.loads(records.decompress(packed))
    return json.loads(event) if (event := records.text(row, "event_json")) else row


def _add(draft: Draft, file: Path, id: str, title: str, lines: Iterable[object]) -> None:
    label = draft.source.label(file)
    if messages := list(_said(draft, file, lines)):
        draft.transcripts[id] = DraftSession(draft.clean(title, label), messages)


def _said(draft: Draft, file: Path, lines: Iterable[object]) -> Iterator[Said]:
    label = draft.source.label(file)
    at = datetime.fromtimestamp(file.lstat().st_mtime, UTC)  # until a line has a time
    for line in lines:
        at = records.time(records.text(line, "timestamp", "created_at"), draft.zone) or at
        message = records.get(line, "message") or line
        speaker = records.text(message, "role").strip()
        text, is_whole = _words(records.get(message, "content"))
        if not (speaker or text):  # a header, or a change of model
            continue
        role = _ROLES.get(speaker.lower())
        if not (role and is_whole) or records.get(message, "tool_calls"):
            folder = f"{draft.source.label(file.parent)}/"
            draft.source.report.left.add(STEPS, folder if ".jsonl" in file.name else label)
        if role and text.strip():
            yield Said(role, draft.clean(text, label), at)


def _words(content: object) -> tuple[str, bool]:
    """A message's text, and whether that is all of it."""
    if isinstance(content, str) and content.startswith(_ENCODED):
        try:
            content = json.loads(content.removeprefix(_ENCODED))
        except ValueError:
            return "", False
    if not isinstance(content, list | dict):
        return "" if content is None else str(content), True
    blocks = content if isinstance(content, list) else [content]
    texts = [block if isinstance(block, str) else records.text(block, "text") for block in blocks]
    return "\n\n".join(filter(None, texts)), all(texts)
