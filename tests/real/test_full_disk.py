"""A disk with no free byte, and an export that takes real time. Mounting takes root."""

import contextlib
import os
import shutil
import subprocess
import time

import pytest

from retinue.daemon.process import reserve


@contextlib.contextmanager
def small_disk(folder, size):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "x", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with open(folder / "filler", "ab", 0) as filler, pytest.raises(OSError, match="No space"):
        while True:
            filler.write(bytes(2**16))


def test_a_full_disk_is_diagnosed_and_can_be_got_out_of(home, tmp_path):
    with small_disk(home.path, "64m"):
        client = home.connect()
        client.call("agent/create", name="old")
        talk = [{"role": "user", "text": os.urandom(10_000).hex()} for _ in range(50)]
        session = client.call("session/import", messages=talk)["session"]
        home.stop()
        whole = reserve.file_of(home.path).stat().st_size
        fill(home.path)

        assert "is full" in home.run("doctor", status=1).stdout
        assert session in home.run("session", "list").stdout
        fill(home.path)
        home.run("agent", "export", "main", tmp_path / "elsewhere.tgz")
        home.run("session", "delete", session, "--yes")
        assert home.connect().chat()["text"] == "ok"
        fill(home.path)
        home.run("agent", "delete", "old", "--yes")

        (home.path / "filler").unlink()
        home.run("session", "list", "-a", home.json("agent", "create", "new")["name"])
        assert reserve.file_of(home.path).stat().st_size == whole
        home.stop()


def test_a_session_is_deleted_though_the_index_is_larger_than_the_reserve(home):
    with small_disk(home.path, "40m"):
        client, sessions = home.connect(), []
        for _ in range(8):
            talk = [{"role": "user", "text": os.urandom(8000).hex(" ", 4)} for _ in range(40)]
            sessions.append(client.call("session/import", messages=talk)["session"])
        home.stop()
        fill(home.path)
        home.connect().call("session/delete", session=sessions[0])
        assert shutil.disk_usage(home.path).free > 2**18
        home.stop()


@pytest.mark.parametrize("size", ["64k", "2m"])
def test_export_names_the_disk_that_is_full(agent, tmp_path, size):
    agent.put("workspace/large", os.urandom(3 * 2**20))
    with small_disk(tmp_path, size):
        (archive := tmp_path / "a").write_text("old")
        error = agent.fails("agent/export", name=agent.name, file=str(archive), confirm=True)
        assert f"Free some space in {tmp_path}," in str(error)
        assert os.listdir(tmp_path) == ["a"] and archive.read_text() == "old"


def test_a_large_export_holds_up_no_chat(agent, tmp_path):
    for _ in range(10):
        talk = [{"role": "user", "text": os.urandom(500_000).hex()} for _ in range(4)]
        agent.call("session/import", messages=talk)
    agent.chat()
    exporter, archive = agent.home.connect(), tmp_path / "a"
    exporter.socket.settimeout(300)
    export = exporter.send("agent/export", name=agent.name, file=str(archive))
    start, waits = time.monotonic(), []
    while not archive.exists() and time.monotonic() < start + 200:
        before = time.monotonic()
        agent.chat()
        waits.append(time.monotonic() - before)
    exporter.result(export)
    assert max(waits) < sum(waits) / 4
