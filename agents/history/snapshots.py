"""Memory as each session has it. Holding it still keeps the session's prompt cacheable."""

from dataclasses import dataclass

from retinue.agents.base.merge import added_lines
from retinue.agents.history import sessions
from retinue.agents.history.database import Db


@dataclass(frozen=True)
class Snapshot:
    taken: dict[str, str]  # by path, for the system prompt
    added: dict[str, list[str]]  # lines that the session has yet to be told of


def catch_up(db: Db, session: str, current: dict[str, str]) -> Snapshot:
    """Additions made elsewhere become news; after any removal, memory is taken afresh."""
    rows = db.execute(
        "SELECT path, taken, coalesce(known, taken) FROM snapshots WHERE session = ?", (session,)
    ).fetchall()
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
    db.execute(
        "UPDATE snapshots SET known = ? WHERE session = ? AND path = ?"
        " AND coalesce(known, taken) = ?",
        (after, session, path, before),
    )


def drop(db: Db, session: str) -> None:
    db.execute("DELETE FROM snapshots WHERE session = ?", (session,))


def _take(db: Db, session: str, current: dict[str, str]) -> Snapshot:
    db.executemany(
        "REPLACE INTO snapshots VALUES (?, ?, ?, NULL)",
        [(session, path, text) for path, text in current.items()],
    )
    sessions.update(db, session, memory_from=sessions.next_seq(db, session), prefix="")
    return Snapshot(current, {})
