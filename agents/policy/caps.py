"""Keeping each agent, and all together, within their caps, however many calls run at once."""

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from retinue.agents.base.clock import Clock
from retinue.agents.core.compaction import CHARS_PER_TOKEN, estimate_tokens
from retinue.agents.core.messages import Notice, Progress
from retinue.agents.core.models import Listener, ModelInfo, Request, Usage
from retinue.agents.history import usage
from retinue.agents.history.database import DATABASE
from retinue.agents.history.ledger import Ledger
from retinue.agents.policy import spending
from retinue.agents.policy.prices.price_list import PriceList
from retinue.agents.policy.spending import Pricing, source_of
from retinue.agents.profile.home import Home
from retinue.agents.profile.profile import Profile
from retinue.agents.settings.money import Caps
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError

_CHANCES = 3  # for a provider that should give its own figure to give one


class Owed(NamedTuple):
    """A call that has ended, but that its backend will only charge when its run ends."""

    agents: Collection[str]
    model: ModelInfo
    usage: Usage


class _UnderWay(NamedTuple):
    agents: Collection[str]
    model: ModelInfo
    request: Request
    max_tokens: int

    def at_most(self) -> Usage:
        """What it is taken to cost until it ends: all its input, and the longest reply."""
        request = self.request
        fixed = len(json.dumps(request.system)) + sum(len(tool.as_json) for tool in request.tools)
        read = fixed // CHARS_PER_TOKEN + sum(map(estimate_tokens, request.messages))
        return Usage(cache_write_tokens=read, output_tokens=self.max_tokens)


class Budget:
    """A home's caps, and the calls that its records of usage do not yet hold."""

    def __init__(self, home: Home, clock: Clock, price_list: PriceList) -> None:
        self.owed: WeakKeyDictionary[object, list[Owed]] = WeakKeyDictionary()
        self.ledger = Ledger(
            home.path / "spending.db",
            lambda: (home.agents / name / DATABASE for name in home.names()),
        )
        self._home = home
        self._clock = clock
        self._price_list = price_list
        self._under_way: dict[asyncio.Future[None], _UnderWay] = {}
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._queue_of_all = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def admit(
        self, payers: Sequence[Profile], model: ModelInfo, request: Request, listener: Listener
    ) -> AsyncIterator[None]:
        """Let a call start. If there may be room, it waits to see what those under way cost.

        It must fit the caps of all `payers`: the agent that makes it, then any that it answers.
        """
        settings, *others = (payer.settings.load() for payer in payers)
        if any(each.caps.any or each.caps.all_agents.any for each in (settings, *others)):
            settings = await self._wait_in_line(payers, model, listener)
        if not settings.caps.all_agents.any:
            self.ledger.lapse()
        # Nothing is awaited from the last check to here, so the next in line sees it.
        agents = [payer.name for payer in payers]
        call = _UnderWay(agents, model, request, settings.model.max_tokens)
        self._under_way[ended := asyncio.Future[None]()] = call
        try:
            yield
        finally:
            del self._under_way[ended]
            ended.set_result(None)

    async def gather(self) -> list[str]:
        """Bring the ledger up to date, if a cap needs it. Returns warnings."""
        if not (settings := self._home.settings.load()).caps.all_agents.any:
            return []
        return await self.ledger.gather(spending.month(self._clock.now(), settings)[0])

    async def _wait_in_line(
        self, payers: Sequence[Profile], model: ModelInfo, listener: Listener
    ) -> Settings:
        """Until every cap has room. Returns the first payer's settings, as they then are."""
        notice = Progress("Waiting to see whether the caps have room for this call")
        slow = asyncio.get_running_loop().call_later(1, listener, notice)
        async with contextlib.AsyncExitStack() as queues:
            queues.callback(slow.cancel)
            # In one order, or two agents that ask each other could each hold the other's.
            for name in sorted(payer.name for payer in payers):
                await queues.enter_async_context(self._queues.setdefault(name, asyncio.Lock()))
            settings, *_ = [await self._wait_for_room(p, model, listener) for p in payers]
            if settings.caps.all_agents.any:
                async with self._queue_of_all:
                    await self._wait_for_room(None, model, listener)
            return settings

    async def _wait_for_room(
        self, profile: Profile | None, model: ModelInfo, listener: Listener
    ) -> Settings:
        """Under one agent's caps, or those over all. Returns the settings that it went by."""

        def counts(call: _UnderWay | Owed) -> bool:
            return profile is None or profile.name in call.agents

        while True:
            # Loaded afresh, so that a new cap also stops what is running.
            settings = (profile or self._home).settings.load()
            if not (caps := settings.caps if profile else settings.caps.all_agents).any:
                return settings
            for warning in () if profile else await self.gather():
                listener(Notice(warning))
            # These first, so that a call which ends now is not missed.
            others = {end: call for end, call in self._under_way.items() if counts(call)}
            owed = [call for calls in self.owed.values() for call in calls if counts(call)]
            check = _Check(
                Pricing(settings, self._price_list),
                self._clock.now(),
                model,
                owed=[(call.model, call.usage) for call in owed],
                ahead=[(call.model, call.at_most()) for call in others.values()],
                over_all=profile is None,
            )
            has_room = True
            for span in spans(caps, settings, check.now):
                if profile:
                    rows = await profile.db.run(usage.between, span.start, span.end)
                else:
                    rows = await self.ledger.between(span.start, span.end)
                has_room &= check.tokens(span, rows) & await check.cost(span, rows)
            if has_room:
                return settings
            await asyncio.wait(others, return_when=asyncio.FIRST_COMPLETED)


