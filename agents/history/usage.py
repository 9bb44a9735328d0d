"""Tokens spent, one row for each model call."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from retinue.agents.core.models import Tier, Usage
from retinue.agents.history.database import Db


@dataclass(frozen=True)
class Row:
    """Calls that are alike, added up."""

    day: str
    origin: str
    tier: Tier
    model: str
    calls: int
    cost: float | None  # as the backend itself gave it
    usage: Usage


def record(
    db: Db,
    at: datetime,
    session: str | None,
    origin: str,
    tier: Tier,
    model: str,
    cost: float | None,
    usage: Usage,
) -> None:
    row = (_stamp(at), session, origin, tier, model, cost, *vars(usage).values())
    db.execute("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def since(db: Db, start: datetime, zone: ZoneInfo) -> list[Row]:
    return _sum(db, zone, "at >= ?", _stamp(start))


def between(db: Db, start: datetime, end: datetime, zone: ZoneInfo) -> list[Row]:
    """With an end, so that what was spent while the clock ran ahead does not count for ever."""
    return _sum(db, zone, "at >= ? AND at < ?", _stamp(start), _stamp(end))


def of_run(db: Db, session: str | None, zone: ZoneInfo) -> list[Row]:
    """What a run cost, which leaves out what the owner says later in its session."""
    return _sum(db, zone, "session = ? AND origin != 'chat'", session)


def _sum(db: Db, zone: ZoneInfo, condition: str, *values: str | None) -> list[Row]:
    db.create_function(
        "day_of", 1, lambda at: datetime.fromisoformat(at).astimezone(zone).date().isoformat()
    )
    rows = db.execute(
        f"""
        SELECT day_of(at) AS day, origin, tier, model, count(*), sum(cost), sum(input_tokens),
            sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)
        FROM usage WHERE {condition} GROUP BY day, origin, tier, model, cost IS NULL ORDER BY day
        """,
        values,
    )
    return [
        Row(day, origin, tier, model, calls, cost, Usage(*tokens))
        for day, origin, tier, model, calls, cost, *tokens in rows
    ]


def _stamp(when: datetime) -> str:
    return when.astimezone(UTC).isoformat(timespec="microseconds")
