from retinue.ipc.cli import findings
from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli

commands = Commands("Ask the knowledge bases that changed for their state, blockers and deadlines.")


@commands.bare()
def pulse(cli: Cli) -> int:
    return findings.gather(cli, "pulse/run")
