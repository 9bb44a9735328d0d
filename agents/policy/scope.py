"""What one piece of work for one agent knows: a turn, a query, a pulse or a summary."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from retinue.agents.backends import cli_state
from retinue.agents.backends.base import Backend
from retinue.agents.backends.fallback import Candidate, Fallback
from retinue.agents.backends.pool import DIALECTS
from retinue.agents.backends.wrappers import DistinctCalls, Metered, Retrying, Telling
from retinue.agents.core.messages import Emit, Notice, Steered
from retinue.agents.core.models import Model, Tier
from retinue.agents.history import usage
from retinue.agents.history.acts import Act
from retinue.agents.history.changes import Change
from retinue.agents.policy.meter import Meter, Tally
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.spending import Pricing
from retinue.agents.profile.profile import Profile
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError

AskPeer = Callable[["Scope", str, str], Awaitable[str]]  # from asker, agent and question to answer


def require_confirmation(tier: Tier | None, confirmed: bool) -> None:
    if tier == "expensive" and not confirmed:
        raise RetinueError(
            "confirm", "The expensive tier costs several times more, so it needs confirming."
        )


@dataclass
class Scope:
    profile: Profile
    runtime: Runtime
    settings: Settings
    emit: Emit
    origin: str
    session: str | None = None
    turn: str | None = None
    private: bool = False  # whether its session is
    seen: dict[str, str] = field(default_factory=dict)  # files that the model has seen whole
    changes: list[Change] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    queued: list[Steered] = field(default_factory=list)  # they wait for the turn's next step
    tally: Tally = field(default_factory=Tally)
    ask_peer: AskPeer | None = None  # only the daemon has a way to other agents
    askers: tuple["Scope", ...] = ()  # other agents' turns that wait for this one, earliest first
    questions: int = 0  # to other agents, that this turn has led to

    @property
    def first(self) -> "Scope":
        """The work that began it all: this, unless another agent asked for it."""
        return self.askers[0] if self.askers else self

    @property
    def now(self) -> datetime:
        """The time, in the owner's zone."""
        return self.runtime.clock.now().astimezone(self.settings.zone)

    @property
    def background(self) -> bool:
        return self.origin in ("task", "pulse", "reflect", "learn", "tidy", "peer")

    @property
    def pricing(self) -> Pricing:
        return self.runtime.pricing(self.settings)

    @contextlib.asynccontextmanager
    async def model(self, tier: Tier, for_turn: bool = False) -> AsyncIterator[Model]:
        """A metered model. A CLI keeps a copy of a session's turns, and they `settle` usage."""
        tier = "medium" if self.background and tier == "expensive" else tier
        runtime, settings = self.runtime, self.settings
        runtime.settle_backend(settings, tier, self.emit)
        choices = runtime.choices(settings, tier)
        state, folder = None, self.profile.folder
        if for_turn and choices[0].provider in DIALECTS:
            state = cli_state.folder_of(folder, self.session)
        elif for_turn:
            cli_state.discard(folder, self.session)  # it is about to be out of date

        async def open(backend: Backend, is_last: bool) -> Model:
            metered = Metered(await backend.model(self.emit, state), self.meter(tier, for_turn))
            closing.push_async_callback(metered.close)
            retrying = Retrying(metered, settings.model.retry_seconds, in_haste=not is_last)
            return Telling(retrying, self.emit)

        backends = {str(choice): runtime.backend(choice, settings) for choice in choices}
        async with contextlib.AsyncExitStack() as closing:
            if len(backends) == 1:
                yield DistinctCalls(await open(backends[str(choices[0])], is_last=True))
                return
            candidates = [
                Candidate(name, backend.describe().url, partial(open, backend))
                for name, backend in backends.items()
            ]
            fallback = Fallback(candidates, runtime.rests, self._tell_of_fallback)
            await fallback.open()
            yield DistinctCalls(fallback)

    def meter(self, tier: Tier, posts: bool = False) -> Meter:
        """What charges a model's calls to this work, and to each agent that waits for it."""

        def meter(of: Scope, origin: str) -> Meter:
            return Meter(of.profile, of.runtime, of.pricing, of.tally, of.session, origin, tier)

        own = meter(self, self.origin)
        own.posts = posts
        own.askers = [meter(asker, usage.ASKED_FOR) for asker in self.askers]
        return own

    async def settle(self) -> None:
        await self.tally.settle(self.runtime.budget.ledger)

    def _tell_of_fallback(self, news: str, is_new_outage: bool) -> None:
        self.emit(Notice(news))
        if is_new_outage and self.background:
            self.runtime.outages[self.profile.name] = news
