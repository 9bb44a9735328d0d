"""The tool that searches an agent's notes and past sessions."""

from dataclasses import dataclass
from datetime import date, datetime, time

from pydantic import Field

from retinue.agents.base import words
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.arguments import Arguments
from retinue.agents.history import search, sessions
from retinue.agents.history.database import Db
from retinue.agents.history.search import Period
from retinue.agents.memory import lookup, meaning
from retinue.agents.policy.scope import Scope
from retinue.agents.tasks import files
from retinue.agents.tools.elsewhere import elsewhere
from retinue.agents.tools.tool import OutsideText
from retinue.ipc.wire import RetinueError

MAX_HITS = 30
HIT_CHARS = 1200


class Search(Arguments):
    """Search your notes and past conversations for facts about your owner, with plain words."""

    tool = "memory_search"
    query: str = Field(description="Empty for all between the dates")
    limit: int = 10
    since: date | None = Field(None, description="YYYY-MM-DD")
    until: date | None = None


@dataclass(frozen=True)
class Searcher:
    scope: Scope

    async def search(self, given: Search) -> str | OutsideText:
        scope, limit = self.scope, min(max(given.limit, 1), MAX_HITS)
        period, near = self._period(given), None
        if given.query.strip() or not period:
            near = await meaning.of_query(scope.profile, scope.runtime.embedders, given.query)

        def find(db: Db) -> list[search.Hit]:
            session = sessions.get(db, scope.session or "")
            in_view = (session.id, session.summary_until)
            return lookup.find(db, scope.profile.targets, given.query, limit, in_view, near, period)

        hits = await scope.profile.db.run(find)
        text = "\n\n".join(_cite(hit, given.query) for hit in hits) or self._nothing(period)
        if len(hits) == limit and not given.query.strip():
            text += f"\n\n[The first {limit}. For more, narrow the dates or give a query.]"
        for hit in hits:
            if isinstance(hit, search.MessageHit) and hit.marked:
                return OutsideText(text, f"a search hit from session {hit.session}")
        return text

    def _period(self, given: Search) -> Period | None:
        if not (given.since or given.until):
            return None
        since, until, zone = (
            given.since or date.min,
            given.until or date.max,
            self.scope.settings.zone,
        )
        if since > until:
            raise RetinueError("invalid", "Nothing was searched: `since` is after `until`.")
        return Period(
            datetime.combine(since, time.min, zone), datetime.combine(until, time.max, zone)
        )

    def _nothing(self, period: Period | None) -> str:
        dates = " between those dates" * bool(period)
        has_tasks = bool(files.present(self.scope.profile.folder))
        tasks = " Reminders were not searched: use task, with the action list." * has_tasks
        return (
            f"Nothing found in your notes and past conversations{dates}. General knowledge is not "
            "kept there: answer a general question yourself, but guess nothing about your owner."
            f"{tasks}{elsewhere(self.scope)}"
        )


def _cite(hit: search.Hit, query: str) -> str:
    if isinstance(hit, search.NoteHit):
        source = hit.path
    else:
        source = f"{hit.author}, session {hit.session}" + f" #{hit.seq}" * bool(hit.seq)
    return f"[{source}, {hit.at[:10]}]\n{without_hidden(words.excerpt(hit.text, query, HIT_CHARS))}"
