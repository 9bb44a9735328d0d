"""What the log says, what it never says, and reading it."""

import json
import subprocess
import sys

from tests.support.standin import http_error

LEAKY_PROGRAM = """
import asyncio, logging, os, pathlib, threading, warnings
from retinue.agents.profile.home import Home
from retinue.daemon.process import logs

logs.configure(Home(pathlib.Path(os.environ["RETINUE_HOME"])), to_journal=False)
words = input()

def fail():
    try:
        {}[words]
    except KeyError as error:
        raise ExceptionGroup(words, [ValueError(words), OSError(2, words, words)]) from error

async def forgotten():
    fail()

async def main():
    asyncio.create_task(forgotten())
    await asyncio.sleep(0)

asyncio.run(main())
(thread := threading.Thread(target=fail)).start()
thread.join()
warnings.warn(words)
logging.getLogger("library").error(words)
logging.getLogger("retinue.daemon").info("a key: sk-ant-%s", "x" * 20)
fail()
"""


def line(second, text):
    return f"2026-01-01T00:00:{second:02}.000+00:00 INFO {text}\n"


def test_each_turn_leaves_one_line_with_its_agent_and_session(agent, api):
    api.script("A private answer", http_error(400, "invalid_request_error", "A private refusal"))
    session = agent.chat("A private question")["session"]
    agent.fails("chat/send", text="A private question", session=session)
    agent.fails("chat/send", text="Hello", session="A private typo")

    entries = agent.json("logs")["entries"]
    assert [(entry["level"], entry["agent"], entry["session"]) for entry in entries] == [
        ("info", agent.name, session),
        ("warning", agent.name, session),
        ("warning", agent.name, None),
    ]
    assert "completed" in entries[0]["text"] and "not_found" in entries[2]["text"]
    assert "A private" not in agent.home.log


def test_exceptions_and_libraries_cannot_quote_a_conversation(home):
    command = [sys.executable, "-c", LEAKY_PROGRAM]
    done = subprocess.run(command, input="private", env=home.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "private" not in home.log and "sk-ant" not in home.log

    entries = home.json("logs")["entries"]
    assert len(entries) == 6
    for kept in ("ExceptionGroup", "ValueError", "(ENOENT)", "from KeyError", "in fail"):
        assert kept in entries[-1]["text"]


def test_logs_reads_across_rotation_and_starts_no_daemon(home):
    assert "Nothing" in home.run("logs").stderr
    (file := home.path / "logs/daemon.log").parent.mkdir()
    file.with_suffix(".log.1").write_text(line(1, "one") + line(2, "two"))
    file.write_bytes(b"2026-01-0\xff INFO torn\n" + line(3, "three \x1b[2J").encode())

    command = [sys.executable, "-m", "retinue.ipc.cli", "logs", "-f", "-n", "2", "--json"]
    with subprocess.Popen(command, env=home.env, stdout=subprocess.PIPE) as follower:
        try:
            texts = (json.loads(printed)["text"] for printed in follower.stdout)
            assert [next(texts), next(texts)] == ["two", "three \x1b[2J"]
            with file.open("a") as end:
                end.write(line(4, "four"))
            file.rename(file.with_suffix(".log.1"))
            file.write_text(line(5, "five"))
            assert [next(texts), next(texts)] == ["four", "five"]
        finally:
            follower.kill()
    assert "\x1b" not in home.run("logs").stdout
    assert not (home.path / "run").exists()
