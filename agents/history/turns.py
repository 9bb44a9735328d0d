"""A turn as it is stored, and every way in which its status can change."""

import os
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from retinue.agents.core.messages import StopReason
from retinue.agents.core.models import Tier
from retinue.agents.history import acts, queued, safety, sessions, settling, taken_back, texts
from retinue.agents.history.database import Db
from retinue.ipc.wire import Kind

Status = Literal["accepted", "running", "completed", "cancelled", "failed", "interrupted"]

TRANSITIONS: dict[Status, tuple[Status, ...]] = {
    # Its message is stored, and it is under way.
    "accepted": ("completed", "cancelled", "failed", "interrupted"),
    # The same. It is only read, since a database may hold it.
    "running": ("completed", "cancelled", "failed", "interrupted"),
    # The loop stopped by itself, and `stop_reason` says why.
    "completed": (),
    # Its owner stopped it.
    "cancelled": (),
    # `error` says why.
    "failed": (),
    # Its process was stopped; or killed, as whoever next holds the session finds.
    "interrupted": ("accepted",),
}
OPEN: tuple[Status, ...] = ("accepted", "running")

# What the next daemon owes the turn, should it be cut off: to go on with it, or only to say so.
Resume = Literal["go on", "tell"]

# Event numbers that an open turn holds back, so that even after a kill none is used twice.
EVENTS_RESERVED = 100_000_000


@dataclass(frozen=True)
class StoredTurn:
    """A row of `turns`, whose columns are explained in `migrations`."""

    id: str
    session: str
    key: str | None
    first: int
    last: int | None
    status: Status
    stop_reason: StopReason | None
    pid: int
    last_event: int
    tier: Tier
    model: str
    window_tokens: int
    context_tokens: int
    usage: str
    changes: str
    error_kind: Kind | None
    error: str | None
    cost: str | None
    acts: str | None
    resume: Resume | None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def acted(self) -> set[str] | None:
        """The ids of its calls with effects, if they are known."""
        return None if self.acts is None else {act.call for act in acts.loads(self.acts)}


def accept(
    db: Db,
    id: str,
    session: str,
    key: str | None,
    first: int,
    tier: Tier,
    after: int,
    resume: Resume | None = None,
) -> None:
    """Add a turn, whose events will follow the one numbered `after`."""
    db.execute(
        "INSERT INTO turns (id, session, key, first, status, pid, last_event, tier, acts, resume)"
        " VALUES (?, ?, ?, ?, 'accepted', ?, ?, ?, '[]', ?)",
        (id, session, key, first, os.getpid(), after + EVENTS_RESERVED, tier, resume),
    )


def reopen(db: Db, turn: StoredTurn) -> None:
    """Accept an interrupted turn again, for the last time."""
    events = turn.last_event + EVENTS_RESERVED
    move(db, turn.id, "accepted", last=None, pid=os.getpid(), last_event=events, resume="tell")


def move(db: Db, id: str, status: Status, /, **columns: object) -> None:
    """Give a turn another status, if `TRANSITIONS` allows: the first way that it ends, stands."""
    query = "SELECT status, session FROM turns WHERE id = ?"
    before, session = db.execute(query, (id,)).fetchone()
    if status not in TRANSITIONS[before]:
        return
    if status not in OPEN:
        columns["last"] = sessions.next_seq(db, session) - 1
    note(db, id, status=status, **columns)


def note(db: Db, id: str, /, **columns: object) -> None:
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    db.execute(f"UPDATE turns SET {assignments} WHERE id = :id", {"id": id, **columns})


def recover(db: Db, session: str) -> StoredTurn | None:
    """The latest turn of a session that no other holds, tied up if its process was killed."""
    if (turn := latest(db, session)) is None:
        settling.settle(db, session)  # the first release stored no turns
    elif turn.is_open:
        tie_up(db, turn)
        move(db, turn.id, "interrupted")
        return latest(db, session)
    return turn


def tie_up(db: Db, turn: StoredTurn) -> None:
    """Make the session of a turn that is cut short fit to go on, with all that was said to it."""
    settling.settle(db, turn.session, turn.acted)
    queued.release(db, turn.session)


def cut_off(db: Db) -> list[StoredTurn]:
    """Those that a daemon began and did not end, and any that are running now."""
    return _where(db, "resume IS NOT NULL AND status IN ('accepted', 'running', 'interrupted')")


def give_up(db: Db) -> None:
    """Resume none: this is a copy, or a database that may have lost what they did."""
    for turn in cut_off(db):
        note(db, turn.id, resume=None)


def get(db: Db, id: str) -> StoredTurn | None:
    return next(iter(_where(db, "id = ?", id)), None)


