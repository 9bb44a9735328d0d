"""`retinue mcp`, as the official client sees it."""

import json
import sys

from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from tests.support.standin import reply, tool


async def test_a_client_reads_and_queries_but_can_only_propose(agent, api, tmp_path):
    agent.put("memory/MEMORY.md", "Likes tea.\n")
    agent.put("memory/garden.md", "The quince fruits in October.\n")
    (tmp_path / "page.md").write_text("Room 12")
    agent.call("kb/add", name="office", path=str(tmp_path), write=True)
    command = ["-m", "retinue.ipc.cli", "mcp", "-a", agent.name]
    bridge = StdioServerParameters(command=sys.executable, args=command, env=agent.home.env)

    async with Client(bridge, client_info=Implementation(name="ed\nitor", version="1")) as client:

        async def call(name, fails=False, **input):
            result = await client.call_tool(name, input)
            assert result.is_error == fails, result
            return result.content[0].text

        memory = json.loads(await call("memory_read"))
        assert (memory["text"], memory["notes"]) == ("Likes tea.\n", ["memory/garden.md"])
        assert "October" in await call("memory_search", query="quince")
        await call("memory_read", fails=True, target="../agent.toml")

        assert "changes approve" in await call("memory_propose", content="coffee", old="tea")
        await call("memory_propose", content="For all", target="shared")
        assert "key" in await call("memory_propose", fails=True, content="sk-ant-" + "x" * 30)
        assert agent.text() == "Likes tea.\n" and not (agent.home.path / "memory.md").exists()
        _, change = agent.call("changes/list", status="proposed")["changes"]
        assert change["origin"] == "MCP client ed itor"
        agent.call("changes/approve", id=change["id"])
        assert agent.text() == "Likes coffee.\n"

        assert [kb["name"] for kb in json.loads(await call("kb_list"))] == ["office"]
        api.script(reply(tool("file_read", path="page.md")), "It is room 12.")
        answer = json.loads(await call("kb_query", kb="office", question="Which?", write=True))
        assert answer == {"text": "It is room 12.", "sources": ["page.md"]}
        assert "file_write" not in [each["name"] for each in api.requests[-1]["tools"]]
        assert "office" in await call("kb_query", fails=True, kb="nowhere", question="Which?")


def test_an_unknown_agent_is_refused_before_serving(shared_home):
    assert "no agent named" in shared_home.run("mcp", "-a", "nobody", status=1).stderr
