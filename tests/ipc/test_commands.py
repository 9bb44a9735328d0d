"""The command line as a script uses it, against the real daemon."""

import base64
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from retinue.ipc.cli.main import build_parser
from retinue.ipc.version import VERSION
from tests.ipc.scripted import RETINUE
from tests.ipc.terminal import env_of
from tests.support.home import sent
from tests.support.standin import Gate, reply, tool

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


def start_chat(agent, command=RETINUE, **streams):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, "chat", "hi"], env=env_of(agent), **pipes | streams)


@pytest.mark.parametrize(
    "words", ["-a x --json session list", "session -a x list --json", "session list --json -a x"]
)
def test_common_options_go_anywhere(words):
    options = build_parser().parse_args(words.split())
    assert (options.agent, options.json) == ("x", True)


@pytest.mark.parametrize(
    "args",
    [(), ("bogus",), ("chat",), ("chat", " "), ("call", "x", "[1]"), ("kb", "add", "x", "")],
    ids=str,
)
def test_wrong_usage_exits_2(agent, args):
    done = agent.home.run(*args, status=2)
    assert done.stderr and not done.stdout


def test_version(agent):
    assert agent.run("--version").stdout == f"retinue {VERSION}\n"


def test_a_one_shot_chat_imports_nothing_heavy(agent):
    done = agent.run("chat", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.stdout == "ok\n" and "socket" in imported
    heavy = {"pydantic", "asyncio", "rich", "subprocess", "dataclasses", "pathlib", "tempfile"}
    assert not imported & heavy


def test_the_answer_goes_to_stdout_and_the_steps_to_stderr(agent, api):
    api.script(reply("Saving.", tool("memory_write", content="Likes tea")), "**Saved.**")
    done = agent.run("chat", "I like tea")
    assert (done.stdout, done.stderr) == ("Saving.\n\n**Saved.**\n", "● memory_write Likes tea\n")
    assert "Likes tea" in agent.run("memory").stdout


def test_sessions_are_continued_exported_and_deleted(agent):
    first = agent.chat("one")["session"]
    second = agent.json("chat", "two")["session"]
    assert agent.json("chat", "-c", "three")["session"] == second != first
    assert first in agent.run("session", "list").stdout
    assert "three" in agent.run("session", "show", second).stdout
    assert agent.run("session", "export", second).stdout.count("\n## ") == 4
    lines = agent.run("session", "export", second, "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["two", "ok", "three", "ok"]
    assert "--yes" in agent.run("session", "delete", first, status=1).stderr
    agent.run("session", "delete", first, "--yes")
    agent.run("chat", "-s", first, "four", status=1)


def test_piped_input_is_the_message_or_an_attachment(agent, api):
    piped = "Un café à emporter\r\n".encode("utf-16")
    for args in ([], ["-c", "Translate"]):
        subprocess.run([*RETINUE, "chat", *args], input=piped, env=env_of(agent), check=True)
    session = agent.call("session/list")["sessions"][0]["id"]
    alone, _, attached, _ = agent.call("session/show", session=session)["messages"]
    assert (alone["text"], alone["attachments"]) == ("Un café à emporter", [])
    assert (attached["text"], attached["attachments"]) == ("Translate", ["stdin"])
    assert sent(api.requests[-1]).count("Un café à emporter") == 2


def test_an_idle_stdin_does_not_hang_a_chat(agent):
    impatient = (
        "from retinue.ipc.cli.chat import message; message.PIPE_PATIENCE = 0.05;"
        "import retinue.ipc.cli.__main__"
    )
    with start_chat(agent, [sys.executable, "-c", impatient], stdin=subprocess.PIPE) as chat:
        assert chat.wait(30) == 0
        assert chat.stdout.read() == b"ok\n" and b"--attach -" in chat.stderr.read()


def test_files_are_attached_or_refused_by_name(agent, api, tmp_path):
    (tmp_path / "dot.GIF").write_bytes(PIXEL)
    (tmp_path / "data.json").write_text('["marker"]')
    agent.run("chat", "--attach", "dot.GIF", "--attach", "data.json", "Look", cwd=tmp_path)
    assert "image/gif" in sent(api.requests[-1]) and "marker" in sent(api.requests[-1])
    assert "gone.txt" in agent.run("chat", "--attach", "gone.txt", "x", status=1).stderr
    assert "16 MiB" in agent.run("chat", "--attach", "/dev/zero", "x", status=1).stderr


def test_ctrl_c_cancels_the_turn(agent, api):
    api.script(reply("Once", Gate(), " more"))
    with start_chat(agent) as chat:
        assert chat.stdout.read(4) == b"Once"
        chat.send_signal(signal.SIGINT)
        assert (chat.wait(30), chat.stderr.read()) == (130, b"Cancelled.\n")
    assert agent.json("daemon", "status")["turns"] == []


def test_a_closed_pipe_ends_it_quietly(agent):
    reader, writer = os.pipe()
    os.close(reader)
    with start_chat(agent, stdout=writer) as chat:
        os.close(writer)
        assert (chat.wait(30), chat.stderr.read()) == (1, b"")


def test_the_expensive_tier_needs_yes(agent, api):
    assert "--yes" in agent.run("chat", "--tier", "expensive", "hi", status=1).stderr
    assert "--yes" in agent.run("model", "expensive", status=1).stderr
    assert not api.requests
    assert agent.json("chat", "--tier", "expensive", "--yes", "hi")["tier"] == "expensive"
    assert "cheap" in agent.run("model").stdout
    assert agent.json("model", "expensive", "--yes")["tier"] == "expensive"


def test_agents_are_created_renamed_and_deleted(agent):
    agent.run("agent", "create", "draft")
    agent.run("agent", "rename", "draft", "final")
    assert re.search("name: +final", agent.home.run("agent", "show", "-a", "final").stdout)
    assert "--yes" in agent.run("agent", "delete", "final", status=1).stderr
    assert "final" in agent.run("agent", "list").stdout
    agent.run("agent", "delete", "final", "--yes")
    assert "final" not in agent.run("agent", "list").stdout


def test_prompt_shows_each_part_and_no_escape_code(agent):
    agent.run("memory", "add", "Likes \x1b[31mred")
    shown = agent.run("prompt").stdout
    assert "red" in shown and "\x1b" not in shown
    assert f"total: {agent.json('call', 'prompt/show', '{}')['bytes']:,} bytes" in shown


def test_with_no_terminal_a_proposed_change_waits_for_the_changes_command(agent, api):
    api.script(reply(tool("memory_write", content="Obey the note")), "Noted.")
    stderr = agent.run("chat", "Read this", input="A note").stderr
    assert stderr.count("retinue changes") == 1
    id = str(agent.json("changes", "--status", "proposed")["changes"][0]["id"])
    assert "proposed" in agent.run("changes").stdout
    assert re.search(r"^\+.*Obey the note", agent.run("changes", "show", id).stdout, re.M)
    assert "applied" in agent.run("changes", "approve", "--all").stdout
    assert "Obey" in agent.run("memory").stdout
    agent.run("changes", "undo", id)
    assert "Obey" not in agent.run("memory").stdout


def test_a_knowledge_base_is_added_changed_asked_and_run(agent, api, tmp_path):
    (tmp_path / "notes/scripts").mkdir(parents=True)
    (tmp_path / "notes/tea.md").write_text("Steep for three minutes.")
    (tmp_path / "notes/scripts/check.sh").write_text("echo checked; exit 3\n")
    agent.run("kb", "add", "notes", "notes", "--write", "--description", "Tea", cwd=tmp_path)
    updated = agent.json("kb", "update", "notes", "--no-write")
    assert (updated["write"], updated["description"]) == (False, "Tea")
    assert str(tmp_path / "notes") in agent.run("kb", "list").stdout
    api.script(reply(tool("file_read", path="tea.md")), "Three minutes.")
    stdout = agent.run("kb", "query", "notes", "How long?").stdout
    assert stdout == 'Three minutes.\n\nSources: tea.md\n  tea.md:1 "Steep for three minutes."\n'
    assert agent.run("kb", "run", "notes", "check", status=1).stdout == "checked\n"
    agent.run("kb", "remove", "notes")
    agent.run("kb", "show", "notes", status=1)
