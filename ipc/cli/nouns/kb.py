from argparse import BooleanOptionalAction

from retinue.ipc import places
from retinue.ipc.cli import output
from retinue.ipc.cli.chat import review
from retinue.ipc.cli.chat.view import PlainView
from retinue.ipc.cli.command import TIERS, Commands, arg, flag, path
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json, RetinueError

commands = Commands("Give an agent folders to consult, each through a sandboxed sub-agent.")

_ACCESS = {
    "write": "let a query that asks for it edit the files",
    "shell": "give its sub-agent a shell",
    "network": "let its scripts and shell use the network",
}
_OPTIONS = (
    *(arg(f"--{name}", action=BooleanOptionalAction, help=text) for name, text in _ACCESS.items()),
    arg("--tier", choices=TIERS, help="its sub-agent's tier"),
    arg("--description", metavar="TEXT", help="what it holds, for the agent to read"),
)


@commands.verb(arg("name"), arg("path", type=path), *_OPTIONS)
def add(cli: Cli, **options: object) -> None:
    """Add an existing folder. Nothing is written into it."""
    _announce(cli, "Added", cli.call("kb/add", **options))


@commands.verb(arg("name"), *_OPTIONS)
def create(cli: Cli, **options: object) -> None:
    """Make a new, writable knowledge base."""
    _announce(cli, "Created", cli.call("kb/create", **options))


@commands.verb(arg("name"), arg("--path", type=path, help="where the folder is now"), *_OPTIONS)
def update(cli: Cli, name: str, **options: object) -> None:
    """Change a knowledge base's entry."""
    if all(value is None for value in options.values()):
        raise RetinueError("usage", "Say what to change. See `retinue kb update --help`.")
    _announce(cli, "Updated", cli.call("kb/update", name=name, **options))


@commands.verb(default=True)
def list_(cli: Cli) -> None:
    """List the agent's knowledge bases."""
    result = cli.call("kb/list")
    cli.show(result, _table, "There are none yet. Add one with `retinue kb add NAME PATH`.")
    for base in result["knowledge_bases"]:
        _warn_of_problem(base)


@commands.verb(arg("name"))
def show(cli: Cli, name: str) -> None:
    """Describe a knowledge base."""
    base = cli.call("kb/show", name=name)
    shown = ("name", "path", "description", *_ACCESS, "tier")
    cli.show(base, lambda _: output.fields({key: base[key] for key in shown}))
    _warn_of_problem(base)


@commands.verb(arg("name"))
def remove(cli: Cli, name: str) -> None:
    """Remove a knowledge base's entry, and keep its files."""
    cli.report(cli.call("kb/remove", name=name), f"Removed {name}. Its files are untouched.")


@commands.verb(arg("name"), arg("question"), flag("--write", help="let it edit the files"))
def query(cli: Cli, name: str, question: str, write: bool) -> None:
    """Ask a knowledge base's sub-agent."""
    with PlainView(text=False) as view:
        cli.client.on_event = view.show
        answer = cli.call("kb/query", name=name, question=question, write=write)
    cli.show(answer, _answer)
    review.conclude(cli, answer["changes"])


@commands.verb(arg("name"), arg("operation"))
def run(cli: Cli, name: str, operation: str) -> int:
    """Run scripts/OPERATION from a knowledge base, in its sandbox."""
    result = cli.call("kb/run", name=name, operation=operation)
    cli.show(result, lambda _: result["output"])
    if result["truncated"]:
        output.warn("The output passed its limit, and was cut.")
    if result["status"] != 0:
        output.note(f"retinue: {operation} failed with status {result['status']}.")
        return places.EXIT_FAILED
    return 0


def _announce(cli: Cli, done: str, base: Json) -> None:
    cli.report(base, f"{done} {base['name']}: {base['path']} ({_access(base)}).")
    _warn_of_problem(base)


def _warn_of_problem(base: Json) -> None:
    if base["problem"]:
        output.warn(f"{base['name']}: {base['problem']}")


def _access(base: Json) -> str:
    return ", ".join(["read", *(name for name in _ACCESS if base[name])])


def _table(result: Json) -> str:
    rows = [
        (base["name"], _access(base), base["tier"], base["path"], base["description"])
        for base in result["knowledge_bases"]
    ]
    return output.table(("name", "access", "tier", "path", "description"), rows)


def _answer(answer: Json) -> str:
    sources = f"\n\nSources: {', '.join(answer['sources'])}" if answer["sources"] else ""
    return f"{answer['text'].rstrip()}{sources}"
