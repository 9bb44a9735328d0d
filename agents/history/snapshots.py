"""Memory as each session has it. Holding it still keeps the session's prompt cacheable."""

from dataclasses import dataclass

from retinue.agents.base.merge import added_lines
from retinue.agents.history import sessions, texts
from retinue.agents.history.database import Db


@dataclass(frozen=True)
class Snapshot:
    taken: dict[str, str]  # by path, for the system prompt
    added: dict[str, list[str]]  # lines that the session has yet to be told of


def catch_up(db: Db, session: str, current: dict[str, str]) -> Snapshot:
    """Additions made elsewhere become news; after any removal, memory is taken afresh."""
    rows = _rows(db, session)
    if len(rows) != len(current):
        return _take(db, session, current)
    added = {}
    for path, _, known in rows:
        if known != current[path]:
            if (lines := added_lines(known, current[path])) is None:
                return _take(db, session, current)
            learn(db, session, path, known, current[path])
            added[path] = lines
    return Snapshot({path: taken for path, taken, _ in rows}, added)


def learn(db: Db, session: str, path: str, before: str, after: str) -> None:
    """The session knows of this change, if it knew of all that came before it."""
    if (path, before) in ((path, known) for path, _, known in _rows(db, session)):
        where, place = "WHERE session = ? AND path = ?", (session, path)
        old = db.execute(f"SELECT known FROM snapshots {where}", place).fetchone()
        known = texts.keep_text(db, after, in_pieces=True)
        db.execute(f"UPDATE snapshots SET known = ? {where}", (known, *place))
        texts.drop(db, texts.in_text_cells(old))


def has_news(db: Db, session: str) -> bool:
    """Whether the session knows of changes that its system prompt lacks."""
    query = "SELECT 1 FROM snapshots WHERE session = ? AND known IS NOT NULL"
    return db.execute(query, (session,)).fetchone() is not None


def drop(db: Db, session: str) -> None:
    for cells in db.execute(
        "SELECT taken, known FROM snapshots WHERE session = ?", (session,)
    ).fetchall():
        texts.drop(db, texts.in_text_cells(cells))
    db.execute("DELETE FROM snapshots WHERE session = ?", (session,))


def _rows(db: Db, session: str) -> list[tuple[str, str, str]]:
    """Each file's path, its text as it was taken, and its text as the session knows it now."""
    query = "SELECT path, taken, known FROM snapshots WHERE session = ?"
    return [
        (path, texts.text(db, taken), texts.text(db, taken if known is None else known))
        for path, taken, known in db.execute(query, (session,)).fetchall()
    ]


def _take(db: Db, session: str, current: dict[str, str]) -> Snapshot:
    rows = [
        (session, path, texts.keep_text(db, text, in_pieces=True)) for path, text in current.items()
    ]
    drop(db, session)
    db.executemany("INSERT INTO snapshots VALUES (?, ?, ?, NULL)", rows)
    sessions.update(db, session, memory_from=sessions.next_seq(db, session))
    sessions.unbind_thinking(db, session)
    return Snapshot(current, {})
