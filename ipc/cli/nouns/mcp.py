from importlib.util import find_spec

from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import RetinueError

commands = Commands("Serve an agent's memory and knowledge bases to an MCP client, on stdio.")


@commands.bare()
def mcp(cli: Cli) -> None:
    if not find_spec("mcp"):
        raise RetinueError(
            "failed",
            "This needs Retinue's extra `mcp`. In Retinue's source folder, with the Python that "
            "runs this command: python -m pip install '.[mcp]'",
        )
    # Settled now, so that a later `agent use` does not hand this client another agent.
    agent = cli.call("agent/show")["name"]
    cli.client.close()

    from retinue.ipc.bridges.mcp import serve  # slow to import

    serve(agent)
