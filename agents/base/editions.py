"""Reading files again only when they may have changed, since each turn needs the same ones.

Asking costs far less than opening, which also wakes whatever watches the folder.
"""

import os
import time
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")

Edition = tuple[int, ...]
"""What changes whenever a file or a folder's list does."""

_ABSENT: Edition = ()
_SECOND_NS = 10**9

_Editions = dict[str, Edition | None]  # by path; None where it cannot be told
_relied_on: ContextVar[_Editions | None] = ContextVar("relied_on", default=None)


class Kept(Generic[T]):
    """The last result of some reading, for as long as all that it read stays as it was."""

    def __init__(self) -> None:
        self._last: tuple[object, _Editions, T] | None = None

    def get(self, read: Callable[[], T], given: object = None) -> T:
        """`read` may depend on `given`, and on what it gets from `disk` or names to `rely_on`."""
        last = self._last
        if not (last and last[0] == given and all(_edition(p) == e for p, e in last[1].items())):
            editions: _Editions = {}
            token = _relied_on.set(editions)
            try:
                last = given, editions, read()
            finally:
                _relied_on.reset(token)
            self._last = None if None in editions.values() else last
        if (outer := _relied_on.get()) is not None:  # this is part of a larger reading
            for path, edition in last[1].items():
                outer.setdefault(path, edition)
        return last[2]


def rely_on(path: Path | str) -> None:
    """Call it before a file is read or a folder is listed."""
    if (editions := _relied_on.get()) is not None:
        path = os.fspath(path)
        # An absent file is covered by its folder, which its coming would change.
        if os.path.dirname(path) not in editions or os.path.lexists(path):
            editions.setdefault(path, _edition(path))


def do_not_keep() -> None:
    """What is being read may come out otherwise next time, though no file changes."""
    if (editions := _relied_on.get()) is not None:
        editions[""] = None  # as if it had read a file whose changes cannot be told


def has_settled(changed_ns: int) -> bool:
    """A file's time is coarse, so one that is brand new may yet change under the same time.

    Some file systems count in steps of two seconds. The others follow the kernel's tick.
    """
    grain = _SECOND_NS // 10 if changed_ns % _SECOND_NS else 2 * _SECOND_NS
    return changed_ns < time.time_ns() - grain


def _edition(path: str) -> Edition | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return _ABSENT
    except OSError:
        return None
    if not has_settled(status.st_ctime_ns):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
