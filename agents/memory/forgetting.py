"""Removing a fact from everything that a model could be shown.

Forgetting leaves the owner's own records, the versions and transcripts, so that it can be undone.
Purging erases the fact from those too.
"""

import contextlib
import json
import os
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from retinue.agents.base import disk
from retinue.agents.core.messages import Block, Context, Image, Text, Thinking, ToolCall, ToolResult
from retinue.agents.history import (
    changes,
    index,
    meanings,
    queued,
    recalled,
    safety,
    sent,
    sessions,
    snapshots,
    taken_back,
    texts,
    upkeep,
)
from retinue.agents.history.changes import Author
from retinue.agents.history.database import Db
from retinue.agents.memory import lookup, retellings
from retinue.agents.profile.files import Files
from retinue.agents.profile.targets import TRUSTED, Targets
from retinue.ipc.text import Phrase
from retinue.ipc.wire import RetinueError

GAP = "[forgotten]"
MIN_CHARS = 2

_FIRST_WORDS = f"""
    SELECT session, text, json_extract(attachments, '$[0]')
    FROM sessions JOIN messages ON session = sessions.id AND seq = {taken_back.TITLE_SEQ}
"""
_MESSAGES = "SELECT id, session, seq, text, attachments FROM messages"
_PROSE = (
    ("sessions", "title"),
    ("sessions", "marked"),
    ("changes", "origin"),
    ("changes", "comment"),
    ("audit", "detail"),
    ("turns", "error"),
    ("runs", "text"),
    ("notifications", "title"),
    ("notifications", "text"),
    ("notifications", "task"),
)


@dataclass(frozen=True)
class Line:
    path: str
    text: str


@dataclass(frozen=True)
class Forgotten:
    lines: list[Line]
    versions: list[int]
    sessions: list[str]
    purged: bool


class Fact(Phrase):
    def __init__(self, text: str) -> None:
        if len(text.strip()) < MIN_CHARS or "\n" in text.strip():
            raise RetinueError("invalid", "Say what to forget: some words from one line of memory.")
        super().__init__(text)
        self.text = text

    def cut_from(self, text: str) -> str:
        return "\n".join(line for line in text.split("\n") if not self.is_in(line))

    def blanked(self, value: Any) -> Any:
        """A JSON value in which each line that holds the fact is replaced."""
        if isinstance(value, str) and self.is_in(value):
            return "\n".join(GAP if self.is_in(line) else line for line in value.split("\n"))
        if isinstance(value, list):
            return [self.blanked(item) for item in value]
        if isinstance(value, dict):
            return {key: self.blanked(item) for key, item in value.items()}
        return value


def forget(
    db: Db, targets: Targets, files: Files, fact: Fact, purge: bool, dry_run: bool
) -> Forgotten:
    lines = []
    for path in (*targets.all(), TRUSTED):
        with contextlib.suppress(RetinueError):  # what cannot be read is never in a prompt
            text = files.read(db, path) or ""
            lines += [Line(path, line) for line in text.split("\n") if fact.is_in(line)]
    if not dry_run:
        author = Author("owner", comment="forget", run=os.urandom(6).hex())
        for path in dict.fromkeys(line.path for line in lines):
            files.write(db, path, fact.cut_from, author)
        files.notice(db)
        lookup.refresh(db, targets)
        _stop_recalling(db, fact)  # while the proposals still show where it came from
        _withdraw_proposals(db, fact)
        _stop_sending(db, fact)
        _drop_findings(db, fact)
    versions, transcripts = _versions_with(db, fact), _messages_with(db, fact)
    held_by = [*transcripts.values(), *_noted(db, fact), *(_sending(db, fact) if dry_run else ())]
    copies = sent.holding(db, fact.is_in)
    held_by += copies.values()
    if purge and not dry_run:
        for id in copies:
            sent.drop(db, id)
        _purge(db, fact, versions)
    # On a dry run too, since after a hindered purge it finds nothing that asks for another.
    hindrance = upkeep.finish_reclaiming(db) if purge else None
    if hindrance and not (dry_run and (lines or versions or held_by)):
        raise RetinueError(
            "storage",
            f"What was purged or deleted is out of use, but traces stay in the database's files, "
            f"because {hindrance}. Run this again once that is over.",
        )
    return Forgotten(lines, versions, list(dict.fromkeys(held_by)), purge and not dry_run)


def _withdraw_proposals(db: Db, fact: Fact) -> None:
    """Or approving all that waits would bring the fact back."""
    for change in (*changes.newest(db, "proposed"), *changes.newest(db, "conflicted")):
        contents = changes.contents(db, change.id)
        before, after = (_cut(fact, content) for content in contents)
        if (before, after) == contents:
            continue
        if (before or None) == (after or None):
            changes.withdraw(db, change.id)
        else:
            changes.set_contents(db, change.id, before, after)


def _sending(db: Db, fact: Fact) -> list[str]:
    """The sessions that would send it, if only in an attachment, a tool step or a summary."""
    return [
        session.id
        for session in sessions.recent(db, with_tasks=True)
        if fact.is_in(session.summary)
        or fact.is_in(session.draft)
        or _rewritten(db, fact, session.id)
    ]


def _rewritten(db: Db, fact: Fact, session: str) -> dict[int, tuple[Block, ...]]:
    """The session's messages that hold the fact, as they are to be sent without it."""
    return {
        seq: blocks
        for seq, message in sessions.messages(db, session, queued.LOWEST_SEQ).items()
        if (blocks := tuple(filter(None, (_without(fact, block) for block in message.blocks))))
        != message.blocks
    }


