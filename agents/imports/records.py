"""Data whose shape another program chose, and changes between releases."""

import json
import sqlite3
import sys
from collections.abc import Iterator
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import json5
import yaml

from retinue.agents.base import clock, disk
from retinue.agents.imports.report import DAMAGED
from retinue.agents.imports.source import MAX_LOG_BYTES, SourceHome
from retinue.ipc.wire import RetinueError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def get(record: object, *paths: str) -> object:
    """The value at the first of some dotted paths that has one."""
    for path in paths:
        value = record
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None and value != "":
            return value
    return None


def text(record: object, *paths: str) -> str:
    value = get(record, *paths)
    return "" if value is None or isinstance(value, dict | list) else str(value)


def items(record: object, *paths: str) -> list[object]:
    """A list, where one is expected. Finding anything else there is damage."""
    value = get(record, *paths)
    if not isinstance(value, list | None):
        raise ValueError(f"its `{paths[0]}` is not a list")
    return value or []


def time(value: str, zone: ZoneInfo) -> datetime | None:
    """Parse ISO 8601, or seconds or milliseconds since 1970."""
    try:
        if value.replace(".", "", 1).isdecimal():
            number = float(value)
            moment = datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
        else:
            moment = clock.parse(value.replace(" UTC", "Z"), zone)
    except (RetinueError, ValueError, OverflowError, OSError):
        return None
    # The first and last years stand for "no time", and overflow in another zone.
    return moment if MINYEAR < moment.year < MAXYEAR else None


def load(source: SourceHome, file: Path) -> object:
    """Parse a YAML, JSON or JSON5 file."""
    if not (content := source.text(file)).strip():
        return None
    if file.suffix.lower() in (".yaml", ".yml"):
        try:
            return yaml.load(content, yaml.BaseLoader)  # strings, lists and maps only
        except yaml.YAMLError as error:  # whose message would quote the file
            mark = getattr(error, "problem_mark", None)
            raise ValueError(f"bad YAML on line {mark.line + 1}" if mark else "bad YAML") from None
    try:
        return json.loads(content)  # much faster, where it will do
    except ValueError:
        value, problem, _ = json5.parse(content)
    if problem:
        raise ValueError(f"bad JSON on line {problem.removeprefix('<string>:')}")
    return value


def lines(source: SourceHome, file: Path) -> Iterator[object]:
    """The values in a JSON Lines file. A bad line costs only itself."""
    data = source.read(file, MAX_LOG_BYTES)
    if file.name.endswith(".zst"):
        data = decompress(data)
    bad = []
    for number, line in enumerate(_log_text(data).split("\n"), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except (ValueError, RecursionError):
            bad.append(number)
    if bad:
        more = f", and on {len(bad) - 1:,} more" if bad[1:] else ""
        source.report.left.add(DAMAGED, f"{source.label(file)}: bad JSON on line {bad[0]}{more}")


def _log_text(data: bytes) -> str:
    # A crash can cut a log inside a character, which must not change how the rest is read.
    whole, newline, last = data.rpartition(b"\n")
    if b"\0" in data[:4] or not newline:  # UTF-16, or a single line
        return disk.document(data, "it").text
    return "\n".join(disk.document(part.replace(b"\0", b""), "it").text for part in (whole, last))


def decompress(data: bytes) -> bytes:
    try:
        unpacker = zstd.ZstdDecompressor()
        unpacked = unpacker.decompress(data, MAX_LOG_BYTES)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
    if not unpacker.eof or unpacker.unused_data:
        raise ValueError(f"it is cut short, or unpacks to over {MAX_LOG_BYTES >> 20} MiB")
    return unpacked


def has_table(db: sqlite3.Connection, table: str) -> bool:
    query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
    return db.execute(query, (table,)).fetchone() is not None


def rows(
    db: sqlite3.Connection, table: str, order: str = "NULL", required: bool = False
) -> Iterator[dict[str, object]]:
    """Every column of every row, so that a release may add or lack some."""
    if not has_table(db, table):
        if required:
            raise ValueError(f"it has no table {table}, so it is of a release not known here")
        return
    cursor = db.execute(f"SELECT * FROM {table} ORDER BY {order}")
    columns = [column[0] for column in cursor.description]
    for row in cursor:
        yield dict(zip(columns, row, strict=True))
