import os

from retinue.ipc import files, wire
from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg
from retinue.ipc.cli.context import Cli
from retinue.ipc.cli.nouns.identity import warn_of
from retinue.ipc.wire import Json, RetinueError

commands = Commands("Give an agent other personas over the same memory.")

_DISPLAY_NAME = arg("--display-name", metavar="NAME", help="what lists call it")
_SOUL_FILE = arg("--soul-file", metavar="FILE", help="copy its SOUL.md from this file")


@commands.verb(arg("id"), _DISPLAY_NAME, _SOUL_FILE)
def create(cli: Cli, id: str, display_name: str | None, soul_file: str | None) -> None:
    """Create a role."""
    role = cli.call("role/create", id=id, display_name=display_name, soul=_soul(soul_file))
    step = f"Try it: retinue chat --role {id}"
    if soul_file is None:
        step = f"Write its soul: retinue identity edit roles/{id}/SOUL.md"
    cli.report(role, f"Created the role {id}. {step}{cli.agent_option}")
    warn_of(cli.call("role/show", id=id)["soul"])


@commands.verb(arg("id"), _SOUL_FILE, _DISPLAY_NAME)
def update(cli: Cli, id: str, soul_file: str | None, display_name: str | None) -> None:
    """Replace a role's soul, or its display name."""
    if soul_file is None and display_name is None:
        raise RetinueError("usage", "Say what to change: --soul-file FILE or --display-name NAME.")
    role = cli.call("role/update", id=id, display_name=display_name, soul=_soul(soul_file))
    cli.report(role, f"Updated the role {id}.")
    warn_of(cli.call("role/show", id=id)["soul"])


@commands.verb(arg("id", help="`default` is the agent's own SOUL.md"))
def use(cli: Cli, id: str) -> None:
    """Choose the role of new sessions."""
    role = cli.call("role/use", id=id)
    cli.report(role, f"New sessions start in the role {id}. Earlier ones keep theirs.")


@commands.verb(default=True)
def list_(cli: Cli) -> None:
    """List the roles."""
    cli.show(cli.call("role/list"), _table)


@commands.verb(arg("id", nargs="?", help="default: the role of new sessions"))
def show(cli: Cli, id: str | None) -> None:
    """Print a role and its soul."""
    if id is None:
        roles = cli.call("role/list")["roles"]
        id = next((role["id"] for role in roles if role["default"]), "default")
    role = cli.call("role/show", id=id)
    cli.show(role, _details)
    warn_of(role["soul"])


@commands.verb(arg("id"))
def delete(cli: Cli, id: str) -> None:
    """Delete a role."""
    cli.call("role/show", id=id)
    cli.confirm(f"This deletes the role {id}. Its sessions fall back to the agent's own SOUL.md.")
    cli.report(
        cli.call("role/delete", id=id),
        f"Deleted the role {id}. Its soul is kept in `retinue changes{cli.agent_option}`.",
    )


def _soul(file: str | None) -> str | None:
    if file is None:
        return None
    if os.path.islink(file := os.path.expanduser(file)):
        raise RetinueError(
            "refused", f"{file} is a symbolic link, so it was not read. Name the file itself."
        )
    return files.read_text(file, wire.MAX_LINE)


def _table(result: Json) -> str:
    rows = [(role["id"], role["display_name"], role["default"]) for role in result["roles"]]
    return output.table(("id", "name", "in use"), rows)


def _details(role: Json) -> str:
    about = {"id": role["id"], "name": role["display_name"], "in use": role["default"]}
    return f"{output.fields(about | {'path': role['path']})}\n\n{role['soul']['text']}".rstrip()
