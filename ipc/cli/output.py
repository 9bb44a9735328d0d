"""Printing. All text passes through `plain`, so none can give a terminal orders.

A control character becomes a visible stand-in, and what follows it stays. So a sequence that is
split across two writes is as harmless as a whole one, and nothing can hide from an owner who is
reading a diff or a request for approval.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence

from retinue.ipc import places
from retinue.ipc.wire import RetinueError
from retinue.ipc.wording import as_json as as_json
from retinue.ipc.wording import counted as counted
from retinue.ipc.wording import one_line as one_line
from retinue.ipc.wording import step as step

_STATUS_OF_KIND = {
    "usage": places.EXIT_USAGE,
    "unreachable": places.EXIT_UNREACHABLE,
    "settings": places.EXIT_SETTINGS,
}
_STAND_INS: dict[int, str | None] = {
    **{code: chr(0x2400 + code) for code in range(0x20) if chr(code) not in "\t\n"},
    **dict.fromkeys([*range(0x7F, 0xA0), 0x202D, 0x202E], "\ufffd"),  # C1; direction overrides
    ord("\r"): None,
}


def plain(text: str) -> str:
    return text.translate(_STAND_INS)


def write(text: str) -> None:
    sys.stdout.write(plain(text))
    sys.stdout.flush()


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"warning: {text}")


def fail(error: RetinueError) -> int:
    """Print an error, and return the exit status for its kind."""
    note(f"retinue: {error}")
    return _STATUS_OF_KIND.get(error.kind, places.EXIT_FAILED)


def print_json(value: object) -> None:
    write(as_json(value, indent=2 if sys.stdout.isatty() else None) + "\n")


def when(timestamp: str) -> str:
    """An ISO 8601 time, to the minute, by the reader's clock."""
    from datetime import datetime

    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns. With no rows, nothing."""
    cells = [[one_line(_cell(value)) for value in row] for row in rows]
    if not cells:
        return ""
    cells.insert(0, [heading.upper() for heading in headings])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def fields(values: Mapping[str, object]) -> str:
    """One aligned `name: value` a line."""
    width = max(map(len, values)) + 2
    return "\n".join(f"{f'{name}:':{width}}{_cell(value)}" for name, value in values.items())


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case None | "" | []:
            return "-"
        case list():
            return ", ".join(map(str, value))
    return str(value)
