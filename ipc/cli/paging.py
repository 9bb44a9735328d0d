"""Long lists, a page at a time. A program gets them whole, unless it asks otherwise."""

from collections.abc import Callable

from retinue.ipc.cli import output
from retinue.ipc.cli.command import arg, count
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

SIZE = 50

OPTIONS = (
    arg("--limit", type=count, metavar="N", help=f"this many; default: {SIZE}, or all with --json"),
    arg("--page", type=count, metavar="N", help="of that size; default: the first"),
)


def show(
    cli: Cli,
    method: str,
    params: Json,
    limit: int | None,
    page: int | None,
    describe: Callable[[Json], str],
    empty: str,
) -> None:
    if limit is None and (page or not cli.json):
        limit = SIZE
    skipped = {"skip": (page - 1) * limit} if page and limit else {}
    result = cli.call(method, **params, limit=limit, **skipped)
    cli.show(result, describe, "There is no such page." if skipped.get("skip") else empty)
    [rows] = result.values()
    if len(rows) == limit and not cli.json:
        output.note(f"There may be older ones. Add --page {(page or 1) + 1} to see them.")
