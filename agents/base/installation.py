"""Noticing that Retinue's own files were replaced while this process runs.

What it imports late, and every worker that it starts, then comes from other code than its own.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from retinue.ipc.wire import RetinueError

RESTART = (
    "Retinue was upgraded or changed while the daemon ran. "
    "Restart it: `retinue daemon stop`, then `retinue daemon start`."
)

_PACKAGE = Path(__file__).absolute().parents[2]
_MISMATCHES = ("crashed", "protocol", "sandbox", "internal")


class Outdated(RetinueError):
    """A failure that a restart should mend."""


def _fingerprint() -> int:
    """A hash of which source files there are, and of the releases installed beside them."""
    paths = [sys.executable]
    for folder, folders, names in os.walk(_PACKAGE, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        paths += [f"{folder}/{name}" for name in names if name.endswith(".py")]
    try:
        files = [(each.st_ino, each.st_mtime_ns, each.st_size) for each in map(os.stat, paths)]
        return hash(frozenset([*files, *_PACKAGE.parent.glob("*.dist-info")]))
    except OSError:  # it is being replaced just now
        return 0


_AT_START = _fingerprint()


def has_changed() -> bool:
    return _fingerprint() != _AT_START


@contextlib.contextmanager
def advising_restart() -> Iterator[None]:
    """Turn what looks like a bug into `Outdated`, if the installation has changed."""
    try:
        yield
    except Exception as error:
        explained = isinstance(error, RetinueError) and error.kind not in _MISMATCHES
        if explained or not has_changed():
            raise
        cause = f" {error}" if isinstance(error, RetinueError) else ""
        raise Outdated("failed", f"{RESTART}{cause}") from error
