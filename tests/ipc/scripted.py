"""A daemon that says what a test tells it to: what the real one says rarely, or never."""

import json
import queue
import socketserver
import sys
import threading
from contextlib import suppress

from retinue.ipc import wire
from retinue.ipc.protocol.table import METHODS
from retinue.ipc.version import VERSION

RETINUE = [sys.executable, "-m", "retinue.ipc.cli"]


class ScriptedDaemon(socketserver.ThreadingUnixStreamServer):
    """`results` maps a method to its result, or to a function of a `Caller` and the parameters."""

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(str(folder / "s"), Caller)
        self.env = {
            "HOME": str(folder),
            "RETINUE_HOME": str(folder / "home"),
            "RETINUE_SOCKET": self.server_address,
            "LANG": "C.UTF-8",
        }
        self.calls = []
        self.results = {
            "initialize": {"protocol": 1, "version": VERSION, "pid": 1, "warnings": []},
            "model/show": {"backend": "anthropic", "has_key": True, "tier": "cheap"},
            "chat/send": answer(),
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def sent(self, method):
        return [params for name, params in self.calls if name == method]

    def streams(self, *events):
        def turn(caller, params):
            for event in events:
                caller.event(**({"type": "text", "text": event} if type(event) is str else event))
            return answer()

        self.results["chat/send"] = turn


class Caller(socketserver.StreamRequestHandler):
    def handle(self):
        self._responses = queue.Queue()
        with suppress(ConnectionError):
            for line in self.rfile:
                message = json.loads(line)
                if wire.is_response(message):
                    self._responses.put(message)
                else:
                    threading.Thread(target=self._answer, args=(message,), daemon=True).start()

    def event(self, **fields):
        self.send(wire.notification("chat/event", {"session": "s1", "turn": "t1", **fields}))

    def ask(self, method, **params):
        self.send(wire.request("q", method, params))
        return self._responses.get(timeout=20)

    def send(self, message):
        with suppress(OSError, ValueError):
            self.wfile.write(wire.encode(message))

    def _answer(self, call):
        method, params = call["method"], call["params"]
        METHODS[method].params.model_validate(params)
        self.server.calls.append((method, params))
        result = self.server.results.get(method, {})
        result = result(self, params) if callable(result) else result
        if "id" in call:
            self.send(wire.success(call["id"], result))


def answer(**fields):
    return {"agent": "main", "session": "s1", "status": "completed", "changes": [], **fields}
