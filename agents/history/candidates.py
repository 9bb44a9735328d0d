"""The safe text that shares words or meaning with a message, with the talk around it."""

import json
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from retinue.agents.base import words
from retinue.agents.history import search, texts
from retinue.agents.history.database import Db
from retinue.agents.history.evidence import Clue

_LOOKED_AT, _MATCHES, _LENDERS = 500, 30, 8
_RETELLINGS, _RETOLD = 3, 0.5  # how many count in full, and the share of its score for any other
_USUAL_CHARS = 200
_LENGTH_MATTERS = 0.15

_COLUMNS = "messages.id, text, at, session, seq, role, author"
_MATCHED = f"""
    SELECT {_COLUMNS} FROM json_each(?) CROSS JOIN safe_messages ON safe_messages.id = value
    CROSS JOIN messages ON messages.id = value WHERE session != ? OR seq < ?
"""
# Steps with tools lie between a question and its answer, so neighbours go by what has words.
_AROUND = f"""
    SELECT {_COLUMNS} FROM messages CROSS JOIN safe_messages USING (id)
    CROSS JOIN search_docsize USING (id)  -- it is not forgotten
    WHERE session = ? AND seq BETWEEN ? AND ? ORDER BY seq
"""
_REACH = 6
_NOTE = "SELECT -id AS id, text, at, path FROM passages JOIN notes USING (path) WHERE id = ?"


@dataclass
class Candidate:
    id: int  # its row in the index
    cell: str | bytes
    at: str
    path: str | None = None
    session: str | None = None
    seq: int | None = None
    role: str | None = None
    author: str | None = None
    score: float = 0

    def text(self, db: Db) -> str:
        return texts.text(db, self.cell)

    @property
    def said_at(self) -> str:
        return max(search.times_of(str(self.cell), self.at)) if self.path else self.at

    @property
    def names(self) -> list[str]:
        """Its author's, as terms."""
        return words.fold(self.author or "").split()


def find(
    db: Db, clues: Sequence[Clue], in_view: search.Place, meaning: search.Meaning | None
) -> list[Candidate]:
    """Best first. `in_view` is a session, and the `seq` from which the model already has it."""
    scores: dict[int, float] = defaultdict(float)
    for clue in clues:
        for id in clue.rows:
            scores[id] += clue.rarity
    if meaning:
        scores = search.with_meaning(db, scores, meaning)
    ranked = sorted(scores, reverse=True)  # of equals, the newest
    ranked.sort(key=scores.__getitem__, reverse=True)
    notes = [_candidate(db.execute(_NOTE, (-id,)).fetchone()) for id in _first_notes(ranked)]
    said, retold = _distinct(db, ranked[:_LOOKED_AT], in_view, clues)
    said += retold
    for each in (*notes, *said):
        each.score = (scores[each.id] * _brevity(db, each)) ** search.SHARPNESS
    for each in retold:
        each.score *= _RETOLD
    for note in notes:
        note.score *= search.NOTE
    said = _with_neighbours(db, sorted(said, key=lambda each: -each.score), in_view)
    terms = {clue.term for clue in clues}
    for each in said:
        each.score *= 1 if terms.isdisjoint(each.names) else search.NAMED_AUTHOR
    return sorted([*notes, *said], key=lambda each: (each.score, each.at), reverse=True)


def _first_notes(ranked: list[int]) -> Iterator[int]:
    return islice((id for id in ranked if id < 0), _MATCHES // 2)


def _distinct(
    db: Db, ids: list[int], in_view: search.Place, clues: Sequence[Clue]
) -> tuple[list[Candidate], list[Candidate]]:
    """Of messages that say the same, the first. Set apart are the agent's many alike matches.

    Each recall leads to another such reply, and together they would crowd out their source.
    """
    seen, alike = set(), Counter[tuple[bool, ...]]()
    said, retold = list[sqlite3.Row](), list[sqlite3.Row]()
    for row in db.execute(_MATCHED, (json.dumps(ids), *in_view)):
        if row["text"] in seen:
            continue
        seen.add(row["text"])
        is_own = row["role"] == "assistant" and not row["author"]
        alike[match := tuple(row["id"] in clue.rows for clue in clues)] += is_own
        (retold if is_own and alike[match] > _RETELLINGS else said).append(row)
        if len(said) == _MATCHES:
            break
    return [*map(_candidate, said)], [*map(_candidate, retold[: _MATCHES - len(said)])]


def _candidate(row: sqlite3.Row) -> Candidate:
    fields = dict(row)
    return Candidate(cell=fields.pop("text"), **fields)


def _brevity(db: Db, candidate: Candidate) -> float:
    """A long text holds more words by chance."""
    size = texts.size(db, candidate.cell)
    return math.pow(_USUAL_CHARS / max(size, _USUAL_CHARS), _LENGTH_MATTERS)


def _with_neighbours(db: Db, matches: list[Candidate], in_view: search.Place) -> list[Candidate]:
    own = {each.id: each.score for each in matches}
    best_in = {each.session: each.score for each in reversed(matches)}
    found = {each.id: each for each in matches}
    for each in matches:
        each.score += best_in[each.session] * search.SESSION_SHARE
    for lender in matches[:_LENDERS]:
        seq, session = lender.seq or 0, lender.session
        last = min(seq + _REACH, in_view[1] - 1) if session == in_view[0] else seq + _REACH
        rows = db.execute(_AROUND, (session, seq - _REACH, last)).fetchall()
        before = sum(row["seq"] < seq for row in rows)
        for distance, row in enumerate(rows, -before):
            if distance and (share := search.SHARES.get(distance)):
                if row["id"] not in found:
                    found[row["id"]] = _candidate(row)
                    found[row["id"]].score = best_in[session] * search.SESSION_SHARE
                found[row["id"]].score += own[lender.id] * share
    return list(found.values())
