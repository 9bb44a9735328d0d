"""Finding a knowledge base's scripts."""

import os

from retinue.agents.worker import disk
from retinue.ipc.wire import RetinueError


def command_for(operation: str) -> list[str]:
    """What runs `scripts/OPERATION` or `scripts/OPERATION.sh`, executable or not."""
    try:
        names = [entry.name for entry in os.scandir("scripts") if entry.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        names = []
    for name in (operation, f"{operation}.sh"):
        if name in names:
            return _command(f"scripts/{name}")
    known = sorted({name.removesuffix(".sh") for name in names if not name.startswith(".")})
    advice = f"Operations: {', '.join(known)}." if known else "Put one in the folder's scripts/."
    raise RetinueError("not_found", f"There is no operation {operation}. {advice}")


def _command(path: str) -> list[str]:
    first_line = disk.read(path).partition(b"\n")[0]
    if first_line.startswith(b"#!"):
        return [*os.fsdecode(first_line[2:]).strip().split(maxsplit=1), path]
    return [f"./{path}"] if first_line.startswith(b"\x7fELF") else ["/bin/sh", path]
