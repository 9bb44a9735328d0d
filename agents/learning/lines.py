"""A line of memory as a fact: when two say the same, and how a part of one is replaced."""

import re
from functools import cached_property

from retinue.agents.base import words
from retinue.agents.base.merge import lines_of
from retinue.agents.base.outline import BULLET, HEADING, STAMP, Outline
from retinue.agents.base.screening import without_hidden


class KeyedFile:
    """A file's lines by their keys, worked out once however many writes ask."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines: dict[str, set[str]] = {}
        for line in lines_of(text):
            if key := key_of(line):
                self.lines.setdefault(key, set()).add(line)

    @cached_property
    def headings(self) -> dict[str, set[tuple[str, ...]]]:
        """What each line stands under. A heading is no such line."""
        found: dict[str, set[tuple[str, ...]]] = {}
        for entry in Outline(self.text).entries:
            for line in lines_of(entry.text):
                if not HEADING.match(line):
                    found.setdefault(line, set()).add(entry.headings)
        return found


def bare(line: str) -> str:
    """A line without its bullet and its date."""
    bullet = BULLET.match(line)
    return " ".join(STAMP.sub("", line[bullet.end() if bullet else 0 :]).split())


def with_own_date(line: str) -> str:
    """`bare`, for a line whose last date is part of what it says, and must not read as a stamp."""
    return bare(STAMP.sub(r" [\1]", line))


def key_of(line: str) -> str:
    return bare(without_hidden(line)).casefold().replace("’", "'").rstrip(".!。")


def keys_in(text: str) -> set[str]:
    return set(map(key_of, lines_of(text))) - {""}


def quotation_of(old: str) -> re.Pattern[str]:
    """Finds whole words, in any letter case: "Ann" is not in "Annual", nor "9" in "9.50"."""
    body = re.sub("['’]", "['’]", re.escape(old.rstrip(".!。")))
    edge = rf"{words.EDGE}(?!(?<=\d)[.,:]\d|(?<=\d[.,:])\d)"
    return re.compile(edge + body + edge, re.IGNORECASE)


def in_place(line: str, old: str, new: str | None) -> str | None:
    """What a line says once `old`, which may be only a part of it, is corrected or retired."""
    if not (found := quotation_of(old).search(line)):
        return new
    before, after = line[: found.start()], line[found.end() :]
    if not words.tokens(before + after):
        return new
    if new is None:  # one of several sentences goes alone, and a few words take their line along
        ends = (found[0] + after[:1]).rstrip()[-1]
        is_sentence = before.rstrip()[-1:] in ".!?;。" and ends in ".!?;。"
        return f"{before.rstrip()} {after.lstrip('.!?;。 ')}".strip() if is_sentence else None
    around, given = (set(words.tokens(words.fold(text))) for text in (before + " " + after, new))
    is_whole = 2 * len(around & given) > len(around)  # it says the rest again
    return new if is_whole else before + (new.rstrip(".") if after else new) + after


def like(line: str, text: str) -> str:
    """A text with the indentation and bullet of the line that it replaces."""
    bullet = BULLET.match(line)
    return (bullet[0] if bullet else line[: len(line) - len(line.lstrip())]) + text
