"""Learning's place: which of the owner's words it has read, and which sessions it is owed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.history import safety
from retinue.agents.history.database import Db
from retinue.agents.history.safety import OwnWords

# A fork's copy of a message has its time and its text.
_UNREAD = """
    SELECT session, seq, at FROM messages AS said JOIN safe_messages USING (id)
    WHERE kind = 'owner' AND NOT EXISTS (
        SELECT 1 FROM learned CROSS JOIN messages AS read USING (session, seq)
        WHERE learned.at = said.at AND read.text = said.text AND rest IS NULL
    )
"""


@dataclass(frozen=True)
class Owed:
    session: str
    since: int  # the `seq` from which learning was on
    active: datetime


@dataclass(frozen=True)
class Piece:
    """A message of the owner's, or as much of it as one call can take."""

    said: OwnWords
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.said.text[self.start : self.end]

    @property
    def is_last(self) -> bool:
        return self.end >= len(self.said.text)


def flag(folder: Path) -> Path:
    """A file that is there while an agent has work owed, so that no database is opened to ask."""
    return disk.under(folder, "sessions/to-learn")


def raise_flag(folder: Path) -> None:
    if not (file := flag(folder)).exists():
        file.touch(mode=0o600)


def owe(db: Db, folder: Path, session: str, seq: int, now: datetime) -> None:
    """The owner has spoken, with learning on."""
    query = (
        "INSERT INTO to_learn VALUES (?, ?, ?) ON CONFLICT (session) DO UPDATE SET at = excluded.at"
    )
    db.execute(query, (session, seq, now.isoformat()))
    raise_flag(folder)


def release(db: Db, session: str) -> None:
    """What is unread in a session is now read only if the owner asks."""
    db.execute("DELETE FROM to_learn WHERE session = ?", (session,))


def owed(db: Db) -> list[Owed]:
    query = "SELECT id, since, at, updated FROM to_learn JOIN sessions ON id = session ORDER BY at"
    return [
        Owed(id, since, max(map(datetime.fromisoformat, times)))
        for id, since, *times in db.execute(query)
    ]


def with_unread(db: Db) -> list[str]:
    """Every session with anything unread, the oldest first."""
    query = f"SELECT session FROM ({_UNREAD}) GROUP BY session ORDER BY min(julianday(at))"
    return [session for (session,) in db.execute(query)]


def unread(db: Db, session: str, since: int) -> Iterator[Piece]:
    place = session, since
    seqs = {row["seq"] for row in db.execute(f"{_UNREAD} AND session = ? AND seq >= ?", place)}
    query = "SELECT seq, rest FROM learned WHERE session = ? AND seq >= ? AND rest IS NOT NULL"
    begun = dict(db.execute(query, place).fetchall())
    for said in safety.own_words(db, session, min(seqs)) if seqs else ():
        if said.seq in seqs:
            yield Piece(said, begun.get(said.seq, 0), len(said.text))


def stand(db: Db, session: str, pieces: list[Piece]) -> bool:
    """Whether none has been deleted, taken back or forgotten since it was read."""
    return {piece.said for piece in pieces} <= {*safety.own_words(db, session, pieces[0].said.seq)}


def mark_read(db: Db, session: str, pieces: Iterable[Piece]) -> None:
    rows = [(session, p.said.seq, p.said.at, None if p.is_last else p.end) for p in pieces]
    db.executemany("REPLACE INTO learned VALUES (?, ?, ?, ?)", rows)