@dataclass(frozen=True)
class Span:
    """A day or a month, and its caps."""

    name: str
    so_far: str
    until: str
    start: datetime
    end: datetime
    tokens: int | None
    cost: float | None


def spans(caps: Caps, settings: Settings, now: datetime) -> Iterator[Span]:
    """The month first: if both are used up, that is the one to wait for."""
    if (limits := (caps.monthly_tokens, caps.monthly_cost)) != (None, None):
        yield Span("monthly", "this month", "the 1st", *spending.month(now, settings), *limits)
    if (limits := (caps.daily_tokens, caps.daily_cost)) != (None, None):
        day = spending.midnight(now, settings), spending.midnight(now, settings, days_ago=-1)
        yield Span("daily", "today", "midnight", *day, *limits)


@dataclass(frozen=True)
class _Check:
    """Whether a cap has room for one more call. It raises if no waiting could make any."""

    pricing: Pricing
    now: datetime
    model: ModelInfo
    owed: Sequence[tuple[ModelInfo, Usage]]
    ahead: Sequence[tuple[ModelInfo, Usage]]
    over_all: bool

    def tokens(self, span: Span, rows: list[usage.Row]) -> bool:
        if span.tokens is None:
            return True
        spent = sum(row.usage.total for row in rows) + sum(used.total for _, used in self.owed)
        if spent >= span.tokens:
            raise self._reached(f"{spent:,} tokens", span, "tokens")
        return spent + sum(used.total for _, used in self.ahead) < span.tokens

    async def cost(self, span: Span, rows: list[usage.Row]) -> bool:
        pricing, source = self.pricing, source_of(self.model)
        if span.cost is None or (self.model.free and not pricing.own_rates(source)):
            return True
        await pricing.learn_rows(rows)
        await self._require_price(span, rows)
        # A provider's own dollars count one for one while the currency is unnamed.
        spent = sum(pricing.of_rows(rows).amounts.values()) + self._sum(self.owed, unknown=0)
        if spent >= span.cost:
            amount = f"{spent:,.{2 if spent >= 1 else 4}f} {pricing.currency}"
            raise self._reached(amount.strip(), span, "cost")
        return spent + self._sum(self.ahead, unknown=math.inf) < span.cost

    async def _require_price(self, span: Span, rows: list[usage.Row]) -> None:
        pricing, source = self.pricing, source_of(self.model)
        if self.model.priced and (pricing.dollar or pricing.currency == spending.UNNAMED):
            own = [row for row in rows if row.source == source]
            if any(row.reported is not None for row in own) or sum(r.calls for r in own) < _CHANCES:
                return
        await pricing.learn([source])
        if pricing.of_call(source, Usage(), self.now, None).is_whole:
            return
        advice = f"Set it under [prices.{json.dumps(source.model)}] in config.toml."
        if not pricing.dollar:
            advice += (
                " Prices in dollars count only once you set money.currency there: "
                'to "USD", or to your own together with money.per_dollar.'
            )
        raise RetinueError(
            "budget",
            f"{self._setting(span, 'cost')} cannot be kept, "
            f"because the price of {source.model} is unknown. {advice}",
        )

    def _sum(self, calls: Sequence[tuple[ModelInfo, Usage]], unknown: float) -> float:
        costs = (
            self.pricing.of_call(source_of(model), used, self.now, 0 if model.free else None)
            for model, used in calls
        )
        amounts = (cost.only_in(self.pricing.currency) for cost in costs)
        return sum(unknown if amount is None else amount for amount in amounts)

    def _setting(self, span: Span, unit: str) -> str:
        return f"caps.{'all_agents.' if self.over_all else ''}{span.name}_{unit}"

    def _reached(self, spent: str, span: Span, unit: str) -> RetinueError:
        who = "All agents together have" if self.over_all else "This agent has"
        return RetinueError(
            "budget",
            f"{who} spent {spent} {span.so_far}, which reaches {self._setting(span, unit)}. "
            f"Wait until {span.until}, or raise that setting.",
        )
