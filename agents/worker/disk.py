"""Opening files in the working directory, which is the folder that this run was given.

Nothing here decides whether a path is inside that folder. The kernel does, and its refusal is
put into words.
"""

import contextlib
import errno
import os
import stat
import unicodedata

from retinue.ipc.credentials import holds_private_key, is_credential_path
from retinue.ipc.wire import RetinueError

MAX_FILE = 64 * 1024 * 1024


def resolve(path: str) -> str:
    """Where a path really leads, relative to the folder."""
    return os.path.relpath(os.path.realpath(path))


def as_saved(path: str) -> str:
    """A path with its accents as the folder has them: macOS saves é as e and a combining mark."""
    if path.isascii() or os.path.lexists(path):
        return path
    saved = "/" if path.startswith("/") else ""
    for name in filter(None, path.split("/")):
        if not os.path.lexists(os.path.join(saved, name)):
            with contextlib.suppress(OSError):  # opening it will say why
                names = {
                    unicodedata.normalize("NFC", each): each for each in os.listdir(saved or ".")
                }
                name = names.get(unicodedata.normalize("NFC", name), name)
        saved = os.path.join(saved, name)
    return saved


def is_outside(resolved: str) -> bool:
    return resolved.partition("/")[0] == ".."


def explain(error: OSError, path: str) -> RetinueError:
    if isinstance(error, PermissionError):
        why = "is outside this folder" if is_outside(resolve(path)) else "is closed to this run"
        return RetinueError("refused", f"The kernel refused access: {path} {why}.")
    if isinstance(error, FileNotFoundError):
        return RetinueError("not_found", f"There is no {path}. file_list, with no path, shows all.")
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return RetinueError("failed", f"{path} is unchanged: {error.strerror}. Free some space.")
    return RetinueError("invalid", f"{path}: {error.strerror}.")


def refuse_credentials(path: str) -> None:
    """Refuse a path that looks like credentials. One outside is left for the kernel to refuse."""
    names = (os.path.relpath(path), resolve(path))
    if any(is_credential_path(name) and not is_outside(name) for name in names):
        raise _credentials(path)


def read(path: str, limit: int = MAX_FILE) -> bytes:
    """The whole of a regular file. Opening never waits, as it would for a named pipe."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            raise RetinueError("invalid", f"{path} is a folder. Use file_list.")
        if not stat.S_ISREG(status.st_mode):
            raise RetinueError("invalid", f"{path} is a pipe or device, not a file.")
        if status.st_size > limit:
            advice = f"{path} has {status.st_size:,} bytes; the limit is {limit:,}. Split it."
            raise RetinueError("too_large", advice)
        with open(descriptor, "rb", buffering=0, closefd=False) as file:
            data = file.readall()
    finally:
        os.close(descriptor)
    if holds_private_key(data):
        raise _credentials(path)
    return data


def _credentials(path: str) -> RetinueError:
    return RetinueError("refused", f"{path} looks like credentials, which file tools refuse.")
