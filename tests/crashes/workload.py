"""Random work for one agent, a record of what the daemon acknowledged, and the checks on it."""

import re
import shutil
import sqlite3
import tempfile
import tomllib
from collections import Counter, defaultdict
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.support.home import Connection, wait_until
from tests.support.standin import last_text, reply, thinking, tool

WHOLE_LINE = re.compile(r"(t[0-9a-f]{12}) -{200} \1")


def line(token):
    return f"{token} {'-' * 200} {token}"


def respond(body):
    match last_text(body).split():
        case ["write", token]:
            return reply(thinking("Hm."), "Saving.", tool("memory_write", content=line(token)))
        case ["consult", token]:
            return reply(*(tool("kb_query", kb="kb", question=f"read {token}") for _ in "ab"))
        case ["shell", _]:
            return reply(tool("shell", command="(setsid sleep 600 &); sleep 0.05"))
        case ["read", _]:
            return reply(tool("file_read", path="STATUS.md"))
        case ["edit", token]:
            return reply(tool("file_write", path=f"{token}.md", content=line(token)))
    return reply(thinking("Hm."), "All", " done.")


class Workload:
    def __init__(self, home, name):
        self.home, self.name, self.path = home, name, home.path / "agents" / name
        self.acknowledged = Counter()
        self._said = defaultdict(list)  # by session: role and text
        self._touched = set()
        self._lines = defaultdict(set)  # by file
        self._tasks = []

    def prepare(self):
        with closing(Connection(self.home.socket, self.name)) as client:
            client.call("agent/create", name=self.name)
            client.call("kb/create", name="kb")

    def work(self, random):
        """Until the daemon is gone."""
        session = None
        with closing(Connection(self.home.socket, self.name)) as client:
            while True:
                token = f"t{random.getrandbits(48):012x}"
                match random.choice(
                    ("say", "write", "write", "consult", "shell", "add", "edit", "task")
                ):
                    case "add":
                        shared = random.random() < 0.5
                        client.call("memory/add", text=line(token), shared=shared)
                        self._wrote(
                            self.home.path / "memory.md"
                            if shared
                            else self.path / "memory/MEMORY.md",
                            token,
                        )
                    case "edit":
                        client.call("kb/query", name="kb", question=f"edit {token}", write=True)
                        self._wrote(self.path / f"knowledge/kb/{token}.md", token)
                    case "task":
                        action = {random.choice(("remind", "prompt")): f"say {token}"}
                        client.call(
                            "task/add", name=token, at=datetime.now(UTC).isoformat(), **action
                        )
                        self._tasks.append(token)
                        self.acknowledged["tasks"] += 1
                    case verb:
                        session = self._chat(
                            client, f"{verb} {token}", random.choice((None, session))
                        )

    def _chat(self, client, text, session):
        try:
            answer = client.chat(text, session=session)
        finally:
            for started in client.of_type("started"):
                self._said[started["session"]].append(("user", text))
                self._touched.add(started["session"])
                self.acknowledged["messages"] += 1
            if any(result.startswith("Saved to") for result in client.texts("tool_result")):
                self._wrote(self.path / "memory/MEMORY.md", text.split()[1])
        assert answer["status"] == "completed"
        assert not any(result["is_error"] for result in client.of_type("tool_result")), (
            client.events
        )
        self._said[answer["session"]].append(("assistant", "All done."))
        self.acknowledged["messages"] += 1
        return answer["session"]

    def _wrote(self, file, token):
        self._lines[file].add(line(token))
        self.acknowledged["writes"] += 1

    def check_disk(self):
        """With no daemon running, and without recovering anything for it."""
        for file, lines in self._lines.items():
            assert lines <= set(file.read_text().splitlines()), f"{file} lost a write"
        written = (
            self.home.path.glob("memory.md"),
            self.path.glob("memory/*.md"),
            self.path.glob("knowledge/kb/t*.md"),
        )
        for file in (file for files in written for file in files):
            lines = file.read_text().splitlines()
            assert lines and all(map(WHOLE_LINE.fullmatch, lines)), f"{file} is torn"
            assert len(lines) == len(set(lines)), f"{file} has a write twice"
        for file in self.path.glob("tasks/*.toml"):
            assert len(tomllib.loads(file.read_text())) == 2, f"{file} is torn"
        with tempfile.TemporaryDirectory() as copy:
            for file in self.path.glob("sessions/history.db*"):
                shutil.copy(file, copy)
            with closing(sqlite3.connect(Path(copy, "history.db"))) as db:
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                db.execute("INSERT INTO search (search) VALUES ('integrity-check')")

    def check_daemon(self):
        touched, self._touched = self._touched, set()
        with closing(Connection(self.home.socket, self.name)) as client:
            for session in touched:
                stored = client.call("session/show", session=session)["messages"]
                remaining = iter((message["role"], message["text"]) for message in stored)
                assert all(said in remaining for said in self._said[session]), "a message is lost"
                assert client.chat("go on", session=session)["text"] == "All done."

            def told():
                inbox = client.call("inbox/list", limit=10_000)["notifications"]
                return Counter(notification["title"] for notification in inbox)

            wait_until(lambda: set(self._tasks) <= told().keys())
            assert set(told().values()) <= {1}, "a task was delivered twice"
