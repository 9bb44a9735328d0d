"""All that users, their programs and their agents' habits can rely on, as it is today."""

import json
import re
import subprocess
import sys
from pathlib import Path

from retinue.agents.settings.schema import Settings
from retinue.agents.tasks.definition import Task
from retinue.ipc.cli.main import build_parser
from tests.release import commands, library
from tests.release.shapes import bare, breaks, record

ROOT = Path(__file__).parents[2]
READ = ("results", "sent to clients", "python values")  # the other parts are what a user gives


def surface(agent, api):
    """For each part, the shape of each of its entries."""
    document = agent.call("rpc.discover")
    served, sent = document["methods"], document["x-client-methods"]
    schemas = document["components"]["schemas"]
    parts = {
        "commands": commands.command_line(build_parser()),
        "slash commands": commands.slash_commands(),
        "parameters": _parameters(served, schemas),
        "results": _results(served, schemas),
        "sent to clients": _parameters(sent, schemas),
        "answers of clients": _results(sent, schemas),
        "error kinds": ((kind, {}) for kind in _error_kinds()),
        "files": {"settings": _keys(Settings), "task": _keys(Task)},
        "tools": _model_tools(agent, api),
        "mcp tools": _mcp_tools(agent),
        "python calls": library.calls(),
        "python values": library.values(),
    }
    return {name: dict(entries) for name, entries in parts.items()}


def broken_promises(released, today):
    return [
        problem
        for part, entries in released.items()
        for problem in breaks(record(entries), record(today[part]), part, given=part not in READ)
    ]


def _parameters(methods, schemas):
    for method in methods:
        fields = {param["name"]: bare(param["schema"], schemas) for param in method["params"]}
        yield method["name"], record(fields, [p["name"] for p in method["params"] if p["required"]])


def _results(methods, schemas):
    return {method["name"]: bare(method["result"]["schema"], schemas) for method in methods}


def _keys(table):
    return bare(table.model_json_schema())


def _error_kinds():
    """Those that are documented, and that the code still names."""
    table = (ROOT / "docs/protocol.md").read_text().partition("| Kind |")[2].partition("\n\n")[0]
    kinds = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]+", table, re.MULTILINE)))
    files = (file for name in ("agents", "daemon", "ipc") for file in (ROOT / name).rglob("*.py"))
    code = "".join(file.read_text() for file in files)
    return [kind for kind in kinds if f'"{kind}"' in code]


def _model_tools(agent, api):
    agent.put("skills/tea/SKILL.md", "---\nname: tea\ndescription: Brew tea\n---\nBoil water.\n")
    agent.call("kb/create", name="garden", shell=True)
    agent.put("knowledge/garden/scripts/water.sh", "echo watered\n")
    agent.chat()
    agent.call("kb/query", name="garden", question="Well?", write=True)
    agent.call("kb/update", name="garden", shell=False)
    agent.call("kb/query", name="garden", question="Well?")
    offered = zip(("agent", "writing sub-agent", "reading sub-agent"), api.requests, strict=True)
    for who, request in offered:
        for tool in request["tools"]:
            yield f"{who}: {tool['name']}", bare(tool["input_schema"], defaults=False)


def _mcp_tools(agent):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    command = [sys.executable, "-m", "retinue.ipc.cli", "mcp", "-a", agent.name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=agent.home.env, **pipes) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/list"},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                result = json.loads(server.stdout.readline())["result"]
    return {tool["name"]: bare(tool["inputSchema"], defaults=False) for tool in result["tools"]}
