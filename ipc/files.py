"""Reading a file of the owner's that is to be shown to a model."""

import os
import stat

from retinue.ipc.credentials import holds_private_key, is_credential_path
from retinue.ipc.text import decode
from retinue.ipc.wire import RetinueError


def refuse_credentials(path: str) -> None:
    """Refuse a path that looks like credentials, as it was given or where its links lead."""
    if any(map(is_credential_path, (os.path.abspath(path), os.path.realpath(path)))):
        raise RetinueError(
            "refused",
            f"{path} looks like a place for credentials, so it was not read. "
            "If it holds none, copy it to another name.",
        )


def read_text(path: str, max_bytes: int) -> str:
    refuse_credentials(path)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise RetinueError("invalid", f"{path} is not a regular file. Name a text file.")
        # Not blocking, in case a FIFO has just taken its place.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            data = file.read(max_bytes + 1) or b""
    except OSError as error:
        raise RetinueError("invalid", f"{path} cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise RetinueError("too_large", f"{path} is over {max_bytes:,} bytes. Use a part of it.")
    text = decode(data, path).text
    if holds_private_key(text.encode()):
        raise RetinueError("refused", f"{path} holds a private key. Use a copy without it.")
    return text
