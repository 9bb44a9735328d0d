"""Editing a file of the daemon's in the owner's editor. What the owner wrote is never dropped."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from retinue.ipc.cli import ask
from retinue.ipc.text import decode
from retinue.ipc.wire import Json, RetinueError

_USUAL_EDITORS = ("editor", "nano", "vi")


def edit(name: str, start: str, save: Callable[[str], Json]) -> Json:
    """Open a private copy that holds `start`, and hand what it then holds to `save`."""
    editor = _editor()
    copy = Path(tempfile.mkdtemp(prefix="retinue-"), os.path.basename(name))
    copy.touch(0o600)
    copy.write_bytes(start.encode())
    try:
        _run(editor, copy)
        written = save(decode(copy.read_bytes(), name).text)
    except (RetinueError, OSError, KeyboardInterrupt) as error:
        kind = error.kind if isinstance(error, RetinueError) else "failed"
        cause = str(error) or "Interrupted."
        if copy.is_file() and copy.read_bytes() != start.encode():
            raise RetinueError(kind, f"{cause}\nYour text is kept in {copy}") from None
        shutil.rmtree(copy.parent)
        raise
    shutil.rmtree(copy.parent)
    return written


def outcome(written: Json) -> str:
    if written["change"]:
        return f"Saved {written['path']} as change {written['change']['id']}."
    return f"{written['path']} is unchanged. An editor with its own window needs its --wait option."


def _editor() -> str:
    if editor := os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip():
        return editor
    for editor in _USUAL_EDITORS if ask.possible() else ():
        if shutil.which(editor):
            return editor
    raise RetinueError("invalid", "There is no editor to open. Name one in $VISUAL or $EDITOR.")


def _run(editor: str, file: Path) -> None:
    # Ctrl-C is the editor's to interpret. Unlike SIG_IGN, a handler is not inherited.
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        # By custom the variable is a piece of shell. The file's name stays an argument.
        status = subprocess.call(
            ["/bin/sh", "-c", f'trap : INT; {editor} "$1"', "sh", file],
            stdin=ask.keyboard(),
            stdout=None if sys.stdout.isatty() else sys.stderr,
        )
    finally:
        signal.signal(signal.SIGINT, handler)
    if status:
        raise RetinueError(
            "failed", f"The editor `{editor}` ended with status {status}, so nothing was saved."
        )
