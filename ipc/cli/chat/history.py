"""The file of what was typed to an agent, from which deleted things must go too."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from retinue.ipc.wire import RetinueError

# As prompt_toolkit writes it: a dated comment, then each line behind a plus sign.
_ENTRY = re.compile(rb"(?:\n#.*\n)?((?:^\+.*\n?)+)", re.MULTILINE)


def file_of(agent_folder: str) -> Path:
    return Path(agent_folder, "sessions", "input-history")


def count(agent_folder: str, matches: Callable[[str], object]) -> int:
    return sum(1 for entry in _ENTRY.finditer(_read(agent_folder)) if matches(_text(entry)))


def remove(agent_folder: str, matches: Callable[[str], object]) -> None:
    before = _read(agent_folder)
    after = _ENTRY.sub(lambda entry: b"" if matches(_text(entry)) else entry[0], before)
    if after != before:
        file = file_of(agent_folder)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.touch(0o600)
        draft.write_bytes(after)
        draft.replace(file)


def _read(agent_folder: str) -> bytes:
    try:
        return file_of(agent_folder).read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise RetinueError(
            "failed", f"{error.filename} cannot be read: {error.strerror}. Delete it by hand."
        ) from None


def _text(entry: re.Match[bytes]) -> str:
    return entry[1][1:].replace(b"\n+", b"\n").decode(errors="replace").strip()
