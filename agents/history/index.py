"""Keeping the search index in step with messages and notes."""

import re
from collections.abc import Iterator
from datetime import datetime

from retinue.agents.history.database import Db
from retinue.agents.history.words import indexed

PASSAGE_CHARS = 800

_PASSAGE_START = re.compile(r"\n\s*\n|\n(?=#|[-*+] |\d+\. )")
_PIECE = re.compile(rf".{{1,{PASSAGE_CHARS}}}(?:\n|\Z)|.{{1,{PASSAGE_CHARS}}}\S{{0,80}}", re.DOTALL)


def add_message(db: Db, id: int, text: str, at: str) -> None:
    if text.strip():
        _add(db, id, text, _spoken_date(at))


def remove_message(db: Db, id: int) -> None:
    db.execute("DELETE FROM search WHERE rowid = ?", (id,))


def note_stamps(db: Db) -> dict[str, str]:
    return dict(db.execute("SELECT path, stamp FROM notes").fetchall())


def remove_note(db: Db, path: str) -> None:
    db.execute("DELETE FROM notes WHERE path = ?", (path,))


def add_note(db: Db, path: str, stamp: str, at: str, text: str) -> None:
    db.execute("INSERT INTO notes VALUES (?, ?, ?)", (path, stamp, at))
    name, heading = path.removeprefix("memory/").removesuffix(".md"), ""
    for passage in _passages(text):
        if passage.startswith("#"):
            heading = passage.partition("\n")[0]
        cursor = db.execute("INSERT INTO passages VALUES (NULL, ?, ?)", (path, passage))
        _add(db, -(cursor.lastrowid or 0), passage, f"{name} {heading} {_spoken_date(at)}")


def _add(db: Db, rowid: int, text: str, labels: str) -> None:
    query = "INSERT INTO search (rowid, words, labels) VALUES (?, ?, ?)"
    db.execute(query, (rowid, indexed(text), indexed(labels)))


def _passages(text: str) -> Iterator[str]:
    """Paragraphs and list items, the long ones cut between lines or words."""
    for paragraph in _PASSAGE_START.split(text):
        yield from filter(None, map(str.strip, _PIECE.findall(paragraph)))


def _spoken_date(at: str) -> str:
    day = datetime.fromisoformat(at)
    return f"{day.day} {day:%B %Y}"
