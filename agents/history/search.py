"""Finding the passages and messages that best answer a query."""

import heapq
import json
from collections import defaultdict
from dataclasses import dataclass

from retinue.agents.history import words
from retinue.agents.history.database import Db
from retinue.ipc.wire import RetinueError

MAX_QUERY_CHARS = 10_000

_CANDIDATES = 100
_SHARPNESS = 1.5  # so that one good match outweighs a run of poor ones
# In a conversation the answer often lacks the question's words, while the talk around it has
# them. So a message lends a share of its score to those at these distances, and the best one in a
# session lends a share to all the others.
_SHARES = {-2: 0.2, -1: 0.3, 0: 1.0, 1: 0.5, 2: 0.3}
_SESSION_SHARE = 0.5
_NAMED_AUTHOR = 1.6
_NOTE = 2.5  # a note has no neighbours to borrow from, and someone chose to write it down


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
    scores = {id: score * _NOTE for id, score in matches.items() if id < 0}
    scores |= _score_messages(db, matches, terms, skip)
    best = heapq.nlargest(limit, scores, key=lambda id: (scores[id], id))
    return [_hit(db, id) for id in best]


def _score_messages(
    db: Db, matches: dict[int, float], terms: list[str], skip: tuple[str, int]
) -> dict[int, float]:
    lent: defaultdict[tuple[int, str, str | None], float] = defaultdict(float)
    best_in: defaultdict[str, float] = defaultdict(float)
    for source, id, distance, session, seq, author in _surroundings(db, list(matches)):
        in_view = session == skip[0] and seq >= skip[1]
        # Someone who looks up a word or two wants those words, not the talk around them.
        if not in_view and (id in matches or len(terms) > 2):
            lent[id, session, author] += matches[source] * _SHARES[distance]
            best_in[session] = max(best_in[session], matches[source])
    named = set(terms)
    return {
        id: (score + best_in[session] * _SESSION_SHARE)
        * (_NAMED_AUTHOR if author and named & set(words.fold(author).split()) else 1)
        for (id, session, author), score in lent.items()
    }


def _match(db: Db, terms: list[str], query: str, limit: int) -> dict[int, float]:
    if terms:
        rows = db.execute(
            "SELECT rowid, -bm25(search) AS score FROM search WHERE search MATCH ?"
            " ORDER BY score DESC, rowid DESC LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), limit),
        )
    else:  # only symbols or emoji, which the index leaves out
        rows = db.execute(
            "SELECT rowid, 1 FROM search WHERE instr(words, ?) ORDER BY rowid DESC LIMIT ?",
            (words.fold(query.strip()), limit),
        )
    return {id: score**_SHARPNESS for id, score in rows}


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
