from retinue.ipc.cli import findings
from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli

commands = Commands("Question every knowledge base in depth, and send pending insights.")


@commands.bare()
def reflect(cli: Cli) -> int:
    return findings.gather(cli, "reflect/run")
