"""Finding `@file:`, `@folder:` and `@diff` in a message. Nothing here touches a file."""

import re
from typing import NamedTuple

_QUOTES = {'"': '"', "'": "'", "`": "`", "“": "”"}
_BRACKETS = {")": "(", "]": "[", "}": "{", ">": "<"}
_PUNCTUATION = ".,;:!?\"'`”’»…*"

_START = r"(?<![A-Za-z0-9_.+%/@\\-])@"  # not inside an e-mail address or a URL
_QUOTED = "|".join(rf"{left}[^{right}\n]+{right}" for left, right in _QUOTES.items())
_BARE = r"[^\s\0，。、；：！？]"  # those marks are not followed by a space
_RANGE = r":([0-9]{1,18})(?:[-–]([0-9]{1,18}))?"
_TOKEN = re.compile(
    rf"""```.*?``` | `[^`\n]+`  # code is only quoted
    | {_START}(?:
        (?P<diff>diff)(?![A-Za-z0-9_@/]|[.:-]\w)
      | (?P<kind>file|folder):(?:(?P<quoted>{_QUOTED})(?P<range>{_RANGE})?|(?P<bare>{_BARE}+))
    )""",
    re.VERBOSE | re.DOTALL,
)
_UNFINISHED = re.compile(rf'{_START}(file|folder):("[^"\n]*|(?!"){_BARE}*)\Z')


class Reference(NamedTuple):
    kind: str
    """`file`, `folder` or `diff`."""
    path: str = ""
    lines: tuple[int, int] | None = None
    """The first and the last, counted from 1."""

    def __str__(self) -> str:
        lines = ":{}-{}".format(*self.lines) if self.lines else ""
        return f"@{self.kind}:{spelled(self.path)}{lines}" if self.path else f"@{self.kind}"


def find(message: str) -> list[Reference]:
    """A message's references, in order, and each once."""
    return list(dict.fromkeys(filter(None, map(_reference, _TOKEN.finditer(message)))))


def unfinished(message: str) -> tuple[str, str] | None:
    """If the message ends inside a reference: its kind, and its path as typed so far."""
    return (found[1], found[2]) if (found := _UNFINISHED.search(message)) else None


def spelled(path: str) -> str:
    """A path as it must be typed."""
    if re.fullmatch(r"[\w~./+-]*[\w/]|\.\.?", path):
        return path
    left = next((left for left, right in _QUOTES.items() if right not in path), '"')
    return f"{left}{path}{_QUOTES[left]}"


def _reference(token: re.Match[str]) -> Reference | None:
    if token["diff"]:
        return Reference("diff")
    if not (kind := token["kind"]):
        return None
    if token["quoted"]:
        path, lines = token["quoted"][1:-1], re.match(_RANGE, token["range"] or "")
    else:
        path = _without_punctuation(token["bare"])
        if lines := re.search(rf"{_RANGE}\Z", path):
            path = path[: lines.start()]
    if not path or "\0" in path:
        return None
    return Reference(kind, path, (int(lines[1]), int(lines[2] or lines[1])) if lines else None)


def _without_punctuation(word: str) -> str:
    """A word, less what belongs to the sentence: a final mark, or a bracket it did not open."""
    unopened = {right: word.count(right) - word.count(left) for right, left in _BRACKETS.items()}
    end = len(word)
    while end and ((last := word[end - 1]) in _PUNCTUATION or unopened.get(last, 0) > 0):
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    path = word[:end]
    dots = re.match(r"\.\.?(?!\.)", word[end:])  # as in `.` and `../..`
    return path + dots[0] if dots and path[-1:] in ("", "/") else path
