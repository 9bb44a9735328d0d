"""Faults that take root or real time. Mounts and limits stay inside the daemon's own namespace."""

import contextlib
import os
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from retinue.ipc import places
from tests.support.home import wait_until

NOBODY = 65534


@contextlib.contextmanager
def daemon_in_namespace(home, flags, preparation):
    script = f'{preparation} && exec "$0" -m retinue.daemon'
    command = ["unshare", *flags, "sh", "-c", script, sys.executable]
    with subprocess.Popen(command, env=home.env) as daemon:
        try:
            wait_until(lambda: home.pid or daemon.poll() is not None)
            assert daemon.poll() is None, "this needs root, and namespaces"
            yield home.connect()
        finally:
            daemon.terminate()


@contextlib.contextmanager
def as_nobody():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def test_a_really_full_disk_keeps_the_old_content_and_says_so(home):
    mount = 'mount -t tmpfs -o size=2m,mode=700 tmpfs "$RETINUE_HOME"'
    with daemon_in_namespace(home, ["--mount"], mount) as client:
        inside = Path(f"/proc/{home.pid}/root{home.path}")
        client.call("memory/add", text="Likes tea")
        before = (memory := inside / "agents/main/memory/MEMORY.md").read_bytes()
        with pytest.raises(OSError, match="No space"):
            (inside / "filler").write_bytes(bytes(3 * 2**20))
        for method in ("memory/add", "chat/send"):
            assert "disk is full" in str(client.fails(method, text="Likes cake"))
        assert memory.read_bytes() == before
        (inside / "filler").unlink()
        assert client.chat()["text"] == "ok"


@pytest.mark.parametrize("limit", ["max_inotify_watches", "max_inotify_instances"])
def test_edits_are_noticed_with_inotify_used_up(home, limit):
    exhaust = f"echo 0 > /proc/sys/user/{limit}"
    with daemon_in_namespace(home, ["--user", "--map-root-user"], exhaust) as client:
        wait_until(lambda: "cannot watch" in home.log)
        # Polling starts by noting what is there, and tells times apart only by the second.
        config = home.path / "config.toml"
        config.write_text("model.cheap = 'edited'")
        wait_until(lambda: config.touch() or "reloaded the settings" in home.log)
        assert client.call("model/show")["models"]["cheap"] == "edited"
        for name in ("first", "second"):  # by the second, the new agent's folders are polled
            task = home.path / f"agents/main/tasks/{name}.toml"
            task.write_text(f"at = 2020-01-01\nremind = '{name}'")
            assert client.read()["params"]["text"] == name


def test_another_user_is_refused_even_if_the_modes_would_let_them_in(home):
    home.connect()
    with socket.socket(socket.AF_UNIX) as stranger:
        with as_nobody(), pytest.raises(PermissionError):
            stranger.connect(home.socket)
        os.chmod(os.path.dirname(home.socket), 0o711)
        os.chmod(home.socket, 0o666)
        with as_nobody():
            stranger.connect(home.socket)
        stranger.settimeout(10)
        assert stranger.recv(1) == b""
    assert f"refused a connection from user {NOBODY}" in home.log


def test_another_users_runtime_folder_is_not_used(tmp_path, monkeypatch):
    os.chown(tmp_path, NOBODY, NOBODY)
    monkeypatch.delenv("RETINUE_SOCKET", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    assert places.socket_path("/home").startswith("/home/run/")


def test_nothing_is_lost_to_a_write_lock_held_for_twenty_seconds(agent):
    agent.call("session/list")
    with contextlib.closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        calls = [agent.send(method, text="Likes tea") for method in ("chat/send", "memory/add")]
        time.sleep(20)
    answer, _ = map(agent.result, calls)
    assert len(agent.call("session/show", session=answer["session"])["messages"]) == 2
    assert agent.text().count("Likes tea") == 1
