"""What model calls cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from retinue.agents.core.models import Usage
from retinue.agents.history import usage
from retinue.agents.settings.schema import Settings


@dataclass(frozen=True)
class Spent:
    usage: Usage
    cost: float | None  # None if any price is unknown


def price(row: usage.Row, settings: Settings) -> float | None:
    """A row's cost, worked out when asked, so that a price set later covers earlier calls too."""
    return price_of(row.model, row.usage, settings) if row.cost is None else row.cost


def price_of(model: str, tokens: Usage, settings: Settings) -> float | None:
    if (rates := settings.prices.get(model)) is None:
        return None
    cache_read = rates.input / 10 if rates.cache_read is None else rates.cache_read
    cache_write = rates.input * 1.25 if rates.cache_write is None else rates.cache_write
    return (
        tokens.input_tokens * rates.input
        + tokens.output_tokens * rates.output
        + tokens.cache_read_tokens * cache_read
        + tokens.cache_write_tokens * cache_write
    ) / 1e6


def total(parts: Iterable[Spent]) -> Spent:
    tokens, costs = Usage(), []
    for part in parts:
        tokens += part.usage
        costs.append(part.cost)
    return Spent(tokens, None if None in costs else sum(cost or 0 for cost in costs))


def of_rows(rows: Iterable[usage.Row], settings: Settings) -> Spent:
    return total(Spent(row.usage, price(row, settings)) for row in rows)


def midnight(now: datetime, settings: Settings, days_ago: int = 0) -> datetime:
    day = now.astimezone(settings.zone).date() - timedelta(days_ago)
    return datetime.combine(day, time.min, settings.zone)
