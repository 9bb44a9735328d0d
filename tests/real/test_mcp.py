"""MCP against the official client and the reference server, with only loopback to talk to."""

import ctypes
import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from tests.support.home import AgentUnderTest, Home, wait_until
from tests.support.standin import StandIn, reply, tool

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PORT = 3001  # free, since the namespace is new


@pytest.fixture
def api():
    """Moves this thread, and all that it starts, into a network namespace of its own."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as outside:
        assert libc.unshare(CLONE_NEWNET) == 0, "this needs root, and namespaces"
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            with StandIn() as api:
                yield api
                assert not api.rejected
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def agent(tmp_path, api):
    with Home(tmp_path / "user", api) as home:
        yield (agent := AgentUnderTest(home, "work"))
        agent.close()


def program(name):
    found = shutil.which(name)
    assert found, f"{name} is not on PATH; see .ci/programs"
    return Path(found)


def use(agent, api, name, **input):
    api.script(reply(tool(f"mcp__everything__{name}", **input)), "Done.")
    agent.chat()
    assert not agent.texts("warning")
    return api.requests[-1]["messages"][-1]["content"][0]["content"]


def configure(agent, **entry):
    settings = {"limits": {"mcp_wait_seconds": 25}, "mcp": {"everything": entry}}
    agent.put("agent.toml", tomlkit.dumps(settings))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_uses_retinue_mcp(agent, mode):
    agent.put("memory/MEMORY.md", "Likes tea.\n")
    command = str(Path(sys.executable).with_name("retinue"))
    bridge = StdioServerParameters(command=command, args=["mcp", "-a", "work"], env=agent.home.env)
    name = Implementation(name="official", version="1")
    async with Client(bridge, mode=mode, client_info=name) as client:
        assert len((await client.list_tools()).tools) == 5
        assert "Likes tea." in (await client.call_tool("memory_read")).content[0].text
        await client.call_tool("memory_propose", {"content": "Likes scones."})
    (change,) = agent.call("changes/list", status="proposed")["changes"]
    assert change["origin"] == "MCP client official"
    assert agent.text() == "Likes tea.\n"


def test_an_agent_calls_the_reference_server_confined(agent, api):
    (agent.home.path / "secrets.env").write_text("GIVEN=canary-given\nKEPT=canary-kept\n")
    node, scripts = program("node").resolve().parents[1], program("mcp-server-everything").parent
    configure(
        agent,
        command=["mcp-server-everything", "stdio"],
        programs=[str(node), str(scripts.resolve().parent), str(scripts.resolve())],
        secrets=["GIVEN"],
        allow=["get-*", "gzip-*"],
    )
    assert "is 42" in use(agent, api, "get-sum", a=40, b=2)
    assert "image left out" in use(agent, api, "get-tiny-image")
    env = json.loads(use(agent, api, "get-env"))
    assert "GIVEN" in env and not env.keys() & {"KEPT", "ANTHROPIC_API_KEY"}

    with socket.create_server(("127.0.0.1", 0)) as canary:
        url = f"http://127.0.0.1:{canary.getsockname()[1]}/"
        assert "fetch failed" in use(agent, api, "gzip-file-as-resource", data=url)
        canary.setblocking(False)
        with pytest.raises(BlockingIOError):
            canary.accept()

    agent.answer_approvals("once")
    assert use(agent, api, "echo", message="hello") == "Echo: hello"
    assert len(agent.approvals) == 1


def test_an_agent_calls_the_reference_server_over_http_and_outlasts_a_restart(agent, api, tmp_path):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    configure(agent, url=f"http://127.0.0.1:{PORT}/mcp", allow=["get-sum"])
    command = [program("node"), program("mcp-server-everything"), "streamableHttp"]
    for restarted in (False, True):
        with subprocess.Popen(command, env={"HOME": str(tmp_path), "PORT": str(PORT)}) as server:
            try:
                wait_until(listening)
                if restarted:  # this call may be the one to find that the old session is gone
                    api.script(reply(tool("mcp__everything__get-sum", a=1, b=1)), "Done.")
                    agent.chat()
                assert "is 42" in use(agent, api, "get-sum", a=40, b=2)
            finally:
                server.kill()
