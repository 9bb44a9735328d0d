"""Finding a knowledge base's scripts."""

import contextlib
import os
import re

from retinue.agents.worker import disk
from retinue.ipc.wire import RetinueError

_SHELL = re.compile(r"[/ ](a|ba|da|k|z)?sh\b")
_MAX_ARGUMENT = 128 * 1024 - 1  # the kernel's limit


def places(base: str) -> list[str]:
    """Where the scripts of the knowledge base at this real path are kept, links included."""
    links = [folder := f"{base}/scripts"]
    with contextlib.suppress(OSError):
        links += [entry.path for entry in os.scandir(folder) if entry.is_symlink()]
    # What lies outside the knowledge base cannot be run from it.
    return [folder, *(to for to in map(os.path.realpath, links) if to.startswith(f"{base}/"))]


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
    from retinue.ipc.text import decode

    if (data := disk.read(path)).startswith(b"\x7fELF"):
        return [f"./{path}"]
    script = decode(data, path)
    first_line = script.text.partition("\n")[0]
    named = first_line[2:].strip() if first_line.startswith("#!") else ""
    interpreter = named.removesuffix(" -").split(maxsplit=1) or ["/bin/sh"]
    is_clean = not script.mark and script.newline == "\n"
    if is_clean or not _SHELL.search(" ".join(interpreter)):
        return [*interpreter, path]
    # A shell takes a byte-order mark or a CR for part of a command, so it is handed the text.
    text = script.text
    if "bash" in named:  # it knows its own file only if the environment tells it
        interpreter = ["env", f"BASH_SOURCE={path}", *interpreter]
        text = f"export -n BASH_SOURCE; {text}"
    if len(text.encode()) > _MAX_ARGUMENT:
        advice = f"{path} is over 128 KiB. Save it as UTF-8 with no BOM and with LF line endings."
        raise RetinueError("too_large", advice)
    return [*interpreter, "-c", text, path]