def _stop_sending(db: Db, fact: Fact) -> None:
    for session in sessions.recent(db, with_tasks=True):
        for seq, blocks in _rewritten(db, fact, session.id).items():
            sessions.resend_as(db, session.id, seq, blocks)
        if fact.is_in(session.summary):
            sessions.update(db, session.id, summary=fact.blanked(session.summary))
            sessions.unbind_thinking(db, session.id)
        if fact.is_in(session.draft):  # left by a kill, and sent when the session goes on
            sessions.update(db, session.id, draft=fact.blanked(session.draft))
    holds = cache(lambda cell: fact.is_in(texts.text(db, cell)))  # most sessions share a few
    rows = db.execute("SELECT session, taken, known FROM snapshots").fetchall()
    for id in {id for id, *cells in rows if any(map(holds, cells))}:
        snapshots.drop(db, id)


def _stop_recalling(db: Db, fact: Fact) -> None:
    def places(messages: set[int]) -> set[tuple[str, int]]:
        query = "SELECT session, seq FROM messages WHERE id = ?"
        return {tuple(db.execute(query, (id,)).fetchone()) for id in messages}

    quoting = set(_messages_with(db, fact))
    retelling = retellings.find(db, fact.text, _versions_with(db, fact), quoting)
    for message in quoting:
        index.remove_message(db, message)
        meanings.remove(db, message)
    safety.withdraw(db, places(retelling))
    # What was recalled of a long message may hold only a part of the words.
    gone = places(quoting | retelling)
    recalled.withdraw(db, lambda passage: (passage.session, passage.seq) in gone)


def _drop_findings(db: Db, fact: Fact) -> None:
    """Keep it from the next pulse, which sees the last report, and from news of notifications."""
    db.create_function("holds", 1, fact.is_in)
    db.execute("DELETE FROM findings WHERE holds(text) OR holds(id) OR holds(due)")
    db.execute("UPDATE surveys SET state = ? WHERE holds(state)", (GAP,))
    db.execute("UPDATE notifications SET forgotten = 1 WHERE holds(text) OR holds(title)")


def _without(fact: Fact, block: Block) -> Block | None:
    match block:
        case Context(source="recall"):
            return recalled.without(block, lambda p: any(map(fact.is_in, (p.text, p.author))))
        case Text() | Context() | ToolResult():
            return replace(block, text=fact.blanked(block.text))
        case ToolCall():
            return replace(block, input=fact.blanked(block.input))
        case Thinking():  # signed, so it cannot be edited
            return None if fact.is_in(block.text) else block
        case Image():
            return block


def _messages_with(db: Db, fact: Fact) -> dict[int, str]:
    rows = db.execute("SELECT id, session, text FROM messages")
    return {id: session for id, session, text in rows if fact.is_in(texts.text(db, text))}


def _noted(db: Db, fact: Fact) -> list[str]:
    """The sessions whose audit entries, runs, notifications or attachments' names hold it."""
    rows = db.execute(
        "SELECT session, detail FROM audit UNION ALL SELECT session, text FROM runs"
        " UNION ALL SELECT session, text FROM notifications"
        " UNION ALL SELECT session, value FROM messages, json_each(attachments)"
    )
    return [session for session, text in rows if session and fact.is_in(text)]


def _versions_with(db: Db, fact: Fact) -> list[int]:
    @cache  # one change's result is the next one's start
    def holds(cell: bytes | int | None) -> bool:
        return _cut(fact, content := texts.content(db, cell)) != content

    rows = db.execute("SELECT id, before, after FROM changes")
    return [id for id, *cells in rows if any(map(holds, cells))]


def _cut(fact: Fact, content: bytes | None) -> bytes | None:
    with contextlib.suppress(RetinueError):
        if fact.is_in((document := disk.document(content, "")).text):
            return document.encode(fact.cut_from(document.text))
    return content


def _purge(db: Db, fact: Fact, versions: list[int]) -> None:
    for id in versions:
        before, after = changes.contents(db, id)
        changes.set_contents(db, id, _cut(fact, before), _cut(fact, after))
    for session, text, name in db.execute(_FIRST_WORDS).fetchall():
        # A title is the start of this, cut anywhere.
        if fact.is_in(texts.text(db, text).strip() or name):
            sessions.update(db, session, title=GAP)
    for id, session, seq, cell, attached in db.execute(_MESSAGES).fetchall():
        text, names = said = texts.text(db, cell), json.loads(attached)
        if (kept := (fact.blanked(text), fact.blanked(names))) != said:
            row = texts.keep_text(db, kept[0]), json.dumps(kept[1]), id
            db.execute("UPDATE messages SET text = ?, attachments = ? WHERE id = ?", row)
            texts.drop(db, texts.in_text_cells([cell]))
            if names:  # an image cannot be searched, so it goes by its name and the words beside it
                blocks = sessions.messages(db, session, seq)[seq].blocks
                blanked = [Context(GAP) if isinstance(each, Image) else each for each in blocks]
                sessions.resend_as(db, session, seq, blanked)
    db.create_function("blanked", 1, fact.blanked)
    for table, column in _PROSE:
        db.execute(
            f"UPDATE {table} SET {column} = blanked({column}) WHERE {column} != blanked({column})"
        )
    upkeep.owe_reclaiming(db)
