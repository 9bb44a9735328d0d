from retinue.ipc.cli import extras
from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli

commands = Commands("Serve an agent's memory and knowledge bases to an MCP client, on stdio.")


@commands.bare()
def mcp(cli: Cli) -> None:
    extras.require("mcp", "mcp")
    # Settled now, so that a later `agent use` does not hand this client another agent.
    agent = cli.call("agent/show")["name"]
    cli.client.close()

    from retinue.ipc.bridges.mcp import serve  # slow to import

    serve(agent)
