"""What the owner's message says word for word, and what it names. Where in doubt, it does not.

A doubt costs one approval, whereas a fragment that passed could leave out a "not".
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from retinue.agents.base import words
from retinue.agents.base.screening import without_hidden

_KEYWORD_LETTERS = 5
_STOPS = ".。।۔։።။។"
_END = re.compile(rf"[{_STOPS[1:]}！？؟॥]++ ?|[.!?]++ ")
_ENCLOSED = re.compile(
    r"""["“„«»「『][^"“”„«»」』]*+["“”«»」』]?|[(\[（][^)\]）]*+|(?<!\w)['‘].*?(?:['’](?!\w)|$)"""
)
# What opens and what closes those that can hold their like. After „, a “ closes.
_NESTING = {"([（": ")]）", "«": "»", "「『": "」』", "“": "”„"}
# Abbreviations that have the shape of a word: "Prof. Lee" looks just like "York. Lee", so no rule
# could stand in for this list. It can only make a write wait.
_TITLES = frozenset(
    """
    prof rev gen capt col sen rep gov hon etc inc approx sra srta dra mme mlle dott sig avv ing
    bzw evtl dhr mevr проф тов гос ул им
    """.split()  # noqa: SIM905
)


def is_quoted(line: str, said: str) -> bool:
    """Whether a line is whole sentences of a message. A bullet or a last full stop may differ."""
    (said, starts, ends), line = _sentences(said), _plain(line)
    forms = {form.rstrip(_STOPS) for form in (line, line.removeprefix("- "))} - {""}
    return any(
        start + len(form) in ends and said.startswith(form, start)
        for form in forms
        for start in starts
    )


def mentions(said: str, name: str) -> bool:
    """Whether a message holds a name whole, with its hyphens or with spaces for them."""
    parts = re.split(r"[-_\s]+", words.fold(name).strip(f"{_STOPS}!? "))
    phrase = r"[-_\s]+".join(map(re.escape, parts))
    pattern = rf"(?<![-_]){words.EDGE}{phrase}{words.EDGE}(?![-_]\w)"
    return any(parts) and re.search(pattern, words.fold(said)) is not None


def keyword(name: str) -> str | None:
    """The word that most likely stands for a name: its longest, unless even that is short."""
    word = max(words.terms(re.sub("[-_]", " ", name)), key=len, default="")
    return word if len(word) >= _KEYWORD_LETTERS else None


def answers(fact: str, said: str) -> bool:
    """Whether a message is one question, and the fact has a word that is not in it."""
    said = _plain(said)
    if not said.endswith(("?", "？", "؟")) or any(_sentence_starts(said)):
        return False
    return not words.vocabulary(fact) <= words.vocabulary(said)


@lru_cache(maxsize=1)  # each line of a write asks about the same message
def _sentences(message: str) -> tuple[str, list[int], set[int]]:
    """A message as it is compared, and where its sentences start and end, less a full stop."""
    text = _plain(message)
    starts = [0, *_sentence_starts(text)]
    spans = pairwise([*starts, len(text)])
    return text, starts, {start + len(text[start:end].rstrip(f"{_STOPS} ")) for start, end in spans}


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", without_hidden(text)).split())


def _sentence_starts(text: str) -> Iterator[int]:
    """Where each sentence after the first begins. None does inside quotes or brackets."""
    masked = _ENCLOSED.sub(lambda found: "_" * len(found[0]), text)
    seen, counted = Counter[str](), 0
    for stop in _END.finditer(masked):
        seen.update(text[counted : stop.end()])
        counted = stop.end()
        following = text[stop.end() : stop.end() + 1]
        if not following or following.islower() or _is_left_open(seen):
            continue
        word = text[max(stop.start() - 20, 0) : stop.start()].rpartition(" ")[2]
        if stop[0][0] != "." or (stop[0] == ". " and not (following.isdigit() or _is_short(word))):
            yield stop.end()


def _is_left_open(seen: Counter[str]) -> bool:
    """Whether these characters open more than they close. `_ENCLOSED` ends with an inner pair."""
    return any(
        sum(seen[mark] for mark in opening) > sum(seen[mark] for mark in closing)
        for opening, closing in _NESTING.items()
    )


def _is_short(word: str) -> bool:
    """Whether a word may be an abbreviation, an initial or an ordinal number."""
    return (
        len(word) < 2
        or (len(word) == 2 and (word.istitle() or word.isdigit()))
        or word.lower() in _TITLES
        or re.fullmatch(r"(?i)[b-df-hj-np-tv-xz]+|(\w{1,2}\.)+\w{1,2}", word) is not None
    )
