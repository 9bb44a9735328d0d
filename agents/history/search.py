"""Finding the passages and messages that best answer a query."""

import heapq
import json
from collections import defaultdict
from dataclasses import dataclass

from retinue.agents.history import words
from retinue.agents.history.database import Db
from retinue.ipc.wire import RetinueError

MAX_QUERY_CHARS = 10_000

_CANDIDATES = 200
_LABEL_WEIGHT = 1.0
# In a conversation the answer often lacks the question's words, while the messages around it
# have them. So each message lends a share of its score to those at these distances.
_SHARES = {-2: 0.2, -1: 0.3, 1: 0.5, 2: 0.3}
_NAMED_AUTHOR = 1.6


@dataclass(frozen=True)
class NoteHit:
    text: str
    path: str
    at: str


@dataclass(frozen=True)
class MessageHit:
    text: str
    session: str
    seq: int
    at: str
    author: str
    marked: str | None


Hit = NoteHit | MessageHit


def find(db: Db, query: str, limit: int, skip: tuple[str, int] = ("", 0)) -> list[Hit]:
    """`skip` is a session, and the `seq` from which the searcher has it in view already."""
    if len(query) > MAX_QUERY_CHARS:
        raise RetinueError("too_large", f"A query may have {MAX_QUERY_CHARS:,} characters.")
    if not query.strip():
        raise RetinueError("invalid", "The query is empty. Give some words to look for.")
    terms = words.terms(query)
    matches = _match(db, terms, query, _CANDIDATES + limit)
    scores = defaultdict(float, {id: score for id, score in matches.items() if id < 0})
    named = {token for term in terms for token in term.split()}
    for source, id, distance, session, seq, author in _surroundings(db, list(matches)):
        # Someone who looks up one word wants that word, not the talk around it.
        if (session == skip[0] and seq >= skip[1]) or (len(terms) == 1 and id not in matches):
            continue
        is_named = author and not named.isdisjoint(words.fold(author).split())
        scores[id] += (
            matches[source] * _SHARES.get(distance, 1) * (_NAMED_AUTHOR if is_named else 1)
        )
    best = heapq.nlargest(limit, scores, key=lambda id: (scores[id], id))
    return [_hit(db, id) for id in best]


def _match(db: Db, terms: list[str], query: str, limit: int) -> dict[int, float]:
    if terms:
        rows = db.execute(
            "SELECT rowid, -bm25(search, 1, ?) AS score FROM search WHERE search MATCH ?"
            " ORDER BY score DESC, rowid DESC LIMIT ?",
            (_LABEL_WEIGHT, " OR ".join(f'"{term}"' for term in terms), limit),
        )
    else:  # only symbols or emoji, which the index leaves out
        rows = db.execute(
            "SELECT rowid, 1 FROM search WHERE instr(words, ?) ORDER BY rowid DESC LIMIT ?",
            (words.fold(query.strip()), limit),
        )
    return dict(rows.fetchall())


def _surroundings(db: Db, ids: list[int]) -> list[tuple[int, int, int, str, int, str | None]]:
    return db.execute(
        """
        SELECT found.id, near.id, near.seq - found.seq, near.session, near.seq, near.author
        FROM json_each(?) JOIN messages found ON found.id = value
        JOIN messages near ON near.session = found.session
            AND near.seq BETWEEN found.seq + ? AND found.seq + ?
        WHERE EXISTS (SELECT 1 FROM search WHERE rowid = near.id)
        """,
        (json.dumps(ids), min(_SHARES), max(_SHARES)),
    ).fetchall()


def _hit(db: Db, id: int) -> Hit:
    if id < 0:
        query = "SELECT text, path, at FROM passages JOIN notes USING (path) WHERE id = ?"
        return NoteHit(**db.execute(query, (-id,)).fetchone())
    query = """
        SELECT text, session, seq, at, coalesce(author, messages.role) AS author, marked
        FROM messages JOIN sessions ON sessions.id = session WHERE messages.id = ?
    """
    return MessageHit(**db.execute(query, (id,)).fetchone())
