"""What has become of memory since the owner said the words that are being learned from.

Learning comes late, and takes sessions in the order in which they go quiet. So it must not undo
what the owner has said elsewhere, or decided, in between.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from retinue.agents.base import words
from retinue.agents.history import changes, safety
from retinue.agents.history.database import Db
from retinue.agents.history.safety import OwnWords
from retinue.agents.learning.lines import bare, key_of, with_own_date
from retinue.ipc.wire import RetinueError

ORIGIN = "learning"

_SINCE = "AND folder IS NULL AND julianday(settled) > julianday(?) ORDER BY settled DESC LIMIT 50"
_DECIDED = f"""
    SELECT id, status FROM changes WHERE (
        status = 'undone' OR status = 'rejected' AND settled != at
        OR status = 'applied' AND origin IN ('owner', 'hand edit')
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
        """Whether the owner has rejected, undone or removed a fact."""
        return key_of(fact) in self._taken_out

    def outdates(self, line: str, correction: str) -> bool:
        """Whether a line was first said only after the last mention of what would correct it."""
        old, new = words.vocabulary(bare(line)), words.vocabulary(correction)
        last = _mentions(self.said, new - old or new)[-1]
        written = self.db.execute(_WRITTEN, (self.session, self.said[0].at)).fetchall()
        for id, origin, session, at in written:
            if key_of(line) in self._keys(id, added=True):
                if origin == ORIGIN and (source := safety.own_words(self.db, session)):
                    return _mentions(source, old - new or old)[0] > last
                return datetime.fromisoformat(at) > last
        return False

    @cached_property
    def _taken_out(self) -> set[str]:
        decided = self.db.execute(_DECIDED, (self.said[0].at,)).fetchall()
        return {key for id, status in decided for key in self._keys(id, status != "applied")}

    def _keys(self, change: int, added: bool) -> set[str]:
        """Of the lines that a change adds or removes, whichever way a last date is read."""
        with contextlib.suppress(RetinueError):  # not text
            lines = changes.lines(self.db, change)[added]
            return {key_of(form) for line in lines for form in (line, with_own_date(line))}
        return set()


def _mentions(said: Sequence[OwnWords], wanted: set[str]) -> list[datetime]:
    """The times of the messages that hold most of these words: of all, if none holds any."""
    shared = [len(wanted & words.vocabulary(each.text)) for each in said]
    most = max(shared)
    best = (each for each, count in zip(said, shared, strict=True) if count == most)
    return [datetime.fromisoformat(each.at) for each in best]
