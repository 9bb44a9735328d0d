"""Counting one piece of work's model calls: against the caps before each, and in usage after."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from functools import partial

from retinue.agents.backends.base import Charge
from retinue.agents.core.models import Listener, ModelInfo, Request, Tier, Usage
from retinue.agents.history import usage
from retinue.agents.history.database import Posted
from retinue.agents.history.ledger import Ledger
from retinue.agents.history.usage import Call
from retinue.agents.policy.caps import Owed
from retinue.agents.policy.runtime import Runtime
from retinue.agents.policy.spending import Cost, Pricing, source_of
from retinue.agents.profile.profile import Profile


@dataclass
class Tally:
    """What a piece of work has taken so far, on whichever models."""

    usage: Usage = field(default_factory=Usage)
    cost: Cost = field(default_factory=Cost)
    posted: list[tuple[Posted, Call]] = field(default_factory=list)  # until `settle`

    def check(self) -> None:
        """Raise, once, if a posted call could not be stored."""
        if failures := [row.failure for row, _ in self.posted if row.failure]:
            self.posted = [(row, call) for row, call in self.posted if not row.failure]
            raise failures[0]

    async def settle(self, ledger: Ledger) -> None:
        """Finish with the posted calls. A ledger that was begun meanwhile may have missed them."""
        self.check()
        while self.posted and self.posted[0][0].is_done:
            await ledger.add(self.posted.pop(0)[1])


@dataclass(eq=False)
class Meter:
    profile: Profile
    runtime: Runtime
    pricing: Pricing
    tally: Tally
    session: str | None
    origin: str
    tier: Tier
    askers: Sequence["Meter"] = ()  # of the agents that this work answers, who are charged too
    posts: bool = False  # the work does not wait for a call to be stored, and settles its tally

    def admit(
        self, model: ModelInfo, request: Request, listener: Listener
    ) -> AbstractAsyncContextManager[None]:
        if not model.free and (model.url or not model.priced):  # a program needs none of this
            self.runtime.price_list.start([source_of(model)])  # while the model answers
        return self.runtime.budget.admit(self._payers(), model, request, listener)

    def owe(self, model: ModelInfo, used: Usage) -> None:
        agents = {payer.name for payer in self._payers()}
        self.runtime.budget.owed.setdefault(self, []).append(Owed(agents, model, used))

    async def record(self, model: ModelInfo, charge: Charge) -> None:
        runtime, source, used = self.runtime, source_of(model), charge.usage
        now, reported = runtime.clock.now(), _reported(model, charge)
        tariff = runtime.price_list.get(source) if reported is None else None
        listed = tariff.cost(used, now) if tariff else None
        call = Call(now, self.session, self.origin, self.tier, source, used, reported, listed)
        meters = self, *self.askers
        for meter in meters:
            meter.tally.usage += used
        try:
            await self._store(call)
            runtime.budget.owed.pop(self, None)
            if reported is None and not tariff and not _is_cancelled():
                for meter in meters:
                    await meter.pricing.learn([source])
        finally:
            for meter in meters:
                meter.tally.cost += meter.pricing.of_call(source, used, now, reported)

    async def _store(self, call: Call) -> None:
        ledger = self.runtime.budget.ledger
        if self.posts and not (self.askers or ledger.is_kept):  # those are other databases
            self.tally.posted.append((self.profile.db.post(partial(usage.record, call=call)), call))
            return
        for meter in (self, *self.askers):
            own = replace(call, session=meter.session, origin=meter.origin)
            await meter.profile.db.run_unsynced(usage.record, own)
        await ledger.add(call)

    def _payers(self) -> list[Profile]:
        return [meter.profile for meter in (self, *self.askers)]


def _reported(model: ModelInfo, charge: Charge) -> float | None:
    """The provider's figure, unless it is one that would undo a cap."""
    if charge.cost is not None and 0 <= charge.cost < math.inf:
        return charge.cost
    return 0.0 if model.free else None


def _is_cancelled() -> bool:
    return bool((task := asyncio.current_task()) and task.cancelling())
