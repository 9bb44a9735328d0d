"""Our client against the official SDK's server, in memory."""

import asyncio
import base64
from types import SimpleNamespace

import pytest
from mcp import types
from mcp.server.mcpserver import Context, MCPServer

from retinue.agents.mcp.connection import Connection
from retinue.agents.mcp.results import as_text

ENTRY = SimpleNamespace(label="It", fingerprint="", without_secrets=str)


def text(words):
    return {"type": "text", "text": words}


def blob(data, kind):
    resource = {"uri": "a:b", "mimeType": kind, "blob": base64.b64encode(data).decode()}
    return {"type": "resource", "resource": resource}


@pytest.mark.parametrize(
    ("block", "data", "expected"),
    [
        (text("Found one."), {"city": "Köln"}, 'Found one.\n{"city": "Köln"}'),
        (text('{ "a":1 }'), {"a": 1}, '{ "a":1 }'),
        (text("Sunny"), {"result": "Sunny"}, "Sunny"),
        (blob(b"a,b", "text/csv"), None, "[a:b]\na,b"),
        (blob(b"\0\1", "a/b"), None, "[a:b]\n[resource left out (a/b): only text is passed on]"),
        (
            {"type": "resource_link", "name": "n", "uri": "a:b", "description": "The lease"},
            None,
            "[n: a:b]\nThe lease",
        ),
    ],
)
def test_the_model_gets_all_of_a_result_once(block, data, expected):
    result = types.CallToolResult.model_validate({"content": [block], "structuredContent": data})
    assert as_text(result) == expected


async def test_a_2026_server_is_heard_when_its_tools_change():
    server = MCPServer("test", instructions="Dates are in UTC.")

    @server.tool()
    async def grow(context: Context) -> str:
        server.add_tool(lambda: "", name="grown")
        await context.notify_tools_changed()
        return "Done"

    connection = Connection(ENTRY, server)
    async with asyncio.timeout(30), connection.client:
        assert connection.client.protocol_version == "2026-07-28"
        following = asyncio.create_task(connection.follow_changes())
        await connection.tools_changed.wait()
        (only,) = (await connection.list_tools()).tools
        assert only.description.endswith("Dates are in UTC.")
        await connection.client.call_tool("grow", {})
        await connection.tools_changed.wait()
        assert [tool.name for tool in (await connection.list_tools()).tools] == ["grow", "grown"]
        following.cancel()
