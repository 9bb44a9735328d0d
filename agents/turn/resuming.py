"""Turns that a stop or a crash cut off: which of them go on, and from where."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.base.sync import sync_folder
from retinue.agents.core.messages import ToolCall
from retinue.agents.core.models import Usage
from retinue.agents.history import acts, changes, sessions, settling, snapshots, taken_back, turns
from retinue.agents.history.database import Db
from retinue.agents.policy.meter import Tally
from retinue.agents.policy.scope import Scope
from retinue.agents.policy.spending import Cost
from retinue.agents.profile.profile import Profile
from retinue.agents.turn.request import OpenSession
from retinue.ipc.wire import RetinueError


@dataclass(frozen=True)
class CutOff:
    turn: turns.StoredTurn
    keys: set[str]
    said: list[str]
    obstacle: str | None  # why it does not go on by itself


@dataclass(frozen=True)
class Reopened:
    session: OpenSession
    after: int  # the number of its last event
    said: list[str]
    unanswered: list[ToolCall]


def flag(folder: Path) -> Path:
    """A file that is there once an agent has chatted, so that a start opens no other's database."""
    return disk.under(folder, "sessions/chatted")


def promise(folder: Path) -> turns.Resume:
    """Have the next daemon look for a turn that begins now."""
    if not (file := flag(folder)).exists():
        file.touch(mode=0o600)
        sync_folder(file.parent)
    return "go on"


def find(db: Db, profile: Profile, within_seconds: float) -> list[CutOff]:
    """Those that the owner has not moved on from. The caller resumes each, or tells of it."""
    found = []
    for turn in turns.cut_off(db):
        if profile.claims.is_held(turn.session):
            continue
        active = datetime.fromisoformat(sessions.get(db, turn.session).updated)
        is_recent = abs((datetime.now(UTC) - active).total_seconds()) < within_seconds
        if last := _if_last(db, turn.session, turn.id):
            obstacle = _obstacle(db, last, is_recent, profile.home.paused)
            found.append(CutOff(last, turns.keys_of(db, last), _said(db, last), obstacle))
        else:
            turns.note(db, turn.id, resume=None)
    return found


def reopen(db: Db, scope: Scope) -> Reopened:
    """Take up the scope's turn where it was cut off, in a session that the caller holds."""
    turn = _if_last(db, scope.session or "", scope.turn or "")
    if not (turn and turn.resume == "go on"):
        raise RetinueError("conflict", "The session has moved on since its turn was cut off.")
    unanswered = settling.unsettle(db, turn.session, turn.first, turn.acted or ())
    turns.reopen(db, turn)
    scope.acts, scope.changes = acts.loads(turn.acts or "[]"), changes.with_ids(db, turn.changes)
    scope.tally = Tally(Usage.loads(turn.usage), Cost.loads(turn.cost) if turn.cost else Cost())
    if (session := OpenSession.load(db, scope, turn.session)).snapshot.added:
        snapshots.drop(db, turn.session)  # there is no new message for the news to travel in
        session = OpenSession.load(db, scope, turn.session)
    return Reopened(session, turn.last_event, _said(db, turn), unanswered)


def _if_last(db: Db, session: str, id: str) -> turns.StoredTurn | None:
    """The turn, tied up, if nothing has happened in its session since it was cut off."""
    turn = turns.recover(db, session)
    is_last = turn and turn.id == id and turn.status == "interrupted"
    if not (turn and is_last) or turn.last in taken_back.seqs(db, session):
        return None
    return turn if sessions.next_seq(db, session) - 1 == turn.last else None


def _obstacle(db: Db, turn: turns.StoredTurn, is_recent: bool, is_paused: bool) -> str | None:
    if calls := settling.under_way(db, turn.session, turn.first):
        return f"{', '.join(call.name for call in calls)} was under way, and may have partly run"
    if is_paused:
        return "background work is paused"
    if turn.resume != "go on":
        return "it had been resumed once already"
    return None if is_recent else "that was longer ago than limits.resume_seconds"


def _said(db: Db, turn: turns.StoredTurn) -> list[str]:
    messages = sessions.messages(db, turn.session, turn.first).values()
    return [each.text for each in messages if each.role == "user" and each.text]
