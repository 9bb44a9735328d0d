"""Finding the passages and messages that best answer a query."""

import contextlib
import heapq
import json
import math
import sqlite3
from dataclasses import dataclass
from datetime import date, datetime
from operator import itemgetter

from retinue.agents.base import ranking, words
from retinue.agents.base.outline import HEADING, STAMP
from retinue.agents.history import meanings, texts
from retinue.agents.history.database import Db

_WEIGHTS = (1, 2)  # the words themselves; a note's name and heading, and the date
_CANDIDATES = 50
_SHORTLIST = 3  # times the limit
SHARPNESS = 1.5  # so that one good match outweighs a run of poor ones
# In a conversation the answer often lacks the question's words, while the talk around it has
# them. So a message lends a share of its score to those at these distances, and the best one in a
# session lends a share to all the others.
SHARES = {-2: 0.2, -1: 0.3, 0: 1.0, 1: 0.5, 2: 0.3}
SESSION_SHARE = 0.5
NAMED_AUTHOR = 1.6
NOTE = 2.5  # a note has no neighbours to borrow from, and someone chose to write it down
_MEANING = 1.5  # what the very same meaning is worth, in words that occur only once
_COPIES = 3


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


@dataclass(frozen=True)
class Meaning:
    """How close, from 0 to 1, the nearest of `among` vectors are to the query, by their keys."""

    closeness: dict[int, float]
    among: int


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime

    def holds(self, at: str) -> bool:
        time = datetime.fromisoformat(at)  # a daily note has only a date
        return self.start <= time.replace(tzinfo=time.tzinfo or self.start.tzinfo) <= self.end

    def rows(self, db: Db) -> list[int]:
        """Those of the index: messages in order of time, then notes."""
        said = db.execute(
            "SELECT id, at FROM messages JOIN search_docsize USING (id) ORDER BY julianday(at), id"
        )
        noted = db.execute("SELECT id, at, text FROM passages JOIN notes USING (path)")
        dated = sorted((day, id) for id, at, text in noted for day in times_of(text, at))
        rows = (*said, *((-id, day) for day, id in dated))
        return list(dict.fromkeys(id for id, at in rows if self.holds(at)))


Hit = NoteHit | MessageHit
Place = tuple[str, int]  # a session, and a `seq` in it

_SELECT = """
    SELECT text, session, seq, at, coalesce(author, messages.role) AS author, marked
    FROM messages JOIN sessions ON sessions.id = session
"""
_MESSAGE = f"""{_SELECT} WHERE session = ? AND seq = ?
    AND EXISTS (SELECT 1 FROM search WHERE rowid = messages.id)  -- it has words, not forgotten
"""
_OUT_OF_VIEW = f"{_SELECT} WHERE messages.id = ? AND (session != ? OR seq < ?)"
_RUN_MESSAGE = f"{_SELECT} JOIN run_texts ON message = messages.id WHERE run_texts.id = ?"


