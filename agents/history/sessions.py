"""Sessions and their messages."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from retinue.agents.core.messages import Block, Message, Role, Text
from retinue.agents.history import blocks, index, safety, texts
from retinue.agents.history.database import Db, now
from retinue.ipc.wire import RetinueError

Parsed = dict[tuple[str, str], Message]  # by stored role and blocks, so never out of date
_WORTH_KEEPING = 2000  # characters; a longer message costs more to hold than to parse

# A session whose id was handed out ahead of a first message that has yet to come.
_BLANK = "(origin = 'chat' AND NOT EXISTS (SELECT 1 FROM messages WHERE session = sessions.id))"


@dataclass(frozen=True)
class Session:
    """A row of `sessions`, whose columns are explained in `migrations`."""

    id: str
    title: str
    created: str
    updated: str
    origin: str
    role: str | None
    marked: str | None
    dir: str | None
    allowed: str
    prefix: str
    thinking_from: int
    memory_from: int
    summary: str | None
    summary_until: int
    context_tokens: int
    draft: str | None
    images_from: int
    private: bool


@dataclass(frozen=True)
class Said:
    """A message from a conversation that was held elsewhere."""

    role: Role
    text: str
    at: datetime
    author: str | None = None


def new_id() -> str:
    return os.urandom(6).hex()


def title_from(text: str) -> str:
    words = " ".join(text[:400].split())
    return words if len(words) <= 60 else f"{words[:59].rstrip()}…"


def create(db: Db, id: str, title: str, origin: str, role: str | None = None) -> None:
    db.execute(
        "INSERT INTO sessions (id, title, created, updated, origin, role)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        (id, title, at := now(), at, origin, role),
    )


def create_blank(db: Db, role: str | None) -> Session:
    create(db, id := new_id(), "", "chat", role)
    return get(db, id)


def exists(db: Db, id: str) -> bool:
    return db.execute("SELECT 1 FROM sessions WHERE id = ?", (id,)).fetchone() is not None


def is_blank(db: Db, id: str) -> bool:
    query = f"SELECT 1 FROM sessions WHERE id = ? AND {_BLANK}"
    return db.execute(query, (id,)).fetchone() is not None


def get(db: Db, id: str) -> Session:
    row = db.execute("SELECT * FROM sessions WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise RetinueError(
            "not_found", f"This agent has no session {id[:80]!r}. See `retinue session list`."
        )
    return Session(**row)


def recent(
    db: Db, with_tasks: bool = False, limit: int | None = None, skip: int = 0
) -> list[Session]:
    """Latest first. `with_tasks` adds runs, other agents' questions and private sessions."""
    which = "" if with_tasks else "origin != 'task' AND origin != 'peer' AND NOT private AND"
    query = (
        f"SELECT * FROM sessions WHERE {which} NOT {_BLANK} ORDER BY updated DESC LIMIT ? OFFSET ?"
    )
    return [Session(**row) for row in db.execute(query, (limit or -1, skip))]


def count(db: Db) -> int:
    blank = f"SELECT count(*) FROM sessions WHERE origin != 'task' AND {_BLANK}"
    return int(db.execute(f"SELECT (SELECT count(*) FROM sessions) - ({blank})").fetchone()[0])


def update(db: Db, id: str, /, **columns: str | int | None) -> None:
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    db.execute(f"UPDATE sessions SET {assignments} WHERE id = :id", {"id": id, **columns})


def mark(db: Db, id: str, source: str) -> None:
    db.execute("UPDATE sessions SET marked = ? WHERE id = ? AND marked IS NULL", (source, id))


def delete(db: Db, id: str) -> None:
    """Delete a session, and all that it alone uses. `upkeep.reclaim` then frees the space."""
    index.hand_down(db, id)
    query = "SELECT text, blocks FROM messages WHERE session = ?"
    for text, stored in db.execute(query, (get(db, id).id,)).fetchall():
        texts.drop(db, texts.in_text_cells([text]))
        blocks.drop(db, stored)
    for cells in db.execute(
        "SELECT taken, known FROM snapshots WHERE session = ?", (id,)
    ).fetchall():
        texts.drop(db, texts.in_text_cells(cells))
    db.execute("DELETE FROM sessions WHERE id = ?", (id,))


def next_seq(db: Db, id: str) -> int:
    query = "SELECT coalesce(max(seq) + 1, 0) FROM messages WHERE session = ?"
    return int(db.execute(query, (id,)).fetchone()[0])


def is_from_task(db: Db, session: str, seq: int) -> bool:
    """Whether a message is of a task's run or another agent's question, not of talk after it."""
    query = """
        SELECT 1 FROM sessions WHERE id = :session AND origin IN ('task', 'peer') AND NOT EXISTS (
            SELECT 1 FROM messages WHERE session = :session AND seq BETWEEN 1 AND :seq
            AND role = 'user' AND (text != '' OR attachments != '[]')
        )
    """
    return bool(db.execute(query, {"session": session, "seq": seq}).fetchone())


