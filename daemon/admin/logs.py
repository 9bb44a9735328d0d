"""`retinue logs`: a home's log, from its files and from the journal, in the order of time."""

import argparse
import contextlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

from retinue.daemon.admin import units
from retinue.daemon.admin.running import run
from retinue.daemon.process import logs
from retinue.ipc import places
from retinue.ipc.cli import output
from retinue.ipc.wire import Json

if TYPE_CHECKING:
    from systemd.journal import Reader

_POLL = 0.25
_ENTRY = re.compile(
    r"^(\d{4}-\S+) ([A-Z]+) (?:\[([\w-]+)(?: (\S+))?\] )?" + rf"(.*(?:\n{logs.INDENT}.*)*)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class LogEntry:
    at: datetime
    level: str
    agent: str | None
    session: str | None
    text: str

    def to_json(self) -> Json:
        return {**vars(self), "at": self.at.isoformat(timespec="milliseconds")}

    def __str__(self) -> str:
        text = logs.label(self.agent, self.session) + self.text.replace("\n", f"\n{logs.INDENT}")
        return f"{self.at.astimezone():%Y-%m-%d %H:%M:%S} {self.level:7} {text}"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="retinue logs")
    parser.add_argument("--limit", type=int, required=True)
    parser.add_argument("--agent")
    parser.add_argument("--follow", action="store_true")
    parser.add_argument("--json", action="store_true")
    return run(lambda: _show(**vars(parser.parse_args(arguments))))


def _show(limit: int, agent: str | None, follow: bool, json: bool) -> None:
    home = places.home_path()
    serviced = (installed := units.installed()) is not None and installed.home == home
    sources: list[_FileReader | _JournalReader] = [_FileReader(home)]
    if logs.has_journal_library():
        sources.append(_JournalReader(home, serviced))

    def chosen(entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
        return (entry for entry in entries if agent in (None, entry.agent))

    latest = (
        entry for source in sources for entry in [*islice(chosen(source.past()), limit)][::-1]
    )
    entries = _in_order(latest)[-limit:]
    if serviced and logs.has_journal_library() and not any(sources[-1].past()):
        output.warn(
            "The journal shows you nothing of the service. To read it, join the group "
            "systemd-journal, or have root create /var/log/journal."
        )
    if json and not follow:
        output.print_json({"entries": [entry.to_json() for entry in entries]})
        return
    if not (entries or follow):
        output.note(f"Nothing has been logged{f' for {agent}' if agent else ''} yet.")
    while True:
        for entry in entries:
            output.write(f"{output.as_json(entry.to_json()) if json else entry}\n")
        if not follow:
            return
        time.sleep(_POLL)
        entries = _in_order(chosen(entry for source in sources for entry in source.added()))


def _in_order(entries: Iterable[LogEntry]) -> list[LogEntry]:
    return sorted(entries, key=lambda entry: entry.at)


class _FileReader:
    def __init__(self, home: str) -> None:
        self._path = places.log_path(home)
        self._file: BinaryIO | None = None

    def past(self) -> Iterator[LogEntry]:
        """The entries so far, newest first."""
        yield from reversed(self.added())
        for number in range(1, logs.OLDER_FILES + 1):
            with (
                contextlib.suppress(FileNotFoundError),
                open(f"{self._path}.{number}", "rb") as old,
            ):
                yield from reversed(_parse(old.read()))

    def added(self) -> list[LogEntry]:
        """What was added since the last look. The file stays open, to be read to its end."""
        try:
            latest = open(self._path, "rb")  # noqa: SIM115
        except FileNotFoundError:
            latest = None
        data = self._file.read() if self._file else b""
        if latest and self._file and os.path.sameopenfile(latest.fileno(), self._file.fileno()):
            latest.close()
        elif latest:
            if self._file:
                self._file.close()
            self._file = latest
            data += latest.read()
        return _parse(data)


def _parse(data: bytes) -> list[LogEntry]:
    entries = []
    for found in _ENTRY.finditer(data.decode(errors="replace")):
        at, level, agent, session, text = found.groups()
        with contextlib.suppress(ValueError):  # a line torn by a full disk
            when = datetime.fromisoformat(at).astimezone()
            text = text.replace(f"\n{logs.INDENT}", "\n")
            entries.append(LogEntry(when, level.lower(), agent, session, text))
    return entries


class _JournalReader:
    def __init__(self, home: str, serviced: bool) -> None:
        self._matches = [{"RETINUE_HOME": home}]
        if serviced:
            self._matches += [
                {"USER_UNIT": units.SERVICE},  # what systemd says of it
                {"SYSLOG_IDENTIFIER": "retinue", "_TRANSPORT": "stdout", "PRIORITY": "3"},
            ]
        self._ahead = self._open_at_the_end()
        self._ahead.fileno()  # from now on, it notices new journal files
        if not self._ahead.get_previous():
            self._ahead.seek_head()

    def past(self) -> Iterator[LogEntry]:
        """The entries so far, newest first."""
        return map(_from_journal, iter(self._open_at_the_end().get_previous, {}))

    def added(self) -> list[LogEntry]:
        self._ahead.process()
        return [_from_journal(fields) for fields in iter(self._ahead.get_next, {})]

    def _open_at_the_end(self) -> "Reader":
        from systemd.journal import Reader

        reader = Reader()
        for match in self._matches:
            # Any user can log any field, except those that begin with an underscore.
            reader.add_match(**match, _UID=str(os.getuid()))
            reader.add_disjunction()
        reader.seek_tail()
        return reader


def _from_journal(fields: dict[str, Any]) -> LogEntry:
    priority = fields.get("PRIORITY", logs.PRIORITIES["info"])
    return LogEntry(
        at=fields["__REALTIME_TIMESTAMP"].astimezone(),
        level=next(level for level, number in logs.PRIORITIES.items() if number >= priority),
        agent=fields.get("RETINUE_AGENT"),
        session=fields.get("RETINUE_SESSION"),
        text=str(fields.get("MESSAGE", "")),
    )