def with_key(db: Db, key: str) -> StoredTurn | None:
    joined = "id = (SELECT turn FROM steering_keys WHERE key = ?)"
    return next(iter(_where(db, f"key = ? OR {joined}", key, key)), None)


def add_key(db: Db, id: str, key: str) -> None:
    db.execute("INSERT INTO steering_keys VALUES (?, ?)", (key, id))


def keys_of(db: Db, turn: StoredTurn) -> set[str]:
    joined = db.execute("SELECT key FROM steering_keys WHERE turn = ?", (turn.id,))
    return {key for (key,) in (*joined, (turn.key,)) if key}


def since(db: Db, session: str, seq: int) -> list[StoredTurn]:
    """Those that have ended, and reach a message or come after it."""
    return _where(db, "session = ? AND last >= ? ORDER BY first", session, seq)


def latest(db: Db, session: str) -> StoredTurn | None:
    return next(iter(_where(db, "session = ? ORDER BY first DESC LIMIT 1", session)), None)


def latest_standing(db: Db, session: str) -> StoredTurn | None:
    """The latest whose first message has not been taken back."""
    stands = "first NOT IN (SELECT seq FROM taken_back WHERE session = ?)"
    condition = f"session = ? AND {stands} ORDER BY first DESC LIMIT 1"
    return next(iter(_where(db, condition, session, session)), None)


def copy_unfinished(db: Db, session: str, fork: str) -> None:
    """Record that a fork ends in an unfinished turn, whose order would else read as a live one."""
    copied = "first IN (SELECT seq FROM messages WHERE session = ?)"
    for turn in _where(db, f"session = ? AND {copied} ORDER BY first DESC LIMIT 1", session, fork):
        if turn.status != "completed":
            accept(db, id := sessions.new_id(), fork, None, turn.first, turn.tier, 0)
            status = "cancelled" if turn.is_open else turn.status
            error = {"error_kind": turn.error_kind, "error": turn.error}
            move(db, id, status, last_event=0, acts=None, **error)


def request_behind(db: Db, path: str) -> str:
    """The owner's own words in the turn that last created a file, if one did."""
    query = """
        SELECT text FROM (
            SELECT id, session FROM changes WHERE path = ? AND status = 'applied'
            AND before IS NULL ORDER BY id DESC LIMIT 1
        ) AS made
        JOIN turns USING (session) JOIN json_each(turns.changes) ON value = made.id
        JOIN messages ON messages.session = made.session AND seq = first
        JOIN safe_messages ON safe_messages.id = messages.id AND kind = 'owner'
    """
    row = db.execute(query, (path,)).fetchone()
    return texts.text(db, row["text"]) if row else ""


def ended_after(db: Db, session: str, event: int) -> list[StoredTurn]:
    return _where(
        db, "session = ? AND last IS NOT NULL AND last_event > ? ORDER BY first", session, event
    )


def refused(db: Db, session: str) -> set[int]:
    """The messages, by `seq`, that the model or its server would not take."""
    query = "SELECT first, last FROM turns WHERE session = ? AND stop_reason = 'refusal'"
    spans = db.execute(query, (session,)).fetchall()
    return {
        seq
        for first, last in spans
        for seq in range(unfinished_since(db, session, first), last + 1)
    }


def out_of_view(db: Db, session: str) -> set[int]:
    """The messages that are not sent: taken back, or declined, as every later turn would be."""
    return refused(db, session) | taken_back.seqs(db, session)


def set_aside_refused(db: Db, session: str) -> None:
    """Or recall would carry what was declined into new sessions, to be declined there too."""
    safety.withdraw(db, ((session, seq) for seq in refused(db, session)))


def unfinished_since(db: Db, session: str, seq: int) -> int:
    """Where the turns begin that came just before a message and that the model never finished."""
    query = "SELECT first, status FROM turns WHERE session = ? AND first < ? ORDER BY first DESC"
    rows = takewhile(lambda row: row["status"] != "completed", db.execute(query, (session, seq)))
    return min((row["first"] for row in rows), default=seq)


def text_of(db: Db, turn: StoredTurn) -> str:
    """All that the model said in a turn that has ended."""
    rows = db.execute(
        "SELECT text FROM messages WHERE session = ? AND seq BETWEEN ? AND ?"
        " AND role = 'assistant' AND text != '' AND blocks != '[]' ORDER BY seq",
        (turn.session, turn.first, turn.last),
    )
    return "\n\n".join(texts.text(db, cell) for (cell,) in rows.fetchall())


def _where(db: Db, condition: str, *values: object) -> list[StoredTurn]:
    return [
        StoredTurn(**row) for row in db.execute(f"SELECT * FROM turns WHERE {condition}", values)
    ]
