"""Values as short text, the same in every client."""

import json
import re
from collections.abc import Mapping


def as_json(value: object, indent: int | None = None) -> str:
    """With no character that a terminal would take as an order."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub("[\x7f-\x9f\u2028-\u202e]", lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else f"{line[: limit - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def step(tool: str, input: Mapping[str, object]) -> str:
    """A tool call in one short line."""
    values = (value if isinstance(value, str) else as_json(value) for value in input.values())
    return one_line(f"{tool} {' · '.join(value[:400] for value in values)}", 160)
