"""200 turns at once, over 100 agents: all must finish, and the daemon must keep answering."""

import multiprocessing
import time
from statistics import median

from tests.bench.figures import Figure
from tests.support.home import Connection

AGENTS = [f"agent{number}" for number in range(100)]


def paced(home):
    return _status_during(home, "paced")


def burst(home):
    return _status_during(home, "Hello")


def _status_during(home, text):
    daemon = home.connect()
    for name in AGENTS:
        daemon.call("agent/create", name=name)
    daemon.chat()
    idle = [_status(daemon)[0] for _ in range(200)]
    clients = multiprocessing.get_context("fork").Process(target=_talk, args=(home.socket, text))
    clients.start()
    busy = []
    while clients.is_alive():
        took, turns = _status(daemon)
        busy += [took] * bool(turns)
    assert clients.exitcode == 0, "a turn failed"
    return Figure(median(busy), median(idle), f"worst {max(busy):,.0f}")


def _status(daemon):
    time.sleep(0.005)
    began = time.perf_counter()
    turns = daemon.call("daemon/status")["turns"]
    return (time.perf_counter() - began) * 1000, turns


def _talk(socket, text):
    clients = [Connection(socket, name) for name in AGENTS * 2]
    for client, turn in [(client, client.send("chat/send", text=text)) for client in clients]:
        assert client.result(turn)["status"] == "completed"
