from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg, count
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

commands = Commands("List tool calls, approvals and sandboxed runs, newest first.")

_LIMIT = 100


@commands.bare(
    arg("-s", "--session", metavar="ID", help="only in this session"),
    arg("--limit", type=count, default=_LIMIT, metavar="N", help=f"default: the latest {_LIMIT}"),
)
def audit(cli: Cli, session: str | None, limit: int) -> None:
    result = cli.call("audit/list", session=session, limit=limit)
    cli.show(result, _table, "Nothing has been recorded yet.")
    if len(result["entries"]) == limit and not cli.json:
        output.note("There may be older entries. Raise --limit to see them.")


def _table(result: Json) -> str:
    columns = ("session", "kind", "name", "outcome", "detail")
    rows = [(output.when(one["at"]), *(one[key] for key in columns)) for one in result["entries"]]
    return output.table(("when", *columns), rows)
