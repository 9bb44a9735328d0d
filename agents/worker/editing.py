"""Changing a file: all at once, and only after the change has been put on record."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator, Sequence

from retinue.agents.base.sync import sync_folder
from retinue.agents.worker import disk, scripts
from retinue.ipc.wire import RetinueError

MAX_WRITE = 4 * 1024 * 1024  # before and after must fit one line of the pipe together

# Given the path, the old content, the new, and the outermost folder that has to be made. It is
# entered once they are safely kept, and takes them back if its body fails.
Record = Callable[[str, bytes | None, bytes, str | None], contextlib.AbstractContextManager[object]]

_RUN_FROM = (".git", ".obsidian")


def content_of(path: str) -> bytes | None:
    try:
        return disk.read(path, MAX_WRITE)
    except FileNotFoundError:
        return None


def refuse_code_paths(path: str, knowledge_base: bool, other_scripts: Sequence[str]) -> None:
    """Refuse the places that git, Obsidian and `kb run` run code from, however they are reached."""
    roots = [*map(os.path.realpath, _RUN_FROM), *other_scripts]
    if knowledge_base:
        roots += scripts.places(os.getcwd())
    guarded = tuple(f"{root}/".casefold() for root in roots)
    for name in (os.path.abspath(path), os.path.realpath(path)):
        parts = os.path.relpath(name).casefold().split("/")
        if f"{name}/".casefold().startswith(guarded) or any(part in _RUN_FROM for part in parts):
            raise RetinueError(
                "refused",
                f"File tools never write {path}: code is run from there. Edit it by hand.",
            )


def replace(path: str, before: bytes | None, after: bytes, record: Record) -> None:
    if len(after) > MAX_WRITE:
        advice = f"{path} would pass {MAX_WRITE:,} bytes, the most that can be undone. Split it."
        raise RetinueError("too_large", advice)
    target = disk.resolve(path)
    # Replacing a file takes no right to write it, so the kernel would not object.
    if before is not None and not (os.stat(target).st_mode & 0o222 and os.access(target, os.W_OK)):
        raise RetinueError("refused", f"{path} is read-only. Its owner can change that with chmod.")
    # A trial first, so that a write which the kernel or a full disk refuses is not recorded. It is
    # not kept for the wait, since a run that is killed then would leave it behind.
    with _staged(target, after):
        pass
    new_folder = next(iter(_missing_folders(target)), None)
    with record(target, before, after, new_folder), _staged(target, after) as staged:
        if content_of(target) != before:
            raise RetinueError("conflict", f"{path} was changed meanwhile. Read it again.")
        os.replace(staged, target)
    _sync_way_to(target)  # outside the record: the file has changed, even if this fails


def restore(path: str, before: bytes | None, after: bytes | None, new_folder: str | None) -> None:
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
        if new_folder:
            _remove_empty([f for f in _folders_of(path) if f"{f}/".startswith(f"{new_folder}/")])
    else:
        with _staged(path, before) as staged:
            os.replace(staged, path)
    _sync_way_to(path)


def _sync_way_to(path: str) -> None:
    """Sync each folder that leads to a path, since any may just have been made or emptied."""
    for folder in filter(os.path.isdir, (".", *_folders_of(path))):
        sync_folder(folder)


def _changed_since(path: str) -> RetinueError:
    return RetinueError(
        "conflict", f"{path} has changed since, and is left alone. Edit it by hand."
    )


@contextlib.contextmanager
def _staged(target: str, data: bytes) -> Iterator[str]:
    """A file beside the target that holds `data` and has its mode, ready to take its place."""
    staged = os.path.join(os.path.dirname(target), f".retinue-{os.urandom(6).hex()}.tmp")
    missing = _missing_folders(target)
    # chmod does nothing in the sandbox, so everything is created with the mode that it is to keep.
    umask = os.umask(0)
    try:
        for folder in missing:
            os.mkdir(folder, _inherited_mode(folder))
        exists = os.path.exists(target)
        mode = stat.S_IMODE(os.stat(target).st_mode) if exists else _inherited_mode(target) & 0o666
        with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file)
        yield staged
    finally:
        os.umask(umask)
        with contextlib.suppress(OSError):
            os.unlink(staged)
        _remove_empty(missing)


def _inherited_mode(path: str) -> int:
    """The mode of the folder that it is in, but never writable by everyone."""
    return os.stat(os.path.dirname(path) or ".").st_mode & 0o775


def _folders_of(path: str) -> list[str]:
    """The folders on the way to a path, outermost first."""
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def _missing_folders(path: str) -> list[str]:
    return [folder for folder in _folders_of(path) if not os.path.lexists(folder)]


def _remove_empty(folders: list[str]) -> None:
    for folder in reversed(folders):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
