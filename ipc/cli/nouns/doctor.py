from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli

commands = Commands("Check the installation, and say how to fix what is wrong.")


@commands.bare()
def doctor(cli: Cli) -> None:
    from retinue.ipc import launch

    agent = [] if cli.client.agent is None else [f"--agent={cli.client.agent}"]
    launch.execute("doctor", *agent, *(["--json"] if cli.json else []))
