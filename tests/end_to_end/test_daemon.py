import contextlib
import os
import resource
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from retinue.ipc import places
from tests.support.home import Home, is_alive, sent, wait_until
from tests.support.standin import Gate, reply


@contextlib.contextmanager
def in_the_foreground(home):
    command = [sys.executable, "-m", "retinue.ipc.cli", "daemon", "run"]
    with subprocess.Popen(command, env=home.env, stderr=subprocess.PIPE, umask=0) as daemon:
        try:
            wait_until(lambda: home.pid)
            yield daemon
        finally:
            daemon.kill()


def test_sigterm_settles_turns_and_the_session_goes_on_after_a_restart(api, home):
    api.script(reply("Half", Gate(), " done"))
    with in_the_foreground(home) as daemon:
        client, idle = home.connect(), home.connect()
        call = client.send("chat/send", text="Go")
        client.event("text")

        for path in (*home.path.rglob("*"), Path(home.socket)):
            assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path

        daemon.terminate()
        assert client.result(call)["status"] == client.event("ended")["status"] == "cancelled"
        assert (daemon.wait(), daemon.stderr.read(), idle.socket.recv(1)) == (0, b"", b"")
    assert not os.path.exists(home.socket)
    assert "SIGTERM" in home.log and "Half" not in home.log
    assert home.run("chat", "-c", "Go on").stdout.strip() == "ok"
    assert "Half" in sent(api.requests[-1])


def test_after_kill_9_any_command_starts_a_daemon_and_acknowledged_writes_are_there(home):
    home.run("memory", "add", "Likes tea")
    home.kill()
    assert os.path.exists(home.socket)
    assert "Likes tea" in home.run("memory", "show").stdout


def test_a_second_daemon_refuses_and_leaves_the_first_alone(agent, tmp_path):
    home, pid = agent.home, agent.home.pid
    assert "already running" in home.run("daemon", "run", status=1).stderr
    intruder = {"RETINUE_HOME": str(tmp_path / "other")}
    assert "Cannot listen" in home.run("daemon", "run", env=intruder, status=1).stderr
    assert home.json("daemon", "start")["pid"] == pid


def test_a_file_in_the_way_is_named_and_kept(home):
    Path(home.socket).write_text("mine")
    assert home.socket in home.run("daemon", "start", status=69).stderr
    assert Path(home.socket).read_text() == "mine"
    os.unlink(home.socket)
    (home.path / "logs/daemon.log").mkdir(parents=True)
    assert "daemon.log" in home.run("daemon", "run", status=1).stderr


def test_exit_statuses(agent):
    agent.run("session", "list", status=0)
    agent.run("session", "show", "absent", status=1)
    agent.run("session", "fly", status=2)


def test_each_home_gets_its_own_socket_in_a_folder_that_works(tmp_path, monkeypatch):
    monkeypatch.delenv("RETINUE_SOCKET", raising=False)
    with Home(tmp_path) as short:
        runtime = os.path.dirname(short.socket)
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        assert places.socket_path("/a").startswith(f"{runtime}/retinue/")
        assert places.socket_path("/a") != places.socket_path("/b")
    for unusable in (runtime, "", ".", os.devnull):
        monkeypatch.setenv("XDG_RUNTIME_DIR", unusable)
        assert places.socket_path("/a").startswith("/a/run/")
    assert len(places.socket_path("/a" * 100)) < 108


def test_the_default_home_needs_no_variables_and_no_runtime_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    unset = {"RETINUE_HOME": "", "RETINUE_SOCKET": "", "XDG_RUNTIME_DIR": str(folder / "gone")}
    with Home(folder, XDG_DATA_HOME=str(folder / "x"), **unset) as home:
        status = home.json("daemon", "start")
        home.socket = status["socket"]
        assert status["home"] == str(folder / "x/retinue") and not (folder / "gone").exists()
        assert stat.S_IMODE(Path(home.socket).parent.stat().st_mode) == 0o700


def test_a_daemon_whose_home_is_deleted_stops_and_does_not_bring_it_back(home):
    home.run("memory", "add", "Likes tea")
    pid = home.pid
    shutil.rmtree(home.path)
    wait_until(lambda: not is_alive(pid))
    assert not home.path.exists()


def test_a_daemon_whose_socket_is_removed_makes_way_for_one_that_can_be_reached(home):
    pid = home.json("daemon", "start")["pid"]
    os.unlink(home.socket)
    assert home.json("daemon", "start")["pid"] != pid
    wait_until(lambda: not is_alive(pid))
    assert home.pid


def test_a_full_disk_keeps_the_old_content_and_says_so(home):
    client = home.connect()
    client.call("memory/add", text="Likes tea")
    client.call("model/use", tier="medium")
    files = [home.path / "agents/main" / name for name in ("memory/MEMORY.md", "agent.toml")]
    before = [file.read_bytes() for file in files]
    limits = resource.prlimit(home.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(home.pid, resource.RLIMIT_FSIZE, (4, limits[1]))
    for error in (
        client.fails("memory/add", text="Likes cake"),
        client.fails("model/use", tier="cheap"),
        client.fails("chat/send", text="Hello"),
    ):
        assert error.kind == "storage" and "disk is full" in str(error)
    assert [file.read_bytes() for file in files] == before
    resource.prlimit(home.pid, resource.RLIMIT_FSIZE, limits)
    client.call("memory/add", text="Likes cake")
    assert files[0].read_text().count("Likes") == 2


@pytest.mark.parametrize(
    ("path", "content", "kind"),
    [("sessions/history.db", b"not SQLite " * 500, "storage"), ("agent.toml", b"[mod", "settings")],
    ids=["database", "settings"],
)
def test_a_broken_profile_reports_it_is_left_alone_and_spares_others(
    new_agent, path, content, kind
):
    broken, healthy = new_agent(), new_agent()
    file = broken.put(path, content)
    error = broken.fails("chat/send", text="Hello")
    assert error.kind == kind and str(file) in str(error)
    broken.run("model", "medium", status=None)
    assert file.read_bytes() == content
    assert healthy.chat()["text"] == "ok"
    file.unlink()
    assert broken.chat()["text"] == "ok"


def test_a_write_waits_for_another_programs_lock_and_holds_up_no_other_agent(new_agent):
    locked, other = new_agent(), new_agent()
    locked.call("session/list")
    with contextlib.closing(sqlite3.connect(locked.path / "sessions/history.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        call = locked.send("chat/send", text="Keep this")
        assert other.chat()["text"] == "ok"
        assert locked.call("daemon/status")["turns"] and not locked.events
    shown = locked.call("session/show", session=locked.result(call)["session"])
    assert [message["text"] for message in shown["messages"]] == ["Keep this", "ok"]


def test_sighup_reloads_and_does_not_stop(agent):
    reloads = agent.home.log.count("reloaded")
    os.kill(agent.home.pid, signal.SIGHUP)
    wait_until(lambda: agent.home.log.count("reloaded") > reloads)
    assert agent.call("daemon/status")
