"""Keeping a long-lived process small, and its collections short."""

import contextlib
import ctypes
import functools
import gc
import sys

_M_ARENA_MAX = -8


def prepare() -> None:
    # The HTTP client loads trio whenever it is installed, though we run on asyncio.
    sys.modules.setdefault("trio", None)  # type: ignore[arg-type]
    # glibc would give each database's thread a heap of its own, and never take it back.
    with contextlib.suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@functools.cache
def settle() -> None:
    """Call once a model has answered. Searching its SDK for garbage stops everything for 0.1 s."""
    gc.freeze()
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
