"""What has become of memory since the owner said the words that are being learned from.

Learning comes late, and takes sessions in the order in which they go quiet. So it must not undo
what the owner has said elsewhere, or decided, in between.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from retinue.agents.base import words
from retinue.agents.history import changes, safety
from retinue.agents.history.database import Db
from retinue.agents.history.safety import OwnWords
from retinue.agents.learning.lines import key_of
from retinue.ipc.wire import RetinueError

ORIGIN = "learning"

_SINCE = "AND folder IS NULL AND julianday(settled) > julianday(?) ORDER BY settled DESC LIMIT 50"
_DECIDED = f"""
    SELECT id, status, settled FROM changes WHERE (
        status IN ('undone', 'rejected') OR status = 'applied' AND origin IN ('owner', 'hand edit')
    ) {_SINCE}
"""
# A hand edit is left out: it is on record from when it was noticed, which may be much later.
_WRITTEN = f"""
    SELECT id, origin, session, at FROM changes
    WHERE status = 'applied' AND (session != ? OR origin = 'owner') {_SINCE}
"""


@dataclass
class Meanwhile:
    db: Db
    session: str
    said: Sequence[OwnWords]  # oldest first

    def took_out(self, fact: str) -> bool:
        """Whether the owner has rejected, undone or removed a fact since last saying it."""
        when = self._taken_out.get(key_of(fact))
        return when is not None and when > _time_of(fact, self.said)

    def outdates(self, line: str, correction: str) -> bool:
        """Whether a line comes from later words than those that would correct it."""
        for id, origin, session, at in self.db.execute(_WRITTEN, (self.session, self.said[0].at)):
            if key_of(line) in self._keys(id, added=True):
                when = datetime.fromisoformat(at)
                if origin == ORIGIN and (source := [*self._said_before(session, when)]):
                    when = _time_of(line, source)
                return when > _time_of(correction, self.said)
        return False

    @cached_property
    def _taken_out(self) -> dict[str, datetime]:
        found: dict[str, datetime] = {}
        for id, status, settled in self.db.execute(_DECIDED, (self.said[0].at,)).fetchall():
            keys = self._keys(id, added=status != "applied")
            found = dict.fromkeys(keys, datetime.fromisoformat(settled)) | found
        return found

    def _keys(self, change: int, added: bool) -> set[str]:
        with contextlib.suppress(RetinueError):  # not text
            return set(map(key_of, changes.lines(self.db, change)[added]))
        return set()

    def _said_before(self, session: str, when: datetime) -> Iterator[OwnWords]:
        own = safety.own_words(self.db, session)
        return (each for each in own if datetime.fromisoformat(each.at) < when)


def _time_of(fact: str, said: Sequence[OwnWords]) -> datetime:
    """When a fact was said: by the last message that shares most words with it, else the first."""
    terms = words.terms(fact)
    shared = [sum(map(words.fold(each.text).__contains__, terms)) for each in said]
    best = max(range(len(said)), key=lambda n: (shared[n], n)) if any(shared) else 0
    return datetime.fromisoformat(said[best].at)
