from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg, path
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

commands = Commands("Create and manage agents.")


@commands.verb(arg("name"))
def create(cli: Cli, name: str) -> None:
    """Create an agent."""
    agent = cli.call("agent/create", name=name)
    cli.report(agent, f"Created {name} in {agent['path']}. Talk to it: retinue chat -a {name}")


@commands.verb(default=True)
def list_(cli: Cli) -> None:
    """List the agents."""
    cli.show(cli.call("agent/list"), _table, "There are no agents yet. `retinue chat` makes one.")


@commands.verb(arg("name", nargs="?"))
def show(cli: Cli, name: str | None) -> None:
    """Describe an agent."""
    agent = cli.call("agent/show", name=name)
    shown = ("name", "path", "default", "backend", "tier", "role", "identity", "knowledge")
    cli.show(agent, lambda _: output.fields({key: agent[key] for key in (*shown, "sessions")}))
    for warning in agent["warnings"]:
        output.warn(warning)


@commands.verb(arg("name"))
def use(cli: Cli, name: str) -> None:
    """Choose the default agent."""
    cli.report(cli.call("agent/use", name=name), f"The default agent is now {name}.")


@commands.verb(arg("name"), arg("to", metavar="NEW_NAME"))
def rename(cli: Cli, name: str, to: str) -> None:
    """Rename an agent."""
    cli.report(cli.call("agent/rename", name=name, to=to), f"Renamed {name} to {to}.")


@commands.verb(arg("name"))
def delete(cli: Cli, name: str) -> None:
    """Delete an agent and all in its folder."""
    cli.confirm(
        f"This deletes {name}, with its identity, memory, sessions, workspace and the knowledge "
        "bases made with `kb create`."
    )
    cli.report(cli.call("agent/delete", name=name), f"Deleted {name}.")


@commands.verb(arg("name"), arg("file", type=path))
def export(cli: Cli, name: str, file: str) -> None:
    """Write an agent to one archive, even while it is at work."""
    exported = cli.call("agent/export", name=name, file=file)
    for warning in exported["warnings"]:
        output.warn(f"Not in the archive: {warning}")
    if advice := exported.get("advice"):
        output.warn(advice)
    cli.report(exported, f"Exported {name} to {file} ({exported['bytes']:,} bytes).")


@commands.verb(
    arg("file", type=path),
    arg("--as", dest="name", metavar="NAME", help="give it another name"),
    arg("--replace", action="store_true", help="take the place of an agent, which is set aside"),
)
def restore(cli: Cli, file: str, name: str | None, replace: bool) -> None:
    """Bring an agent back from its archive."""
    agent = cli.call("agent/restore", file=file, name=name, **{"replace": True} if replace else {})
    for warning in agent.get("warnings", ()):
        output.warn(warning)
    old = agent.get("replaced")
    kept = f" The one that it replaced is in {old}; delete that when you are sure." if old else ""
    cli.report(agent, f"Restored {agent['name']} in {agent['path']}.{kept}")


@commands.verb(arg("name"))
def repair(cli: Cli, name: str) -> None:
    """Save all that can be read of a damaged database, and keep the original."""
    report = cli.call("agent/repair", name=name)
    for loss in report["lost"]:
        output.warn(loss)
    outcome = f"The database of {name} is sound, and was left as it is."
    if original := report["original"]:
        rows = output.counted(sum(report["saved"].values()), "row")
        whole = "" if report["lost"] else ", and found nothing missing"
        outcome = f"Repaired {name}: saved {rows}{whole}. The original is {original}."
    cli.report(report, outcome)


def _table(result: Json) -> str:
    rows = [(agent["name"], agent["default"], agent["path"]) for agent in result["agents"]]
    return output.table(("name", "default", "path"), rows)
