"""A stored session as the model is to see it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from retinue.agents.core import compaction
from retinue.agents.core.messages import Block, Context, Image, Message, Text, Thinking
from retinue.agents.core.models import ToolSpec
from retinue.agents.history import sessions, snapshots
from retinue.agents.history.database import Db
from retinue.agents.profile import prompt
from retinue.agents.profile.profile import Profile
from retinue.agents.settings.schema import Settings


@dataclass
class View:
    session: sessions.Session
    sources: prompt.Sources
    snapshot: snapshots.Snapshot
    messages: dict[int, Message]  # by seq, since the summary

    def history(self, images: bool = True) -> list[Message]:
        session = self.session

        def is_sent(seq: int, block: Block) -> bool:
            match block:
                case Thinking():
                    return seq >= session.thinking_from
                case Context(source="memory"):
                    return seq >= session.memory_from
            return images or not isinstance(block, Image)

        history = [compaction.introduce(session.summary)] if session.summary else []
        for seq, message in self.messages.items():
            blocks = [
                block for block in message.blocks if type(block) is Text or is_sent(seq, block)
            ]
            if blocks:
                same = len(blocks) == len(message.blocks)
                history.append(message if same else Message(message.role, tuple(blocks)))
        return history

    def unanswered(self) -> dict[int, Message]:
        """The owner's messages since the last reply: the API has yet to accept these."""
        latest = takewhile(lambda item: item[1].role == "user", reversed(self.messages.items()))
        return {seq: message for seq, message in latest if compaction.is_from_owner(message)}


def load(db: Db, profile: Profile, settings: Settings, id: str) -> View:
    sources = prompt.gather(db, profile, settings, sessions.get(db, id).role)
    snapshot = snapshots.catch_up(db, id, sources.memory)
    session = sessions.get(db, id)
    return View(
        session, sources, snapshot, sessions.messages(db, id, session.summary_until, profile.parsed)
    )


def prefix_of(model: str, system: str, tools: Sequence[ToolSpec]) -> str:
    """The API binds each thinking block to all of this."""
    return hashlib.sha256(json.dumps([model, system, *map(vars, tools)]).encode()).hexdigest()


def rebind(db: Db, id: str, prefix: str) -> sessions.Session:
    sessions.update(db, id, prefix=prefix, thinking_from=sessions.next_seq(db, id))
    return sessions.get(db, id)
