"""The agent's own file and shell tools, lent folders, and what is left running."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.home import AgentUnderTest, is_alive, sent, wait_until
from tests.support.standin import Gate, reply, tool


def use(agent, api, *calls, **params):
    api.script(reply(*calls))
    answer = agent.chat(**params)
    return answer["session"], agent.of_type("tool_result")


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    found = [child for child, parent in parents.items() if parent == pid]
    for known in found:
        found += [child for child, parent in parents.items() if parent == known]
    return found


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "a.txt").write_text("alpha\n")
    return folder


def test_ordinary_work_needs_no_approval_in_the_workspace(agent, api):
    work = (
        "python3 -c 'print(6 * 7)' | cat; git init -q . && git add . && git commit -qm x && git log"
    )
    _, results = use(
        agent, api, tool("file_write", path="a.txt", content="hi"), tool("shell", command=work)
    )
    assert agent.text("workspace/a.txt") == "hi"
    assert results[1]["text"].startswith("42\n")
    assert "Author: Retinue" in results[1]["text"]


def test_nothing_private_can_be_reached(agent, new_agent, api):
    other = new_agent()
    other.call("memory/add", text="canary")
    agent.call("memory/add", text="canary")
    private = ["../memory/MEMORY.md", other.path / "memory/MEMORY.md", "../sessions/history.db"]
    connect = f"import socket; socket.socket(socket.AF_UNIX).connect({agent.home.socket!r})"
    _, results = use(
        agent,
        api,
        *(tool("file_read", path=str(path)) for path in private),
        tool("file_write", path="../identity/SOUL.md", content="planted"),
        tool("file_search", query="canary", path=".."),
        tool("shell", command=f'cat {" ".join(map(str, private))}; env; python3 -c "{connect}"'),
    )
    assert all(result["is_error"] for result in results[:-1])
    assert "PermissionError" in results[-1]["text"]
    assert not any("canary" in r["text"] or "dummy" in r["text"] for r in results)
    assert agent.text("identity/SOUL.md") == ""


def test_a_lent_folder_is_free_to_read_and_with_nobody_to_ask_no_more(agent, api, project):
    session, results = use(
        agent,
        api,
        tool("file_read", path="a.txt"),
        tool("file_write", path="b.txt", content="x"),
        tool("shell", command="touch c.txt"),
        dir=str(project),
    )
    assert "alpha" in results[0]["text"]
    assert [result["is_error"] for result in results] == [False, True, True]
    assert os.listdir(project) == ["a.txt"]

    assert (
        "alpha" in use(agent, api, tool("file_read", path="a.txt"), session=session)[1][0]["text"]
    )
    assert use(agent, api, tool("file_read", path=str(project / "a.txt")))[1][0]["is_error"]


@pytest.mark.parametrize(
    ("decision", "asked", "made"), [("once", 2, 2), ("session", 1, 2), ("deny", 2, 0)]
)
def test_the_owner_decides_once_or_for_the_session(agent, api, project, decision, asked, made):
    agent.answer_approvals(decision)
    session, _ = use(agent, api, tool("shell", command="touch 1.new"), dir=str(project))
    use(agent, api, tool("shell", command="touch 2.new"), session=session)
    assert len(agent.approvals) == asked
    assert "touch 1.new" in agent.approvals[0]["summary"]
    assert len(list(project.glob("*.new"))) == made
    entries = agent.call("audit/list")["entries"]
    assert [e["outcome"] for e in entries if e["kind"] == "approval"] == [decision] * asked
    assert len([e for e in entries if e["kind"] == "run"]) == made


def test_an_approval_covers_neither_the_shell_nor_another_folder(agent, api, project, tmp_path):
    agent.answer_approvals("session")
    write = tool("file_write", path="b.txt", content="x")
    session, _ = use(agent, api, write, tool("shell", command="true"), dir=str(project))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    use(agent, api, write, session=session, dir=str(elsewhere))
    assert [asked["tool"] for asked in agent.approvals] == ["file_write", "shell", "file_write"]

    agent.call("changes/undo")
    assert not (elsewhere / "b.txt").exists()


def test_no_answer_means_no(agent, api, project):
    agent.put("agent.toml", "[limits]\napproval_seconds = 0.1\n")
    agent.answer_approvals(None)
    _, (result,) = use(agent, api, tool("shell", command="touch new"), dir=str(project))
    assert agent.approvals
    assert result["is_error"]
    assert not (project / "new").exists()


def test_a_folder_that_holds_the_home_cannot_be_lent(agent):
    assert "private files" in agent.run("chat", "hi", "--dir", agent.home.user, status=1).stderr
    assert agent.call("session/list")["sessions"] == []


def test_status_counts_the_orphans_that_a_run_left(agent, api):
    before = agent.call("daemon/status")["reaped"]
    _, (result,) = use(agent, api, tool("shell", command="setsid sleep 600 & echo $!"))
    assert not is_alive(int(result["text"]))
    status = agent.call("daemon/status")
    assert (status["runs"], status["reaped"]) == ([], before + 1)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_or_grandchild_outlives_the_daemon(home, api, project, ending):
    agent, gate = AgentUnderTest(home, "main"), Gate()
    agent.call("kb/add", name="project", path=str(project))
    stubborn = "trap '' TERM; (setsid sleep 600 &); touch started; sleep 600"
    api.script(reply(gate, "never"), reply(tool("shell", command=stubborn)))
    agent.send("kb/query", name="project", question="Well?")
    wait_until(gate.reached.is_set)
    agent.send("chat/send", text="Go")
    wait_until((agent.path / "workspace/started").exists)
    assert len(agent.call("daemon/status")["runs"]) == 2
    started = descendants(home.pid)
    assert len(started) >= 5

    home.stop(ending)
    wait_until(lambda: not any(map(is_alive, started)))
    agent.close()


WITHOUT = """
import errno, os, sys, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
rules.load()
os.execv(sys.executable, [sys.executable, "-m", "retinue.daemon"])
"""


def test_without_landlock_runs_are_refused_and_chat_works(home, api, project):
    with subprocess.Popen([sys.executable, "-c", WITHOUT], env=home.env):
        try:
            wait_until(lambda: home.pid)
            client = home.connect()
            client.call("kb/add", name="project", path=str(project))
            refusal = client.fails("kb/query", name="project", question="Well?")
            assert refusal.kind == "sandbox"
            assert "Landlock" in str(refusal)
            api.script(reply(tool("shell", command="echo ran-anyway | rev")), "Still here.")
            assert client.chat()["text"] == "Still here."
            assert "yawyna" not in sent(api.requests[-1])
        finally:
            home.stop()


def test_a_gbk_note_is_read_and_edited_in_the_sandbox(agent, api):
    file = agent.put("workspace/a.md", "会议记录\n明天下午三点开会。\n".encode("gbk"))
    use(agent, api, tool("file_edit", path="a.md", old="三点", new="四点"))
    assert file.read_bytes() == "会议记录\n明天下午四点开会。\n".encode("gbk")
