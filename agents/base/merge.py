"""Carrying an edit over to a text that has changed since, line by line."""

from difflib import SequenceMatcher, unified_diff
from typing import NamedTuple


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[str]


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def rebase(before: str, after: str, current: str) -> str | None:
    """`current` with the edit from `before` to `after`; None if both changed the same lines."""
    if current in (before, after):
        return after
    base = lines_of(before)
    theirs = _hunks(base, lines_of(current))
    made = {(hunk.start, hunk.end): hunk.lines for hunk in theirs}
    ours = [hunk for hunk in _hunks(base, lines_of(after)) if not _is_made(hunk, made)]
    merged: list[str] = []
    position = 0
    for hunk in sorted(theirs + ours, key=lambda hunk: (hunk.start, hunk.end)):
        if hunk.start < position:
            return None
        merged += base[position : hunk.start] + hunk.lines
        position = hunk.end
    return "".join(f"{line}\n" for line in merged + base[position:])


def added_lines(before: str, after: str) -> list[str] | None:
    """The lines that `after` adds; None if it also lacks one that `before` had."""
    old, new = (dict.fromkeys(filter(str.strip, lines_of(text))) for text in (before, after))
    return [line for line in new if line not in old] if old.keys() <= new.keys() else None


def diff(before: str, after: str, path: str) -> str:
    lines = unified_diff(lines_of(before), lines_of(after), f"a/{path}", f"b/{path}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _is_made(hunk: _Hunk, made: dict[tuple[int, int], list[str]]) -> bool:
    """Whether the same edit is there already; for an insertion, perhaps among other lines."""
    there = made.get((hunk.start, hunk.end))
    if there and hunk.start == hunk.end:
        return "\n".join(["", *hunk.lines, ""]) in "\n".join(["", *there, ""])
    return there == hunk.lines


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    hunks = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "delete":  # line by line, so that two deletions may overlap
            hunks += [_Hunk(line, line + 1, []) for line in range(start, end)]
        elif tag != "equal":
            hunks.append(_Hunk(start, end, new[new_start:new_end]))
    return hunks
