"""What one piece of work for one agent knows: a turn, a query, a pulse or a summary."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from retinue.agents.backends import resume
from retinue.agents.backends.base import Backend, Charge
from retinue.agents.backends.pool import DIALECTS
from retinue.agents.backends.wrappers import DistinctCalls, Metered, Retrying
from retinue.agents.core.messages import Emit
from retinue.agents.core.models import Model, ModelInfo, Tier, Usage
from retinue.agents.history import usage
from retinue.agents.history.changes import Change
from retinue.agents.policy import spending
from retinue.agents.policy.runtime import Runtime
from retinue.agents.profile.profile import Profile
from retinue.agents.settings.schema import CapSettings, Settings
from retinue.ipc.wire import RetinueError

_NO_CAPS = CapSettings()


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
    seen: dict[str, str] = field(default_factory=dict)  # files that the model has seen whole
    changes: list[Change] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)

    @property
    def now(self) -> datetime:
        """The time, in the owner's zone."""
        return self.runtime.clock.now().astimezone(self.settings.zone)

    @property
    def background(self) -> bool:
        return self.origin in ("task", "pulse", "reflect")

    @cached_property
    def backend(self) -> Backend:
        return self.runtime.backend(self.settings, self.emit)

    @contextlib.asynccontextmanager
    async def model(self, tier: Tier, resumable: bool = False) -> AsyncIterator[Model]:
        """A metered model. `resumable` is for a session's turns, of which a CLI keeps a copy."""
        tier = "medium" if self.background and tier == "expensive" else tier
        state, folder = None, self.profile.folder
        if resumable and self.settings.model.backend in DIALECTS:
            state = resume.folder_of(folder, self.session)
        elif resumable:
            resume.discard(folder, self.session)  # it is about to be out of date
        metered = Metered(await self.backend.model(tier, self.emit, state), _Meter(self, tier))
        try:
            yield DistinctCalls(Retrying(metered, self.settings.model.retry_seconds))
        finally:
            await metered.close()


@dataclass(frozen=True)
class _Meter:
    scope: Scope
    tier: Tier

    async def check(self, model: ModelInfo) -> None:
        profile, clock = self.scope.profile, self.scope.runtime.clock
        settings = profile.settings.load()  # a new cap also stops what is running
        if settings.caps != _NO_CAPS:
            await profile.db.run(spending.check_caps, settings, model, clock.now())

    async def record(self, model: ModelInfo, charge: Charge) -> None:
        scope, now = self.scope, self.scope.runtime.clock.now()
        scope.usage += charge.usage
        await scope.profile.db.run_unsynced(
            usage.record,
            now,
            scope.session,
            scope.origin,
            self.tier,
            model.name,
            charge.cost,
            charge.usage,
        )
