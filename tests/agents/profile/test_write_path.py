"""Whatever the order of appends, rewrites, hand edits and undos, nothing acknowledged is lost."""

import itertools
import sqlite3
import tempfile
import threading
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from retinue.agents.history import changes
from retinue.agents.history.changes import OWNER
from retinue.agents.history.migrations import migrate
from retinue.agents.profile import edits
from retinue.agents.profile.files import Files
from retinue.agents.profile.targets import MEMORY, SHARED, Targets
from retinue.ipc.wire import RetinueError


def open_files(home, name):
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    migrate(db, home)
    return db, Files(Targets(home / name, home))


class Memory(RuleBasedStateMachine):
    """Every line is unique. One may leave the file only by a step that knowingly removes it."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.db, self.files = open_files(Path(self.folder.name), "a")
        self.file = Path(self.folder.name, "a", MEMORY)
        self.file.parent.mkdir(parents=True)
        self.fresh = (f"line {number}" for number in itertools.count())
        self.expected = set()
        self.acknowledged = set()
        self.view = ""

    def teardown(self):
        self.db.close()
        self.folder.cleanup()

    def text(self):
        return self.file.read_text() if self.file.exists() else ""

    def lines_of(self, id):
        return [set((data or b"").decode().splitlines()) for data in changes.contents(self.db, id)]

    def write(self, edit, line):
        self.files.write(self.db, MEMORY, edit, OWNER)
        self.expected.add(line)
        self.acknowledged |= self.expected

    @rule()
    def append(self):
        self.write(edits.append(line := next(self.fresh)), line)

    @rule()
    def look(self):
        self.view = self.files.read(self.db, MEMORY) or ""

    @rule(keep=st.integers(0, 3))
    def rewrite(self, keep):
        seen = self.view.splitlines()
        text = "\n".join([*seen[:keep], line := next(self.fresh)])
        try:
            self.write(edits.rewrite(text, self.view), line)
        except RetinueError as error:
            assert (error.kind, self.text() != self.view) == ("conflict", True)
        else:
            self.expected = self.expected - set(seen) | set(seen[:keep])

    @rule(at=st.integers(0, 4), replacing=st.booleans())
    def edit_by_hand(self, at, replacing):
        lines = self.text().splitlines()
        lines[at : at + replacing] = [next(self.fresh)]
        self.file.write_text("\n".join(lines))
        self.expected = set(lines)

    @rule(which=st.integers(0, 5))
    def undo(self, which):
        self.files.notice(self.db)
        if applied := changes.newest(self.db, "applied"):
            id = applied[which % len(applied)].id
            before, after = self.lines_of(id)
            try:
                self.files.undo(self.db, id)
            except RetinueError as error:
                assert error.kind == "conflict"
            else:
                self.expected = self.expected - (after - before) | (before - after)

    @invariant()
    def the_file_holds_just_what_it_should(self):
        assert set(self.text().splitlines()) == self.expected

    @invariant()
    def all_that_was_acknowledged_is_in_some_version(self):
        kept = [lines for change in changes.newest(self.db) for lines in self.lines_of(change.id)]
        assert self.acknowledged <= set().union(*kept)


TestMemory = Memory.TestCase
TestMemory.settings = settings(
    max_examples=60, stateful_step_count=25, derandomize=True, deadline=None, database=None
)


def test_agents_that_append_to_shared_memory_at_once_lose_nothing(tmp_path):
    def append(name):
        db, files = open_files(tmp_path, name)
        for number in range(25):
            files.write(db, SHARED, edits.append(f"{name}{number}"), OWNER)
        db.close()

    threads = [threading.Thread(target=append, args=(name,)) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set((tmp_path / SHARED).read_text().split())) == 75


def test_a_hand_edit_in_the_middle_of_a_write_is_kept(tmp_path):
    db, files = open_files(tmp_path, "a")
    interruptions = ["by hand\n"]

    def edit(text):
        if interruptions:
            (tmp_path / SHARED).write_text(interruptions.pop())
        return f"{text}appended\n"

    files.write(db, SHARED, edit, OWNER)
    db.close()
    assert (tmp_path / SHARED).read_text() == "by hand\nappended\n"
