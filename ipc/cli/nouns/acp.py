import os
import stat

from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import RetinueError

commands = Commands("Serve an agent to an editor, with the Agent Client Protocol on stdio.")


@commands.bare()
def acp(cli: Cli) -> None:
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise RetinueError(
            "usage",
            "This command needs pipes on stdin and stdout. Have your editor start `retinue acp`, "
            "or talk here with `retinue chat`.",
        )
    from retinue.ipc.bridges.acp.bridge import run  # Slow to import.

    run(cli.client.agent)
