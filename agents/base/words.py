"""Text as an index holds it, and a plain-text query as FTS5 terms."""

import re
import unicodedata
from itertools import pairwise

from retinue.ipc.text import UNSPACED
from retinue.ipc.wire import RetinueError

MAX_TERMS = 64
MAX_QUERY_CHARS = 10_000
EDGE = rf"(?!(?<=[^\W_{UNSPACED}])[^\W_{UNSPACED}])"  # anywhere but inside a word

# In scripts without spaces, each character is a token and a query looks for pairs.
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+(?: [^\0-\x7f]+)*")
# Accents, Hebrew and Arabic vowel points, emoji variation selectors, and what only stretches or
# breaks a word.
_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\ufe00-\ufe0f\u00ad\u0640]"
)
_BY_HAND = tuple(zip("øłđıħ‘’“”‐–—", "oldih''\"\"---", strict=True))

_STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by
    can could d did do does doing during each for from had has have having he her here hers him his
    how i if in into is it its just ll m me more most my no nor not of off on once only or other our
    out over re s she should so some such t than that the their them then there these they this
    those through to too up us ve very was we were what when where which while who whom whose why
    will with would you your
    """.split()  # noqa: SIM905 (a list would take a hundred lines)
)


def fold(text: str) -> str:
    """The text without case or accents."""
    return text.lower() if text.isascii() else _BEYOND_ASCII.sub(_plain, text.lower())


def _plain(run: re.Match[str]) -> str:
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", run[0]).casefold())
    for letter, plain in _BY_HAND:  # many times quicker than `translate`
        bare = bare.replace(letter, plain)
    return unicodedata.normalize("NFC", bare)


def is_unspaced(text: str) -> bool:
    return _UNSPACED_LETTER.match(text) is not None


def indexed(text: str) -> str:
    return text if text.isascii() else _UNSPACED_LETTER.sub(r" \g<0> ", fold(text))


def tokens(word: str) -> list[str]:
    if word.isascii() and word.isalnum():
        return [word]
    kept = (letter if unicodedata.category(letter)[0] in "LNM" else " " for letter in word)
    return "".join(kept).split()


def vocabulary(text: str) -> set[str]:
    """All of a text's words, without case or accents."""
    return set(tokens(indexed(fold(text))))


def check(query: str) -> None:
    if len(query) > MAX_QUERY_CHARS:
        raise RetinueError("too_large", f"A query may have {MAX_QUERY_CHARS:,} characters.")
    if not query.strip():
        raise RetinueError("invalid", "The query is empty. Give some words to look for.")


def terms(query: str) -> list[str]:
    """Words and phrases, made of letters, digits and spaces only. Any one of them may match."""
    query = fold(query)
    found: list[str] = []
    for run in _UNSPACED_RUN.findall(query):
        letters = tokens(" ".join(run))
        found += [" ".join(pair) for pair in pairwise(letters)] or letters
    words = [tokens(word) for word in _UNSPACED_RUN.sub(" ", query).split()]
    for word in words:
        telling = [token for token in word if token not in _STOP_WORDS]
        found += [*telling, " ".join(word)] if len(telling) > 1 else telling
    found = found or [" ".join(word) for word in words if word]
    return list(dict.fromkeys(found))[:MAX_TERMS]


def excerpt(text: str, query: str, length: int) -> str:
    """The stretch of a long text that holds the most of a query's words."""
    if len(text) <= length:
        return text
    wanted = {token for term in terms(query) for token in term.split()}

    def found(start: int) -> int:
        return sum(map(fold(text[start : start + length]).__contains__, wanted))

    start = max(range(0, len(text) - length // 2, length // 2), key=found)
    return f"{'…' * bool(start)}{text[start : start + length]}{'…' * (start + length < len(text))}"
