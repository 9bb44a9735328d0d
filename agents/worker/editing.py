"""Changing a file: all at once, and only after the change has been put on record."""

import contextlib
import operator
import os
import stat
from collections.abc import Callable, Iterator
from itertools import takewhile

from retinue.agents.worker import disk
from retinue.ipc.wire import RetinueError

MAX_WRITE = 4 * 1024 * 1024  # before and after must fit one line of the pipe together

# Given the path, the old content and the new. Returns once they are safely kept.
Record = Callable[[str, bytes | None, bytes | None], None]

_RUN_FROM = (".git", ".obsidian")


def content_of(path: str) -> bytes | None:
    try:
        return disk.read(path, MAX_WRITE)
    except FileNotFoundError:
        return None


def refuse_code_paths(path: str, knowledge_base: bool) -> None:
    """Refuse the places that git, Obsidian and `kb run` run code from, however they are reached."""
    roots = list(_RUN_FROM)
    if knowledge_base:
        roots.append("scripts")
        with contextlib.suppress(OSError):
            roots += [entry.path for entry in os.scandir("scripts") if entry.is_symlink()]
    guarded = tuple(f"{name}/".casefold() for root in roots for name in (root, disk.resolve(root)))
    for name in (os.path.relpath(path).casefold(), disk.resolve(path).casefold()):
        if f"{name}/".startswith(guarded) or any(part in _RUN_FROM for part in name.split("/")):
            raise RetinueError(
                "refused",
                f"File tools never write {path}: code is run from there. Edit it by hand.",
            )


def keep_other_lines(before: bytes, after: bytes, resaved: bytes) -> bytes:
    """Saving makes mixed line endings uniform. Undo that outside the lines that were edited."""
    own, uniform, edited = (data.split(b"\n") for data in (before, resaved, after))
    if before == resaved or len(own) != len(uniform) or b"\0" in before:
        return after
    head = _shared(uniform, edited)
    tail = _shared(uniform[head:][::-1], edited[head:][::-1])
    return b"\n".join(own[:head] + edited[head : len(edited) - tail] + own[len(own) - tail :])


def _shared(one: list[bytes], other: list[bytes]) -> int:
    """How many lines the two begin with in common."""
    return sum(takewhile(bool, map(operator.eq, one, other)))


def replace(path: str, before: bytes | None, after: bytes, record: Record) -> None:
    if len(after) > MAX_WRITE:
        advice = f"{path} would pass {MAX_WRITE:,} bytes, the most that can be undone. Split it."
        raise RetinueError("too_large", advice)
    target = disk.resolve(path)
    # A trial first, so that a write which the kernel or a full disk refuses is not recorded. It is
    # not kept for the wait, since a run that is killed then would leave it behind.
    with _staged(target, after):
        pass
    record(target, before, after)
    with _staged(target, after) as staged:
        if content_of(target) != before:
            raise RetinueError("conflict", f"{path} was changed meanwhile. Read it again.")
        os.replace(staged, target)


def restore(path: str, before: bytes | None, after: bytes | None) -> None:
    try:
        current = content_of(path)
    except RetinueError as error:
        raise _changed_since(path) from error
    if current == before:
        return
    if current != after or disk.resolve(path) != path:
        raise _changed_since(path)
    if before is None:
        os.unlink(path)
    else:
        with _staged(path, before) as staged:
            os.replace(staged, path)


def _changed_since(path: str) -> RetinueError:
    return RetinueError(
        "conflict", f"{path} has changed since, and is left alone. Edit it by hand."
    )


@contextlib.contextmanager
def _staged(target: str, data: bytes) -> Iterator[str]:
    """A file beside the target that holds `data` and has its mode, ready to take its place."""
    folder = os.path.dirname(target) or "."
    os.makedirs(folder, exist_ok=True)
    staged = f"{folder}/.retinue-{os.urandom(6).hex()}.tmp"
    # chmod does nothing in the sandbox, so the file is created with the mode that it is to keep.
    umask = os.umask(0)
    try:
        mode = stat.S_IMODE(os.stat(target).st_mode) if os.path.exists(target) else 0o666 & ~umask
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    finally:
        os.umask(umask)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield staged
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)
