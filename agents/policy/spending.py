"""What model calls cost, and the daily caps that are checked before each one."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from retinue.agents.core.models import ModelInfo, Usage
from retinue.agents.history import usage
from retinue.agents.history.database import Db
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError


@dataclass(frozen=True)
class Spent:
    usage: Usage
    cost: float | None  # None if any price is unknown


def price(row: usage.Row, settings: Settings) -> float | None:
    """Worked out when asked, so that a price which is set later covers earlier calls too."""
    if row.cost is not None or (rates := settings.prices.get(row.model)) is None:
        return row.cost
    tokens = row.usage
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


def check_caps(db: Db, settings: Settings, model: ModelInfo, now: datetime) -> None:
    caps, today = settings.caps, usage.since(db, midnight(now, settings), settings.zone)
    tokens = sum(row.usage.total for row in today)
    if caps.daily_tokens is not None and tokens >= caps.daily_tokens:
        raise _reached(f"{tokens:,} tokens", "daily_tokens")
    if caps.daily_cost is None or model.free:
        return
    if not model.priced and model.name not in settings.prices:
        raise RetinueError(
            "budget",
            f"caps.daily_cost cannot be kept, because the price of {model.name} is unknown. "
            f'Set it under [prices."{model.name}"] in config.toml.',
        )
    if (cost := sum(price(row, settings) or 0 for row in today)) >= caps.daily_cost:
        raise _reached(f"{cost:.2f}", "daily_cost")


def _reached(spent: str, cap: str) -> RetinueError:
    return RetinueError(
        "budget",
        f"This agent has spent {spent} today, which reaches caps.{cap}. "
        "Wait until midnight, or raise that setting.",
    )
