"""Where the daemon's log goes, and what it may say.

It holds no message text and no secret. An exception's message, or a library's, can quote anything
that passed through it, so only its kind and its place in the code are kept.
"""

import errno
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

from retinue.agents.base import disk, secrets
from retinue.agents.profile.home import Home
from retinue.ipc import places
from retinue.ipc.wire import RetinueError

OLDER_FILES = 3
INDENT = "    "
"""Begins every line of an entry but its first."""
PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}

log = logging.getLogger(__name__)


def configure(home: Home, to_journal: bool) -> None:
    handlers: list[logging.Handler]
    if to_journal and has_journal_library():
        handlers = [_JournalHandler(home)]
    else:
        file = Path(places.log_path(str(home.path)))
        disk.make_folder(file.parent)
        handlers = [RotatingFileHandler(file, "a", 2**20, OLDER_FILES, "utf-8", errors="replace")]
        if to_journal or sys.stderr.isatty():
            handlers.append(terminal := logging.StreamHandler())
            terminal.setFormatter(_PriorityFormatter() if to_journal else _DatedFormatter())
        handlers[0].setFormatter(_DatedFormatter())
    logging.raiseExceptions = False  # a full disk must not add noise of its own
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.getLogger("retinue").setLevel(logging.INFO)

    # Python would print these in full to stderr, which can be the journal.
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("the daemon crashed", exc_info=error)
    threading.excepthook = lambda seen: log.error("a thread crashed", exc_info=seen.exc_value)
    sys.unraisablehook = lambda seen: log.error("a clean-up failed", exc_info=seen.exc_value)


def has_journal_library() -> bool:
    try:
        import systemd.journal  # noqa: F401
    except ImportError:
        return False
    return True


def label(agent: str | None, session: str | None) -> str:
    return f"[{agent}{f' {session}' if session else ''}] " if agent else ""


class _DatedFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")
        text = _text(record).replace("\n", f"\n{INDENT}")
        return f"{at} {record.levelname} {label(*_subject(record))}{text}"


class _PriorityFormatter(logging.Formatter):
    """Puts the priority on each line, for a stream that leads to the journal."""

    def format(self, record: logging.LogRecord) -> str:
        lines = (label(*_subject(record)) + _text(record)).split("\n")
        return "\n".join(f"<{_priority(record)}>{line}" for line in lines)


class _JournalHandler(logging.Handler):
    """Logs to the journal. systemd's own handler would add arguments and exceptions, unmasked."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._home = home

    def emit(self, record: logging.LogRecord) -> None:
        from systemd import journal

        agent, session = _subject(record)
        fields = {
            "MESSAGE": _text(record),
            "PRIORITY": _priority(record),
            "SYSLOG_IDENTIFIER": "retinue",
            "RETINUE_HOME": self._home.path,
            "RETINUE_AGENT": agent,
            "RETINUE_SESSION": session,
        }
        lines = (f"{name}={value}" for name, value in fields.items() if value)
        try:
            journal.sendv(*(line.encode(errors="replace") for line in lines))
        except OSError:
            self.handleError(record)


def _subject(record: logging.LogRecord) -> tuple[str | None, str | None]:
    return getattr(record, "agent", None), getattr(record, "session", None)


def _priority(record: logging.LogRecord) -> int:
    return PRIORITIES.get(record.levelname.lower(), PRIORITIES["warning"])


def _text(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] == "retinue":
        message = record.getMessage()
    else:
        message = f"{record.name} reported a problem at {record.pathname}:{record.lineno}"
    error = record.exc_info[1] if record.exc_info else None
    return secrets.mask("\n".join([message, *_trace(error, set())]))


def _trace(error: BaseException | None, seen: set[int]) -> Iterator[str]:
    """An exception, then those that led to it."""
    if error is None or id(error) in seen:
        return
    yield f"{'from ' if seen else ''}{_kind(error)}"
    seen.add(id(error))
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for cause in (*members, error.__cause__ or error.__context__):
        yield from _trace(cause, seen)


def _kind(error: BaseException) -> str:
    name = type(error).__name__
    if isinstance(error, RetinueError):
        return f"{name} ({error.kind})"
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return f"{name} ({errno.errorcode.get(error.errno, error.errno)})"
    return name
