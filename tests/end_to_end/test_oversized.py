"""Oversized and deeply nested input is refused by a daemon that has little memory to spare."""

import re
import resource
from pathlib import Path

MIB = 2**20


def test_it_is_all_refused_and_the_daemon_goes_on(home):
    client = home.connect()
    client.call("task/list")
    size = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{home.pid}/status").read_text())[1])
    resource.prlimit(home.pid, resource.RLIMIT_DATA, (cap := size * 1024 + 150 * MIB, cap))

    for line, kind in (
        (b"x" * 200 * MIB, "too_large"),
        (b"[" * 500_000, "protocol"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, "protocol"),
        (b"[" + b"{}," * 5_000_000 + b"{}]", "too_large"),
        (b"[" + b'"",' * 5_000_000 + b'""]', "too_large"),
        (b"9" * MIB, "protocol"),
    ):
        client.socket.sendall(line + b"\n")
        assert client.read()["error"]["data"]["kind"] == kind

    tasks = home.path / "agents/main/tasks"
    for name, text in {
        "dotted": "a." * 45_000 + "a = 1",
        "nested": "a = " + "[" * 90_000,
        "number": "a = " + "9" * 90_000,
        "long": "#" * 7 * MIB,
    }.items():
        (tasks / f"{name}.toml").write_text(text)
    with open(tasks / "huge.toml", "wb") as sparse:
        sparse.truncate(10_000 * MIB)
    assert [bool(task["problem"]) for task in client.call("task/list")["tasks"]] == [True] * 5

    brackets = '[{\\",' * 600_000  # inside a string, they are only text
    assert client.call("session/import", title=brackets, messages=[])["session"]
