"""Taking back the owner's last message and all that followed it, and sending it again."""

import json
import re
import sys
from dataclasses import dataclass

from retinue.agents.base.secrets import mask
from retinue.agents.core import compaction
from retinue.agents.core.messages import Context, Message, ToolCall
from retinue.agents.history import acts, changes, safety, sessions, taken_back, texts, turns
from retinue.agents.history.changes import Change
from retinue.agents.history.database import Db
from retinue.agents.knowledge.journal import located
from retinue.agents.memory.forgetting import GAP
from retinue.agents.profile.profile import Profile
from retinue.agents.tasks import inbox
from retinue.agents.turn.attachments import SentBefore, stored_in
from retinue.agents.turn.message import NewMessage
from retinue.ipc.wire import RetinueError

REPLIES_TO = "Your owner replies to notification "  # how a reply's note begins; then its number

_INPUT_CHARS = 200


@dataclass(frozen=True)
class Said:
    seq: int
    at: str
    text: str
    attachments: list[str]
    message: Message


@dataclass(frozen=True)
class TakenBack:
    said: Said
    changes: list[Change]  # that stand
    news: list[str]  # of each effect that stands, and each proposal that was withdrawn
    resent: set[str]  # the sessions that are now sent differently


def take(db: Db, profile: Profile, session: str) -> TakenBack:
    """In a session that the caller holds, and whose last turn has ended."""
    said, gone = _last_said(db, session), taken_back.seqs(db, session)
    messages = sessions.messages(db, session, images_from=sys.maxsize)
    seen = {seq: message for seq, message in messages.items() if seq not in gone}
    later = {seq: message for seq, message in seen.items() if seq > said.seq}
    standing, news = [], []
    for change in changes.in_session_since(db, session, said.at):
        if change.status == "applied":
            standing.append(change := located(profile, change))
            undo = f"`/changes undo {change.id}` undoes it"
            news.append(f"Change {change.id}, to {change.path}, stands: {undo}.")
        elif change.status == "proposed":
            changes.withdraw(db, change.id)
            news.append(f"Proposed change {change.id}, to {change.path}, is withdrawn.")
    news += _other_effects(_with_effects(db, session, later))
    inbox.withhold(db, session, said.seq)
    resent = taken_back.add(db, session, said.seq)
    kept = [message for seq, message in seen.items() if seq < said.seq]
    until = sessions.get(db, session).summary_until
    sent = (message for seq, message in seen.items() if until <= seq < said.seq)
    sessions.update(db, session, context_tokens=sum(map(compaction.estimate_tokens, sent)))
    if not kept:
        sessions.update(db, session, title="")
    return TakenBack(said, standing, news, resent)


def again(db: Db, retry: NewMessage, warnings: list[str]) -> NewMessage:
    """A retry, with the attachments of the message that it replaces, and its words if need be."""
    turns.recover(db, session := retry.session_id)
    said = _last_said(db, session)
    is_own = sessions.get(db, session).origin == "chat"
    if not (retry.text.strip() or is_own or safety.kind_of(db, session, said.seq) == "owner"):
        raise RetinueError(
            "refused", "The last message here is not your own. Give your words: /edit TEXT"
        )
    items = stored_in(said.message)
    if len(items) != len(names := said.attachments):
        warnings.append(f"This goes without {', '.join(names)}, which could not be sent.")
        items = []
    attachments = [SentBefore(name, "", tuple(b)) for name, b in zip(names, items, strict=False)]
    message = retry.but(
        text=retry.text if retry.text.strip() else said.text,
        attachments=attachments,
        notification=_replied_to(db, said.message),
    )
    message.but(retry=False).check()
    return message


def tools_that_acted(db: Db, session: str) -> list[str]:
    """Those that changed something in the session's end, if that has been taken back."""
    start = taken_back.end_of_rest(db, session)
    gone = sessions.messages(db, session, start, images_from=sys.maxsize)
    return sorted({call.name for call, kind in _with_effects(db, session, gone) if kind != "sent"})


def _replied_to(db: Db, message: Message) -> int | None:
    """The notification that a stored message replied to, if it is still kept."""
    for block in message.blocks:
        note = block.text if isinstance(block, Context) and block.source == "notification" else ""
        if found := re.match(rf"<runtime>{REPLIES_TO}(\d+)", note):
            return next((each.id for each in inbox.where(db, "id = ?", int(found[1]))), None)
    return None


def _last_said(db: Db, session: str) -> Said:
    query = f"""
        SELECT seq, at, text, attachments FROM messages WHERE session = ? AND role = 'user'
        AND (text != '' OR attachments != '[]') AND {taken_back.STANDS} ORDER BY seq DESC
    """
    if not (row := db.execute(query, (sessions.get(db, session).id,)).fetchone()):
        raise RetinueError("refused", "This session has no message to take back.")
    message = sessions.messages(db, session, row["seq"])[row["seq"]]
    # What is sent of it may have been cut to fit; but what was forgotten must not come back.
    text = message.text if GAP in message.text else texts.text(db, row["text"])
    return Said(row["seq"], row["at"], text, json.loads(row["attachments"]), message)


def _with_effects(
    db: Db, session: str, messages: dict[int, Message]
) -> list[tuple[ToolCall, acts.Kind]]:
    """Their calls that had effects. Any may have, in a fork's copy or from the first release."""
    ended = turns.since(db, session, min(messages)) if messages else []
    found: list[tuple[ToolCall, acts.Kind]] = []
    for seq, message in messages.items():
        record = next((t.acts for t in ended if t.first <= seq <= (t.last or 0)), None)
        if record is None:
            found += ((call, "changed") for call in message.calls)
        else:
            kinds = {act.call: act.kind for act in acts.loads(record)}
            found += ((call, kinds[call.id]) for call in message.calls if call.id in kinds)
    return found


def _other_effects(calls: list[tuple[ToolCall, acts.Kind]]) -> list[str]:
    """What the calls did that is not on record as a change, and so cannot be undone."""
    news = []
    for call, kind in calls:
        if kind == "changed":
            given = mask(json.dumps(call.input, ensure_ascii=False))
            given = given[:_INPUT_CHARS] + "…" * (len(given) > _INPUT_CHARS)
            news.append(f"Whatever this call did stands: {call.name} {given}")
    if senders := sorted({call.name for call, kind in calls if kind == "sent"}):
        news.append(f"What {', '.join(senders)} sent out cannot be called back.")
    return news
