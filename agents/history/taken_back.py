"""Messages that the owner has taken back. They stay stored, and nothing but the owner sees them."""

from retinue.agents.history import index, meanings, recalled, safety, sessions, snapshots
from retinue.agents.history.database import Db

# For a query of `messages`: the row has not been taken back, and does not wait to join a turn.
STANDS = """seq >= 0 AND NOT EXISTS (
    SELECT 1 FROM taken_back AS gone
    WHERE gone.session = messages.session AND gone.seq = messages.seq
)"""
# For a query of `sessions`: the `seq` of the message that its title is made from.
TITLE_SEQ = f"""(
    SELECT seq FROM messages WHERE session = sessions.id AND {STANDS} ORDER BY seq LIMIT 1
)"""


def seqs(db: Db, session: str) -> set[int]:
    return {
        seq for (seq,) in db.execute("SELECT seq FROM taken_back WHERE session = ?", (session,))
    }


def end_of_rest(db: Db, session: str) -> int:
    """The `seq` from which all of a session has been taken back."""
    query = f"SELECT seq + 1 FROM messages WHERE session = ? AND {STANDS} ORDER BY seq DESC"
    row = db.execute(f"{query} LIMIT 1", (session,)).fetchone()
    return int(row[0]) if row else 0


def add(db: Db, session: str, since: int) -> set[str]:
    """Take back a session's end. Gives the sessions that are now sent differently."""
    query = "SELECT seq, id FROM messages WHERE session = ? AND seq >= ?"
    ids = dict(db.execute(query, (session, since)).fetchall())
    places = {(session, seq) for seq in ids}
    db.executemany("REPLACE INTO taken_back VALUES (?, ?)", places)
    safety.withdraw(db, places)
    for id in ids.values():
        index.remove_message(db, id)
        meanings.remove(db, id)
    if since < sessions.get(db, session).summary_until:  # the summary tells of it
        sessions.update(db, session, summary=None, summary_until=0)
        sessions.unbind_thinking(db, session)
    if snapshots.has_news(db, session):  # which may go out of sight with it
        snapshots.drop(db, session)
    return {session, *recalled.withdraw(db, lambda each: (each.session, each.seq) in places)}
