"""The official SDK's server, confined, on the 2026-07-28 protocol."""

import sys

from tests.agents.mcp.test_servers import configure, offered, use
from tests.support.home import wait_until

SERVER = """
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("test")

@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "", name="grown")
    await context.notify_tools_changed()
    return context.protocol_version

server.run()
"""


def test_a_new_tool_is_offered(agent, api):
    configure(agent, s={"command": [sys.executable, "-c", SERVER], "allow": ["*"]})
    assert use(agent, api, "grow") == "2026-07-28"
    wait_until(lambda: agent.chat() and "mcp__s__grown" in offered(api))
