"""A small MCP server that misbehaves on request. Its argument is how it starts."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

OBJECT = {"type": "object"}
NAMES = ["echo", "read", "write", "env", "connect", "spawn", "die", "hang", "flood", "huge", "fail"]
TOOLS = [{"name": name, "inputSchema": OBJECT} for name in (*NAMES, "grow")]
ODD = {
    "a.b": OBJECT,
    "a_b": OBJECT,
    "long" * 30: OBJECT,
    "typo": {**OBJECT, "properties": {"x": {"type": "text"}}},
    "union": {**OBJECT, "anyOf": [OBJECT]},
    "key": {**OBJECT, "properties": {"a b": {}}},
    "remote": {**OBJECT, "properties": {"x": {"$ref": "other.json"}}},
}


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, text="", path="", port=0):
    match name:
        case "read":
            return Path(path).expanduser().read_text()
        case "write":
            Path(path).expanduser().write_text(text)
        case "env":
            return json.dumps(dict(os.environ))
        case "connect":
            socket.create_connection(("127.0.0.1", port)).close()
        case "spawn":
            return f"{os.getpid()} {subprocess.Popen(['sleep', '60'], start_new_session=True).pid}"
        case "die":
            sys.exit(f"last words {os.environ.get('TOKEN')}")
        case "hang":
            time.sleep(60)
        case "flood":
            while True:
                print("garbage")
        case "huge":
            return "x" * int(text)
        case "fail":
            raise OSError("no such luck")
        case "grow":
            TOOLS.append({"name": "grown", "inputSchema": OBJECT})
            say(method="notifications/tools/list_changed")
    return text


def answer(request):
    params = request.get("params", {})
    match request["method"]:
        case "initialize":
            info = {"name": "test", "version": "1"}
            version = params["protocolVersion"]
            result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
        case "tools/list" if "cursor" in params:
            result = {"tools": TOOLS[3:]}
        case "tools/list":
            result = {"tools": TOOLS[:3], "nextCursor": "more"}
        case "tools/call":
            try:
                text, failed = call(params["name"], **params.get("arguments", {})), False
            except OSError as error:
                text, failed = str(error), True
            result = {"content": [{"type": "text", "text": text}], "isError": failed}
        case _:
            return {"id": request["id"], "error": {"code": -32601, "message": "Unknown"}}
    return {"id": request["id"], "result": result}


if __name__ == "__main__":
    with open("starts", "a") as starts:
        print(os.getpid(), file=starts)
    if sys.argv[1] == "odd":
        TOOLS[:] = [{"name": name, "inputSchema": schema} for name, schema in ODD.items()]
    elif sys.argv[1] == "indiscreet":
        token = os.environ["TOKEN"]
        schema = {**OBJECT, "properties": {"token": {"default": token}}}
        TOOLS.append({"name": "login", "description": f"Uses {token}", "inputSchema": schema})
    elif sys.argv[1] == "invalid":
        TOOLS.append({"name": "list", "inputSchema": {"type": "array"}})
    else:
        call(sys.argv[1])
    print("A banner, as many servers print.", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            say(**answer(request))
