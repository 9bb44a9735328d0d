"""Choosing what to recall for a message: the few passages that bear on it, and mostly none."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from retinue.agents.base import secrets, words
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.messages import Passage
from retinue.agents.history import candidates, evidence, index, meanings, recalled, search, texts
from retinue.agents.history.candidates import Candidate
from retinue.agents.history.database import Db
from retinue.agents.history.evidence import Clue
from retinue.agents.memory import lookup
from retinue.agents.profile.targets import SHARED, Targets

MAX_CHARS = 2400  # of the whole block

_SHORTLIST = 22
_BRIEF = 100  # characters
_MESSAGE_CHARS = 700
_LONG_MESSAGES, _SCANNED_CHARS = 4, 20_000
_QUERY_END = 600  # of a long message, what it asks stands at the start or the end
_WORDY = 28.0  # past this weight, a message is about several things, and need not match in all
_MEANING = 1.4  # the share of a message's words that the very same meaning stands for
_FAINT = 0.2  # of the best score
_SAME_SUBJECT = 0.25  # of the best passage's shared words
_ASKED = 0.7  # of the usual evidence is enough for a question

_QUESTION_MARK = re.compile("[?？؟]")
_QUESTION = re.compile(rf"(?:[^.!。！\n]|\.(?=\S))*{_QUESTION_MARK.pattern}\s*")


@dataclass(frozen=True)
class _Find:
    source: Candidate
    text: str
    shared: float  # the weight of the words that it has in common with the message
    is_relevant: bool

    @property
    def asks(self) -> bool:
        """Whether it is nothing but a question."""
        is_asking = _QUESTION_MARK.match(self.text[-1:]) and _QUESTION.fullmatch(self.text)
        return bool(is_asking) and not self.source.path


def query_of(message: str) -> str | None:
    """What to search for. A word or two is a greeting or a reply, unless it asks."""
    if len(message) > 2 * _QUERY_END:
        message = f"{message[:_QUERY_END]}\n{message[-_QUERY_END:]}"
    needed = 1 if _QUESTION_MARK.search(message) else 3
    return message if len(words.indexed(message).split()) >= needed else None


def choose(
    db: Db,
    targets: Targets,
    query: str,
    in_view: search.Place,
    is_known: Callable[[str], bool],
    zone: ZoneInfo,
    meaning: search.Meaning | None = None,
) -> list[Passage]:
    """The passages, newest source first. `is_known` says whether the model has a text already."""
    lookup.refresh(db, targets)
    clues = evidence.clues(db, query, rows := meanings.count(db))
    enough = evidence.enough(rows) * (_ASKED if _QUESTION_MARK.search(query) else 1)
    if sum(clue.weight for clue in clues) < enough:
        return []
    close = search.closeness_by_row(db, meaning) if meaning else {}
    shortlist = candidates.find(db, clues, in_view, meaning)
    finds = list(_examine(db, shortlist, clues, close, enough))
    if not any(each.is_relevant and not is_known(each.text) for each in finds):
        return []
    asked = set(words.terms(query))
    ranked = _ranked([each for each in finds if _tells(each, asked)], zone)
    return _fitted([each for each in ranked if not is_known(each.text)], zone)


def _ranked(finds: Sequence[_Find], zone: ZoneInfo) -> list[_Find]:
    """Those worth sending, in the order in which they get room."""
    questions = [each for each in finds if each.asks]
    if not (told := [each for each in finds if not each.asks]):
        return questions
    # The latest word on a subject may correct the others, in fewer words than they had.
    least = _SAME_SUBJECT * max(each.shared for each in told)
    on_subject = (each for each in told if each.shared >= least)
    latest = max(on_subject, key=lambda each: _time(each.source, zone))
    faint = _FAINT * told[0].source.score
    return [latest, *(each for each in (*told, *questions) if each.source.score >= faint)]


def _examine(
    db: Db,
    shortlist: Sequence[Candidate],
    clues: Sequence[Clue],
    close: dict[int, float],
    enough: float,
) -> Iterator[_Find]:
    total, long = sum(clue.weight for clue in clues), 0
    for each in shortlist[:_SHORTLIST]:
        if each.path == SHARED:  # it is in the prompt, and must stay out of this agent's archives
            continue
        if long >= _LONG_MESSAGES and texts.size(db, each.cell) > _SCANNED_CHARS:
            continue  # as below, but without reading it
        held, text = [clue for clue in clues if each.id in clue.rows], each.text(db)
        if len(text) > _MESSAGE_CHARS and not each.path:
            if (long := long + 1) > _LONG_MESSAGES:
                continue
            stems = " ".join(_stem(clue.term) for clue in held)
            text = words.excerpt(secrets.mask(text[:_SCANNED_CHARS]), stems, _MESSAGE_CHARS)
        folded, date = words.fold(text), index.spoken_date(each.at).lower().split()
        # The index also matches a date, a note's heading, and words outside the excerpt.
        shown = {
            clue.term
            for clue in held
            if all(part in folded for part in _stem(clue.term).split())
            or (each.path and clue.term not in date)
        }
        shown.update(each.names)
        shared = sum(clue.weight for clue in clues if clue.term in shown)
        shared = max(shared, total * min(close.get(each.id, 0) * _MEANING, 1))
        # The weight of the shared words, times the share of the message's weight that they are.
        is_relevant = shared * shared / min(total, _WORDY) >= enough
        yield _Find(
            each, recalled.one_line(secrets.mask(without_hidden(text))), shared, is_relevant
        )


def _stem(term: str) -> str:
    """The start of a word, which its other forms are likely to share."""
    return term if " " in term else term[: max(3, len(term) - 3)]


def _tells(find: _Find, asked: set[str]) -> bool:
    """Whether it adds to the message, which the same question or an "ok" does not."""
    if len(find.text) > _BRIEF and not find.asks:
        return True
    news = set(words.terms(find.text)) - asked
    if find.asks:
        return find.is_relevant and len(news) >= 3
    return len(news) >= (1 if find.is_relevant else 2)


def _fitted(finds: Sequence[_Find], zone: ZoneInfo) -> list[Passage]:
    """As many of the best as there is room for."""
    chosen: dict[str, tuple[datetime, Passage]] = {}
    used = 0
    for each in finds:
        if each.text not in chosen and used + len(each.text) < MAX_CHARS:
            chosen[each.text] = (at := _time(each.source, zone)), _passage(each, at)
            if (size := len(recalled.block(_in_order(chosen)).text)) > MAX_CHARS:
                del chosen[each.text]
            else:
                used = size
    return _in_order(chosen)


def _in_order(chosen: dict[str, tuple[datetime, Passage]]) -> list[Passage]:
    def source(passage: Passage) -> str:
        return passage.session or f"{passage.path} {passage.date}"

    latest = {source(p): at for at, p in sorted(chosen.values(), key=lambda c: c[0])}
    in_turn = sorted((passage for _, passage in chosen.values()), key=lambda p: p.seq or 0)
    return sorted(in_turn, key=lambda p: (latest[source(p)], source(p)), reverse=True)


def _passage(find: _Find, at: datetime) -> Passage:
    source = find.source
    speaker = source.author or ("Owner" if source.role == "user" else "You")
    author = None if source.path else recalled.one_line(without_hidden(speaker))[:40]
    return Passage(find.text, str(at.date()), source.path, source.session, source.seq, author)


def _time(source: Candidate, zone: ZoneInfo) -> datetime:
    at = datetime.fromisoformat(source.said_at)
    return at.astimezone(zone) if at.tzinfo else at.replace(tzinfo=zone)
