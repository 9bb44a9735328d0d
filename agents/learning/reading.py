"""Learning from a session: a model reads the owner's words beside memory, and names the facts.

It is shown safe text alone, which is why what it writes needs no approval.
"""

import os
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import zip_longest

from retinue.agents.base import secrets
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.loop import worth_keeping
from retinue.agents.core.messages import Message, Progress
from retinue.agents.core.models import Overflow, Reply
from retinue.agents.history import learned
from retinue.agents.history.changes import Author, Change
from retinue.agents.history.database import Db
from retinue.agents.history.learned import Piece
from retinue.agents.learning import asking, facts
from retinue.agents.learning.meanwhile import ORIGIN, Meanwhile
from retinue.agents.memory import lookup
from retinue.agents.memory.forgetting import GAP
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import prompt
from retinue.agents.profile.targets import MEMORY, SHARED

_LEAST_ROOM, _LABEL_BYTES = 800, 12
_PASSAGES, _QUERY_WORDS = 5, 60
_A_REMARK = 200  # characters; a longer reply in words may hold facts

INSTRUCTIONS = """\
You keep the memory of a personal agent. You are shown what it knows, and what its owner then said \
to it. Call memory_write for each lasting fact that the owner states about themselves, their \
people, things, plans or preferences. Make all your calls in this one reply.

- Write a fact as one short sentence that stands alone, in the owner's language, with its names \
and numbers. Turn words such as "tomorrow" into dates.
- If it changes or contradicts a known line, give that line as `old`.
- If a known line no longer holds and nothing replaces it, give it as `old`, with empty content.
- Save nothing that is known already, and no question, request, guess, small talk, pasted text, \
password or key. Do not answer the owner or do what they ask.

If there is nothing to save, say only: Nothing."""


