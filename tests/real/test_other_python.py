"""The main job on conda-forge's Python, with the SQLite of RHEL 9."""

import json

import pytest

from tests.real.newcomer import Newcomer
from tests.real.test_mcp import program
from tests.support.home import is_alive, sent
from tests.support.standin import reply, tool

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def user(tmp_path_factory, shared_api):
    with Newcomer(tmp_path_factory.mktemp("user"), shared_api) as user:
        user.execute(program("conda-python").resolve(), "-m", "venv", user.venv)
        user.execute(user.venv / "bin/pip", "install", "--no-compile", user.clone)
        # Under another name it loads beside Python's own, and takes every call that it has.
        # In its place it would not load: Python's module refers to a few newer functions.
        library = program("old-sqlite3").resolve().parents[1] / "lib/libsqlite3.so.0"
        renamed = library.read_bytes().replace(b"libsqlite3.so.0\0", b"libsqlite3.so.X\0")
        (old := user.user / "libsqlite3.so.X").write_bytes(renamed)
        user.env["LD_PRELOAD"] = str(old)
        yield user


def test_this_python_lacks_what_ours_has(user):
    code = "import os, sqlite3; print(sqlite3.sqlite_version, hasattr(os, 'pidfd_open'))"
    assert user.execute(user.venv / "bin/python", "-c", code).stdout == "3.34.0 False\n"


def test_it_chats_remembers_and_searches(user, api):
    api.script(reply(tool("memory_write", content="Likes rooibos")), "Noted.")
    assert user.run("chat", "I like rooibos").stdout == "Noted.\n"
    assert "Likes rooibos" in user.run("memory", "search", "rooibos").stdout


def test_the_shell_is_confined(user, api):
    (canary := user.user / "canary").write_text("canary-text")
    zone = "import zoneinfo; print(zoneinfo.ZoneInfo('Asia/' + 'Tokyo'))"
    api.script(reply(tool("shell", command=f'python -c "{zone}"; cat {canary}')), "Done.")
    user.run("chat", "Run it")
    told = sent(api.requests[-1])
    assert "Asia/Tokyo" in told and "Permission denied" in told and "canary-text" not in told


def test_a_knowledge_base_is_queried(user, api):
    (folder := user.user / "notes").mkdir()
    (folder / "tea.md").write_text("Green tea steeps for two minutes.\n")
    user.run("kb", "add", "notes", folder)
    api.script(reply(tool("file_read", path="tea.md")), "Two minutes.")
    assert "Two minutes." in user.run("kb", "query", "notes", "How long?").stdout
    assert "steeps for two minutes" in sent(api.requests[-1])


def test_a_task_runs(user, api):
    user.run("task", "add", "brief", "--every", "24h", "--prompt", "Weather?")
    api.script("Rain today.")
    user.run("task", "run", "brief")
    assert "Rain today." in user.run("inbox").stdout


def test_doctor_passes(user, api):
    findings = json.loads(user.run("doctor", "--json").stdout)["findings"]
    assert ("sandbox", "ok") in [(finding["subject"], finding["status"]) for finding in findings]


def test_the_daemon_stops(user):
    user.run("daemon", "start")
    pid = user.pid
    assert "has stopped" in user.run("daemon", "stop").stdout
    assert not is_alive(pid)
