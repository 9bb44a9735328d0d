"""`--allow`: approvals that the owner gives ahead, for one command in a lent folder."""

from retinue.ipc.cli import ask
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import RetinueError

_TOOLS = {"write": ("file_write", "file_edit"), "shell": ("shell",)}


def prepare(cli: Cli, given: str) -> None:
    """Call it before connecting, since a client says then whether it answers approvals."""
    kinds = [kind.strip() for kind in given.split(",")]
    if not set(kinds) <= _TOOLS.keys():
        raise RetinueError("usage", f"--allow takes write, shell or write,shell, not {given!r}.")
    cli.allowed = [tool for kind in kinds for tool in _TOOLS[kind]]
    cli.client.on_approval = ask.approval


def folder(cli: Cli, lent: str | None, session: str | None) -> str:
    """The folder in which it holds."""
    from pathlib import Path  # slow to import, and few chats come here

    if session and not lent:
        lent = cli.call("session/show", session=session, last=1)["dir"]
    if not lent:
        raise RetinueError("usage", "--allow is for a lent folder. Add --dir PATH.")
    real = Path(lent).resolve()
    for base in cli.call("kb/list")["knowledge_bases"]:
        other = Path(base["path"]).resolve()
        if base.get("trusted") and (real.is_relative_to(other) or other.is_relative_to(real)):
            raise RetinueError(
                "refused",
                f"{lent} overlaps the trusted knowledge base {base['name']}, which nothing may "
                "change unasked. Leave out --allow, or use `retinue kb update --no-trusted`.",
            )
    return lent
