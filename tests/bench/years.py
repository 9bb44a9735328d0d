"""An agent after a year of use, and after ten, beside a fresh one.

The years are written with the daemon's own storage functions, since living them would take hours.
"""

import itertools
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

from retinue.agents.core.messages import Context, Message, Text
from retinue.agents.core.models import Usage
from retinue.agents.history import changes, sessions, snapshots, turns, upkeep, usage
from retinue.agents.tasks import runs
from retinue.agents.tasks.inbox import Inbox
from tests.bench.figures import Figure, side_by_side
from tests.bench.rig import run

SESSIONS, WRITES, RUNS = 3000, 5000, 365 * 96
SYLLABLES = list(map("".join, itertools.product("bdfgklmnprtvz", "aiou")))
WORDS = random.Random(0).sample(list(map("".join, itertools.product(SYLLABLES, repeat=3))), 20_000)
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
COMMANDS = {
    "chat": ("chat", "Hello"),
    "memory search": ("memory", "search", " ".join(WORDS[100:400:100])),
    "session list": ("session", "list"),
    "changes": ("changes",),
    "task list": ("task", "list"),
    "task history": ("task", "history", "look"),
    "inbox": ("inbox",),
    "audit": ("audit",),
    "usage": ("usage",),
}


class Life:
    """Three turns a session. One write in five edits a 15 kB MEMORY.md, and the rest add to
    the day's note. A task runs every 15 minutes, and reports once a day."""

    def __init__(self, db, folder):
        self.db, self.folder, self.chance = db, folder, random.Random(1)
        self.lines = [self.prose(8) + "\n" for _ in range(15_000 // 56)]
        self.memory = "".join(self.lines)

    def prose(self, words):
        return " ".join(self.chance.choices(WORDS, cum_weights=ZIPF, k=words))

    def live(self, years):
        days = 365 * years
        for day in range(days):
            self.now = datetime.now(UTC) - timedelta(days - day)
            self.note = b""
            for count, act in (SESSIONS, self.chat), (WRITES, self.write), (RUNS, self.run):
                for number in range(count * day // 365, count * (day + 1) // 365):
                    act(number)
            (self.folder / self.daily).write_bytes(self.note)
            self.db.commit()
        (self.folder / "memory/MEMORY.md").write_text(self.memory)

    @property
    def daily(self):
        return f"memory/daily/{self.now:%Y-%m-%d}.md"

    def session(self, origin):
        sessions.create(self.db, id := sessions.new_id(), self.prose(4), origin)
        snapshots.catch_up(self.db, id, {"memory.md": "", "memory/MEMORY.md": self.memory})
        return id

    def turn(self, session, origin, words, answer):
        db, at, from_task = self.db, self.now.isoformat(), origin == "task"
        asked = Message("user", (Context(f"<runtime>Now: {at}</runtime>"), Text(words)))
        first = sessions.append(db, session, asked, at=at, from_task=from_task)
        turns.accept(db, id := sessions.new_id(), session, None, first, "cheap", 0)
        turns.note(db, id, model="claude-haiku-5-5")
        sessions.append(
            db, session, Message("assistant", (Text(answer),)), at=at, from_task=from_task
        )
        turns.move(db, id, "completed", stop_reason="end")
        source = usage.Source("claude-haiku-5-5", "anthropic")
        call = usage.Call(
            self.now, session, origin, "cheap", source, Usage(5000, 50), None, 5.25e-4
        )
        usage.record(db, call)

    def chat(self, _):
        session = self.session("chat")
        for _ in range(3):
            self.turn(session, "chat", self.prose(15), self.prose(60))

    def write(self, number):
        line = self.prose(8) + "\n"
        if number % 5:
            path, before, self.note = self.daily, self.note, self.note + line.encode()
            after = self.note
        else:
            self.lines[self.chance.randrange(len(self.lines))] = line
            path, before, self.memory = (
                "memory/MEMORY.md",
                self.memory.encode(),
                "".join(self.lines),
            )
            after = self.memory.encode()
        changes.record(self.db, "applied", path, before, after, changes.Author("agent"))
        row = self.now.isoformat(), line
        self.db.execute(
            "INSERT INTO audit VALUES (NULL, ?, NULL, 'tool', 'memory_write', ?, 'done')", row
        )

    def run(self, number):
        news = "" if number % 96 else self.prose(60)
        self.turn(
            session := self.session("task"), "task", "Anything new?", news or "NOTHING_TO_REPORT"
        )
        id = runs.begin(self.db, "look", session, self.now)
        runs.finish(self.db, id, "reported" if news else "quiet", news, self.now)
        if news:
            Inbox(self.db, self.folder, self.now).post("normal", "look", news, session)
            self.db.execute(
                "UPDATE notifications SET status = 'sent', sent = at WHERE sent IS NULL"
            )


def aged(home, years):
    """An agent's name, and its database's size in MB. Nothing has been pruned."""
    daemon, folder = home.connect(name := f"after{years}"), home.path / "agents" / name
    daemon.call("agent/create", name=name)
    daemon.call("task/add", name="look", every="15m", prompt="Anything new?")
    (folder / "memory/daily").mkdir()
    with closing(sqlite3.connect(folder / "sessions/history.db")) as db:
        db.row_factory = sqlite3.Row
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -200000")
        Life(db, folder).live(years)
        daemon.call("memory/search", query="any")
        daemon.call("changes/list", limit=1)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return name, upkeep.size(db) / 1e6


def decade(home):
    """A figure for the size, and then one for each of `COMMANDS`."""
    home.connect().call("daemon/pause")
    (fresh, _), (_, one), (old, ten) = (aged(home, years) for years in (0, 1, 10))
    yield Figure(ten, one)
    for words in COMMANDS.values():
        on_old, on_fresh = (
            partial(run, home, "retinue", *words, "-a", name) for name in (old, fresh)
        )
        yield side_by_side(on_old, on_fresh, rounds=15)
