from retinue.ipc.cli.command import Commands, arg, flag
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

commands = Commands("Read and add to what an agent remembers.")

_NOTHING = "Nothing is remembered yet. Add a fact with `retinue memory add TEXT`."


@commands.verb(arg("target", nargs="?", help="only `shared`, `daily` or this note"), default=True)
def show(cli: Cli, target: str | None = None) -> None:
    """Print the agent's memory, then the memory that all agents share."""
    if target is None:
        cli.show(cli.call("memory/show"), _overview, _NOTHING)
    else:
        cli.show(cli.call("memory/show", target=target), lambda note: note["text"], "It is empty.")


@commands.verb(arg("text"), flag("--shared", help="for all agents"))
def add(cli: Cli, text: str, shared: bool) -> None:
    """Add your own words to memory."""
    written = cli.call("memory/add", text=text, shared=shared)
    cli.report(written, f"{'Added to' if written['change'] else 'Already in'} {written['path']}.")


def _overview(memory: Json) -> str:
    parts = [memory["text"].rstrip()]
    if memory["shared"].strip():
        parts.append(f"Shared by all agents:\n{memory['shared'].rstrip()}")
    if memory["notes"]:
        parts.append(f"Notes: {', '.join(memory['notes'])}")
    return "\n\n".join(filter(None, parts))