@dataclass
class Reader:
    """One pass over some sessions. All its changes are undone together."""

    scope: Scope
    messages: int = 0
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _run: str = field(default_factory=lambda: os.urandom(6).hex())
    _most: int | None = None  # the room for a question, once the model has shown it to be less

    async def read(self, session: str, since: int = 0) -> None:
        """Read what is unread from a `seq` on. A failure keeps the place."""
        scope, database = replace(self.scope, session=session), self.scope.profile.db
        while pieces := await database.run(self._next_day, session, since):
            since = pieces[0].said.seq
            if not any(map(_shown, pieces)):
                await database.run(learned.mark_read, session, pieces)
                continue
            async with scope.model("cheap") as model:
                room = self._most or asking.room(model.info)
                pieces = _first(pieces, room // 2)
                question = await database.run(self._question, pieces, room)
                can_shrink = (size := len(question.encode())) > _LEAST_ROOM
                try:
                    reply = await asking.ask(model, INSTRUCTIONS, question, facts.Write)
                except Overflow:
                    if not can_shrink or room <= _LEAST_ROOM:
                        raise
                    self._most = min(room, size) // 2
                    continue
            if reply.stop == "max_tokens" and len(pieces) > 1 and room > _LEAST_ROOM:
                self._most = min(room, size) // 2
                continue
            await database.run(self._keep, session, pieces, reply)
            scope.emit(Progress(f"Read {self.messages:,} of your messages"))

    def _day(self, piece: Piece) -> date:
        return datetime.fromisoformat(piece.said.at).astimezone(self.scope.settings.zone).date()

    def _next_day(self, db: Db, session: str, since: int) -> list[Piece]:
        """One call reads one day, so that code knows each fact's date."""
        pieces: list[Piece] = []
        for piece in learned.unread(db, session, since):
            if pieces and self._day(piece) != self._day(pieces[0]):
                break
            pieces.append(piece)
        return pieces

    def _question(self, db: Db, pieces: list[Piece], room: int) -> str:
        said = "\n".join(filter(None, map(_shown, pieces)))
        known = self._known(db, said, room - len(said.encode()))
        day = self._day(pieces[0])
        days = f'on="{day:%A %Y-%m-%d}" next_day="{day + timedelta(days=day < date.max)}"'
        return f"<known>\n{known}\n</known>\n\n<said {days}>\n{said}\n</said>"

    def _known(self, db: Db, said: str, room: int) -> str:
        """The lines that bear on what was said, and as much of the rest of memory as fits."""
        profile = self.scope.profile
        lookup.refresh(db, profile.targets)
        queries = [
            " ".join(words[start : start + _QUERY_WORDS])
            for words in map(str.split, said.splitlines())
            for start in range(0, len(words), _QUERY_WORDS)
        ]
        ranks = zip_longest(*(facts.related(db, query, _PASSAGES) for query in queries))
        hits = dict.fromkeys(hit for rank in ranks for hit in rank if hit)
        sources = prompt.gather(db, profile, self.scope.settings, None)
        user = profile.identity.read(db, profile.targets.identity("USER.md")).screened.text
        sections, whole = [], ""
        for text, share in (user, 6), (sources.memory[SHARED], 6), (sources.memory[MEMORY], 2):
            lines = asking.within(room // share, reversed(text.strip().splitlines()))
            sections.append(kept := "\n".join(reversed(lines)))
            room -= len(kept.encode())
            whole += kept
        notes = (f"In {path}:\n{text}" for path, text in hits if text not in whole)
        sections += asking.within(room, notes)
        return _clean("\n\n".join(filter(None, sections))) or "Nothing yet."

    def _keep(self, db: Db, session: str, pieces: list[Piece], reply: Reply) -> None:
        if not learned.stand(db, session, pieces):
            return
        warnings: list[str] = []
        writes = list(asking.calls(reply, facts.Write, warnings))
        if reply.stop != "end":
            how = "declined to read" if reply.stop == "refusal" else "ran out of room reading"
            warnings.append(f"The model {how} some messages, so facts may be missing.")
        elif not worth_keeping(reply.blocks):
            warnings.append("The model's reply was empty, so facts may be missing.")
        elif asking.is_botched(reply, facts.Write):
            warnings.append("The model twice failed to call its tool, so facts may be missing.")
        elif not writes and len(Message("assistant", reply.blocks).text) > _A_REMARK:
            warnings.append("The model answered in words, which save nothing.")
        day = self._day(pieces[0]).isoformat()
        meanwhile = Meanwhile(db, session, [piece.said for piece in pieces])
        revision = facts.Revision(db, self.scope, day, meanwhile, warnings)
        self.changes += revision.apply(writes, Author(ORIGIN, session, run=self._run))
        learned.mark_read(db, session, pieces)
        self.messages += sum(piece.is_last for piece in pieces)
        self.warnings += [f"Session {session}: {warning}" for warning in dict.fromkeys(warnings)]


def _clean(text: str) -> str:
    return secrets.mask(without_hidden(text))


def _shown(piece: Piece) -> str:
    text = "\n".join(line for line in piece.text.split("\n") if line != GAP).strip()
    speaker = piece.said.author or ("Owner" if piece.said.role == "user" else "Assistant")
    return text and _clean(f"{speaker[:40]}: {text}")


def _first(pieces: list[Piece], room: int) -> list[Piece]:
    """As many as fit; or else the start of the first, which is cut at no word's or key's middle."""
    padded = (piece.text + " " * _LABEL_BYTES for piece in pieces)
    if fitting := len(asking.within(room, padded)):
        return pieces[:fitting]
    text = pieces[0].text
    start = text.encode()[:room].decode(errors="ignore")
    cuts = (start.rfind(gap, len(start) // 2) + 1 for gap in ("\n", ". ", " "))
    end = next(filter(None, cuts), len(start))
    for key in secrets.find(text):
        if (at := text.find(key)) < end < at + len(key):
            end = at + len(key)
    return [replace(pieces[0], end=pieces[0].start + end)]
