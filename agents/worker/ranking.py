"""Matching plain words against text, ignoring case and accents.

There is no index, so every search folds and scans every file. That is done on UTF-8 bytes, whose
methods run at the speed of C; only a file's few distinct non-ASCII characters pass through Python.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

from retinue.ipc.wire import RetinueError

MAX_TERMS = 24

_ASCII = bytes(range(128))
_SPACED = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256))
_BY_HAND = str.maketrans("‘’“”‐–—øłđı", "''\"\"---oldi", "\u00ad\u200b\u200c\u0640")
_ACCENTS = ((0x300, 0x36F), (0x591, 0x5C7), (0x64B, 0x652))  # also Hebrew and Arabic vowel marks
# Thai, Lao, kana, Han and Hangul, whose words spaces do not set apart.
_UNSPACED = ((0xE00, 0xEFF), (0x3040, 0x9FFF), (0xAC00, 0xD7AF), (0x20000, 0x3FFFF))
_COMMON = frozenset(
    b"a about an and are as at be by can did do does for from has have how i in is it me my of on "
    b"or our s t that the this to was we were what when where which who why with you".split()
)


def _within(character: str, ranges: Sequence[tuple[int, int]]) -> bool:
    return any(first <= ord(character) <= last for first, last in ranges)


@cache
def _plain(character: str) -> bytes | None:
    """What a character is folded to, or None if it stays as it is."""
    parts = unicodedata.normalize("NFKD", character).casefold().translate(_BY_HAND)
    plain = unicodedata.normalize("NFC", "".join(c for c in parts if not _within(c, _ACCENTS)))
    return None if plain == character else plain.encode()


def _fold(text: str, plain_form: Callable[[str], bytes | None] = _plain) -> bytes:
    data = unicodedata.normalize("NFC", text).encode(errors="replace").lower()
    if not text.isascii():
        for character in set(data.translate(None, _ASCII).decode()):
            if (plain := plain_form(character)) is not None:
                data = data.replace(character.encode(), plain)
    return data


def _words(phrase: str) -> list[str]:
    """Its words. In a script without spaces, every pair of neighbours stands for one."""
    kinds = "".join(
        "u" if _within(c, _UNSPACED) else "w" if unicodedata.category(c)[0] in "LMN" else " "
        for c in phrase
    )
    return [
        phrase[slice(*found.span(found.lastindex or 0))]
        for found in re.finditer("w+|(?=(uu))|(?<!u)u", kinds)
    ]


class Query:
    def __init__(self, text: str) -> None:
        phrase = " ".join(_fold(text).decode().split())
        if not phrase:
            raise RetinueError("invalid", "The query is empty. Give some words to look for.")
        words = [word.encode() for word in _words(phrase)]
        telling = [word for word in words if word not in _COMMON] or words
        stems = [word[:-1] if len(word) > 4 and word.endswith(b"s") else word for word in telling]
        # The query as typed, and pieces such as `50%`, count beside the words that they hold.
        pieces = [piece.strip("?!.,;:\"'()") for piece in phrase.split()]
        exact = [phrase.encode()] + [p.encode() for p in pieces if p and not p.isalnum()]
        self.terms = list(dict.fromkeys(exact + stems))[:MAX_TERMS]
        self._alphabet = set(b"".join(self.terms))
        self._plain_form = cache(self._plain_if_it_matters)

    def fold(self, text: str) -> bytes:
        """Lower case and without accents, wherever that could make a match. Lines stay lines."""
        return _fold(text, self._plain_form)

    def _plain_if_it_matters(self, character: str) -> bytes | None:
        plain = _plain(character)
        return None if plain and self._alphabet.isdisjoint(plain) else plain

    def counts(self, folded: bytes) -> list[float]:
        """How often each term occurs."""
        counts = [float(folded.count(term)) for term in self.terms]
        if any(counts):
            spaced = b" " + folded.translate(_SPACED) + b" "
            for index, term in enumerate(self.terms):
                if counts[index] and term.isalnum() and b" %b " % term not in spaced:
                    # Only part of longer words: no number of these outweighs the word itself.
                    counts[index] = 0.6 if b" " + term in spaced else 0.15
        return counts


def rarities(found: Sequence[Sequence[float]], total: int) -> list[float]:
    """BM25's weight for each term, from its counts in those of `total` texts that matched."""
    holders = (sum(min(count, 1) for count in counts) for counts in zip(*found, strict=True))
    return [math.log(1 + (total - held + 0.5) / (held + 0.5)) for held in holders]


def score(counts: Sequence[float], weights: Sequence[float], relative_length: float = 1) -> float:
    damping = 0.5 + 0.5 * relative_length
    return sum(w * count / (count + damping) for count, w in zip(counts, weights, strict=True))
