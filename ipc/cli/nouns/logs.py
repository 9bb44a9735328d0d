from retinue.ipc import launch
from retinue.ipc.cli.command import Commands, arg, count, flag
from retinue.ipc.cli.context import Cli

commands = Commands("Show the daemon's log; with -a, only what concerns that agent.")

_LIMIT = 100


@commands.bare(
    flag("-f", "--follow", help="go on printing new entries"),
    arg("-n", "--limit", type=count, default=_LIMIT, metavar="N", help=f"default: {_LIMIT}"),
)
def logs(cli: Cli, follow: bool, limit: int) -> None:
    only = [f"--agent={cli.client.agent}"] if cli.client.agent else []
    launch.execute("logs", f"--limit={limit}", *only, *launch.flags(follow=follow, json=cli.json))
