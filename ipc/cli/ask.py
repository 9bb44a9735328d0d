"""Questions to the owner. They go to stderr, and are answered on the terminal."""

import contextlib
import functools
import os
import signal
import sys
import termios
from collections.abc import Iterator

from retinue.ipc.cli import output
from retinue.ipc.wire import Json

_INTERRUPT = b"\x03"
_DISMISS = (b"", b"\x04", b"\x1b")  # Enter, Ctrl-D, Escape
_LOCAL_MODES, _CHARACTERS = 3, 6


@functools.cache
def keyboard() -> int | None:
    """The terminal's descriptor, even where stdin is a pipe. None if nobody would see us ask."""
    if not sys.stderr.isatty():
        return None
    try:
        terminal = sys.stdin.fileno() if sys.stdin.isatty() else os.open("/dev/tty", os.O_RDONLY)
    except OSError:
        return None
    with contextlib.suppress(OSError):
        if os.tcgetpgrp(terminal) not in (0, os.getpgrp()):  # We run in the background.
            return None
    return terminal


def possible() -> bool:
    return keyboard() is not None


@contextlib.contextmanager
def without(modes: int) -> Iterator[None]:
    """Turn some of the terminal's local modes off, such as `termios.ECHO`."""
    if (terminal := keyboard()) is None:
        yield
        return
    before, during = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    during[_LOCAL_MODES] &= ~modes
    during[_CHARACTERS][termios.VMIN], during[_CHARACTERS][termios.VTIME] = 1, 0
    termios.tcsetattr(terminal, termios.TCSANOW, during)
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):  # The terminal has been closed.
            termios.tcsetattr(terminal, termios.TCSANOW, before)


def choose(question: str, answers: dict[str, str], default: str) -> str:
    """Wait for one of the keys in `answers`. Enter and Escape give `default`."""
    if (terminal := keyboard()) is None:
        return default
    menu = "  ".join(f"[{key}] {label}" for key, label in answers.items())
    with without(termios.ECHO | termios.ICANON | termios.ISIG):
        # What was typed before the question is no answer to it.
        termios.tcflush(terminal, termios.TCIFLUSH)
        print(output.plain(f"{question}\n{menu} "), end="", file=sys.stderr, flush=True)
        key = ""
        while key not in answers:
            pressed = os.read(terminal, 4096).strip(b"\r\n")
            if _INTERRUPT in pressed:
                output.note("")
                signal.raise_signal(signal.SIGINT)
                return default
            key = default if pressed in _DISMISS else pressed.decode(errors="replace").lower()
    output.note(f"› {answers[key]}")
    return key


def yes_or_no(question: str) -> bool:
    return choose(question, {"y": "yes", "n": "no"}, default="n") == "y"


def approval(request: Json) -> str:
    """Answer an `approval/request`. The summary may abridge, so the input is shown whole."""
    lines = [f"{request['agent']} asks: {request['summary']}"]
    for name, value in request["input"].items():
        text = value if isinstance(value, str) else output.as_json(value)
        lines.append(f"  {output.one_line(name)}: {text}".replace("\n", "\n    "))
    answers = {"y": "once", "s": "for this session", "n": "no"}
    key = choose("\n".join([*lines, "Allow it?"]), answers, default="n")
    return {"y": "once", "s": "session", "n": "deny"}[key]