def append(
    db: Db,
    id: str,
    message: Message,
    attachments: Sequence[str] = (),
    at: str | None = None,
    author: str | None = None,
    from_task: bool = False,
    from_owner: bool = False,
) -> int:
    """Store a message. `from_owner` vouches that its text is the owner's own words."""
    seq = next_seq(db, id)
    row = insert(db, id, seq, message, attachments, at := at or now(), author)
    register(db, id, row, message, at, from_task, from_owner)
    return seq


def insert(
    db: Db,
    id: str,
    seq: int,
    message: Message,
    attachments: Sequence[str],
    at: str,
    author: str | None = None,
) -> int:
    """Add a message's row, and give its id. No search finds it until it is registered."""
    cells = texts.keep_text(db, message.text), blocks.keep(db, message.blocks)
    row = (id, seq, message.role, at, author, json.dumps(attachments), *cells)
    return (
        db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
    )


def register(
    db: Db, id: str, row: int, message: Message, at: str, from_task: bool, from_owner: bool
) -> None:
    """Index an inserted message and record whether it is safe text, unless it is private."""
    query = "SELECT marked, private FROM sessions WHERE id = ?"
    marked, private = db.execute(query, (id,)).fetchone()
    if (text := message.text).strip() and not private:
        index.add_message(db, row, text, at, from_task)
        if from_owner or (message.role == "assistant" and not marked):
            safety.record(db, row, "owner" if from_owner else "agent")
    update(db, id, updated=now(), draft=None)


def report(db: Db, id: str, request: str, text: str, source: str | None = None) -> None:
    """Store work that took no turn as if it had, so that the owner can continue from it."""
    if source:
        mark(db, id, source)
    append(db, id, Message("user", (Text(request),)), from_task=True)
    append(db, id, Message("assistant", (Text(text),)), from_task=True)


def import_session(
    db: Db, title: str | None, messages: Sequence[Said], trusted: bool = False
) -> str:
    """Store a conversation that was held elsewhere. If `trusted`, all of it is the owner's own."""
    id = new_id()
    create(db, id, title or title_from(messages[0].text if messages else "Imported"), "import")
    if not trusted:
        mark(db, id, "an imported conversation")
    for said in messages:
        words = (Text(said.text),) if said.text.strip() else ()
        message, at = Message(said.role, words), said.at.isoformat()
        append(db, id, message, at=at, author=said.author, from_owner=trusted)
    if times := [said.at.astimezone(UTC) for said in messages]:
        update(db, id, created=min(times).isoformat(), updated=max(times).isoformat())
    return id


def messages(
    db: Db, id: str, since: int = 0, parsed: Parsed | None = None, images_from: int = 0
) -> dict[int, Message]:
    """The messages by `seq`. Before `images_from`, an image may come with no data.

    `parsed` is left holding them, to save parsing for the next turn.
    """
    rows = db.execute(
        "SELECT seq, role, blocks FROM messages WHERE session = ? AND seq >= ? ORDER BY seq",
        (id, since),
    )
    parsed = {} if parsed is None else parsed
    earlier, found = parsed.copy(), {}
    parsed.clear()
    for seq, role, stored in rows.fetchall():
        if known := earlier.get((role, stored)):
            found[seq] = parsed[role, stored] = known
            continue
        found[seq] = message = Message(role, blocks.load(db, stored, seq >= images_from))
        if '"file":' not in stored and len(repr(message)) < _WORTH_KEEPING:
            parsed[role, stored] = message
    return found


def resend_as(db: Db, id: str, seq: int, sent: Iterable[Block]) -> None:
    """Change what the model is sent for a message. The transcript keeps what was said."""
    where, place = "WHERE session = ? AND seq = ?", (id, seq)
    (before,) = db.execute(f"SELECT blocks FROM messages {where}", place).fetchone()
    db.execute(f"UPDATE messages SET blocks = ? {where}", (blocks.keep(db, sent), *place))
    blocks.drop(db, before)
    unbind_thinking(db, id)


def unbind_thinking(db: Db, id: str) -> None:
    """The history has changed, so the API would refuse the reasoning that it holds so far."""
    update(db, id, prefix=new_id())  # no request's, and a change that `bind_thinking` can see


def bind_thinking(db: Db, as_read: Session, prefix: str, thinking_from: int) -> None:
    """Record the prefix of the latest reasoning, unless the history has changed meanwhile."""
    query = "UPDATE sessions SET prefix = ?, thinking_from = ? WHERE id = ? AND prefix = ?"
    db.execute(query, (prefix, thinking_from, as_read.id, as_read.prefix))