def find(
    db: Db,
    query: str,
    limit: int,
    skip: Place = ("", 0),
    meaning: Meaning | None = None,
    period: Period | None = None,
) -> list[Hit]:
    """The best hits. `skip` is a session, and the `seq` from which the searcher has it in view."""
    words.check(query)
    terms = words.terms(query)
    matches = _match(db, terms, query, -1 if period else _CANDIDATES + limit)
    if meaning:
        matches = with_meaning(db, matches, meaning)
    if period:
        within = set(period.rows(db))
        matches = dict(
            [each for each in matches.items() if each[0] in within][: _CANDIDATES + limit]
        )
    matches = {id: score**SHARPNESS for id, score in matches.items()}
    notes = [(score * NOTE, _note(db, id)) for id, score in matches.items() if id < 0][:limit]
    # Someone who looks up a word or two wants those words, not the talk around them.
    places = _score_places(db, matches, with_neighbours=len(terms) > 2)
    messages = _messages(db, places, set(terms), limit, skip)
    messages = [each for each in messages if not period or period.holds(each[1].at)]
    hits = [hit for _, hit in heapq.nlargest(limit, notes + messages, key=itemgetter(0))]
    # Tasks say much the same again and again, so they come last, and displace few of the others.
    room = max(limit // 3, limit - len(hits))
    runs = _match(db, terms, query, -1 if period else room, "run_search")
    said = [_message(db, db.execute(_RUN_MESSAGE, (id,)).fetchone()) for id in runs]
    said = [hit for hit in said if hit.session != skip[0] or hit.seq < skip[1]]
    said = [hit for hit in said if not period or period.holds(hit.at)][:room]
    return [*hits[: limit - len(said)], *said]


def during(db: Db, period: Period, limit: int, skip: Place = ("", 0)) -> list[Hit]:
    """The first of what was said in a period, and then of what was noted."""
    hits: list[Hit] = []
    for id in period.rows(db):
        if len(hits) == limit:
            break
        if id < 0:
            hits.append(_note(db, id))
        elif row := db.execute(_OUT_OF_VIEW, (id, *skip)).fetchone():
            hits.append(_message(db, row))
    return hits


def with_meaning(db: Db, matches: dict[int, float], meaning: Meaning) -> dict[int, float]:
    """Closeness adds to BM25 in its units: it outweighs common words, and yields to rare ones."""
    rows = meanings.count(db)
    # While only some text has vectors, that text must not win by having them.
    is_whole = meaning.among >= rows
    covered = 1 if is_whole else min(meaning.among / max(meanings.distinct_texts(db), 1), 1)
    worth = _MEANING * math.log(1 + rows) * covered
    scores = dict(matches)
    for id, closeness in closeness_by_row(db, meaning).items():
        scores[id] = scores.get(id, 0) + worth * closeness
    return dict(sorted(scores.items(), key=itemgetter(1), reverse=True))


def closeness_by_row(db: Db, meaning: Meaning) -> dict[int, float]:
    rows = meanings.rows_of(db, meaning.closeness, _COPIES)
    return {id: meaning.closeness[key] for id, key in rows.items()}


def _message(db: Db, row: sqlite3.Row) -> MessageHit:
    return MessageHit(**dict(row) | {"text": texts.text(db, row["text"])})


def _score_places(db: Db, matches: dict[int, float], with_neighbours: bool) -> dict[Place, float]:
    rows = db.execute(
        "SELECT messages.id, session, seq FROM json_each(?) JOIN messages ON messages.id = value",
        (json.dumps(list(matches)),),
    )
    found = {(session, seq): matches[id] for id, session, seq in rows}
    best_in = {session: score for (session, _), score in reversed(found.items())}
    places: dict[Place, float] = {}
    for (session, seq), score in found.items():
        for distance, share in SHARES.items():
            if (place := (session, seq + distance)) in found or with_neighbours:
                places[place] = places.get(place, best_in[session] * SESSION_SHARE) + score * share
    return places


def _messages(
    db: Db, places: dict[Place, float], terms: set[str], limit: int, skip: Place
) -> list[tuple[float, Hit]]:
    hits: list[tuple[float, Hit]] = []
    for place in sorted(places, key=places.__getitem__, reverse=True):
        if len(hits) >= limit * _SHORTLIST:
            break
        in_view = place[0] == skip[0] and place[1] >= skip[1]
        if not in_view and (row := db.execute(_MESSAGE, place).fetchone()):
            hit = _message(db, row)
            named = not terms.isdisjoint(words.fold(hit.author).split())
            hits.append((places[place] * (NAMED_AUTHOR if named else 1), hit))
    return hits


def _match(
    db: Db, terms: list[str], query: str, limit: int, table: str = "search"
) -> dict[int, float]:
    if terms:
        rows = ranking.matches(db, table, _WEIGHTS, terms, limit)
    else:  # only symbols or emoji, which the index leaves out
        rows = db.execute(
            f"SELECT rowid, 1 FROM {table} WHERE instr(words, ?) ORDER BY rowid DESC LIMIT ?",
            (words.fold(query.strip()), limit),
        )
    return dict(rows.fetchall())


def _note(db: Db, id: int) -> Hit:
    query = "SELECT text, path, at FROM passages JOIN notes USING (path) WHERE id = ?"
    text, path, at = db.execute(query, (-id,)).fetchone()
    return NoteHit(text, path, max(times_of(text, at)))


def times_of(passage: str, saved: str) -> set[str]:
    """When a passage's lines were said. A stamp outlasts the line's move to another file."""
    times = set()
    for line in filter(str.strip, passage.splitlines()):
        if stamp := STAMP.search(line):
            times.add(stamp[1] if stamp[1] < saved[:10] and _is_a_day(stamp[1]) else saved)
        elif not HEADING.match(line):
            times.add(saved)
    return times or {saved}


def _is_a_day(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text).year > 1  # before which no zone can be applied
    return False
