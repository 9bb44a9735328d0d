"""From a stored session to what the model is sent: for a turn and for `retinue prompt` alike."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from retinue.agents.core import compaction
from retinue.agents.core.messages import Block, Context, Image, Message, Text, Thinking
from retinue.agents.core.models import ModelInfo, Request, ToolSpec
from retinue.agents.history import sessions, snapshots, turns
from retinue.agents.history.database import Db
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import prompt

# Every request uploads its images again, and the API is stricter with those that hold more.
MAX_IMAGES, MAX_IMAGE_CHARS = 20, 10 * 1024 * 1024

_OLD_IMAGE = Context("<runtime>This image is no longer sent. Ask for it if you need it.</runtime>")
_UNSEEN_IMAGE = Context("<runtime>You cannot see this image.</runtime>")


@dataclass
class OpenSession:
    """A session, with all that its next request is made from."""

    row: sessions.Session
    sources: prompt.Sources
    snapshot: snapshots.Snapshot
    messages: dict[int, Message]  # by seq: since the summary, and but for what the model declined
    has_gaps: bool = False  # whether any were declined or taken back
    previous: turns.StoredTurn | None = None  # the last turn that was not taken back

    @classmethod
    def load(cls, db: Db, scope: Scope, id: str) -> "OpenSession":
        sources = prompt.gather(db, scope.profile, scope.settings, sessions.get(db, id).role)
        snapshot = snapshots.catch_up(db, id, sources.memory)
        row = sessions.get(db, id)
        messages = sessions.messages(
            db, id, row.summary_until, scope.profile.parsed, row.images_from
        )
        for seq in (gaps := turns.out_of_view(db, id)):
            messages.pop(seq, None)
        return cls(row, sources, snapshot, messages, bool(gaps))

    @property
    def latest(self) -> Message:
        """The last message. It is empty if a summary has taken the place of them all."""
        return self.messages[max(self.messages)] if self.messages else Message("user", ())

    def unanswered(self) -> dict[int, Message]:
        """The owner's messages since the last reply: the API has yet to accept these."""
        latest = takewhile(lambda item: item[1].role == "user", reversed(self.messages.items()))
        return {seq: message for seq, message in latest if compaction.is_request(message)}

    def images(self) -> dict[int, list[Image]]:
        """Those that are still sent, by their message's `seq`."""
        found: dict[int, list[Image]] = {}
        for seq, message in self.messages.items():
            for block in message.blocks:
                if type(block) is Image and seq >= self.row.images_from:
                    found.setdefault(seq, []).append(block)
        return found


@dataclass(frozen=True)
class Built:
    request: Request
    parts: list[prompt.Part]  # of its system prompt
    prefix: str  # a hash of all that the API binds a thinking block to
    thinking_from: int
    images_from: int


def build(session: OpenSession, model: ModelInfo, tools: Sequence[ToolSpec]) -> Built:
    row, names = session.row, [tool.name for tool in tools]
    parts = session.sources.parts(session.snapshot.taken, model.small, names)
    system, images_from = prompt.join(parts), _images_from(session)
    bound = "\0".join([model.id, system, str(images_from), *(tool.as_json for tool in tools)])
    prefix = hashlib.sha256(bound.encode(errors="surrogatepass")).hexdigest()[:24]
    end = max(session.messages, default=0) + 1
    thinking_from = row.thinking_from if prefix == row.prefix else end

    def as_sent(seq: int, block: Block) -> Block | None:
        match block:
            case Thinking():
                is_bound_here = block.origin == model.id if block.origin else seq >= thinking_from
                return block if is_bound_here else None
            case Context(source="memory") if seq < row.memory_from:
                return None
            case Image() if not model.images or seq < images_from:
                return _OLD_IMAGE if model.images else _UNSEEN_IMAGE
        return block

    history = [compaction.introduce(row.summary)] if row.summary else []
    for seq, message in session.messages.items():
        blocks = [block if type(block) is Text else as_sent(seq, block) for block in message.blocks]
        if (kept := tuple(filter(None, blocks))) != message.blocks:
            message = Message(message.role, kept)
        if kept:
            history.append(message)
    return Built(Request(system, history, tools), parts, prefix, thinking_from, images_from)


def _images_from(session: OpenSession) -> int:
    """The `seq` from which images are sent. Those of the latest message that has any always are."""
    sizes: list[int] = []
    for older, (seq, images) in enumerate(reversed(session.images().items())):
        sizes += [len(image.data) for image in images]
        if older and (len(sizes) > MAX_IMAGES or sum(sizes) > MAX_IMAGE_CHARS):
            return seq + 1
    return session.row.images_from
