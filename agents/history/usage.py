"""Tokens spent, one row for each model call."""

from retinue.agents.history.database import Db, now
from retinue.agents.messages import Tier, Usage


def record(db: Db, session: str | None, origin: str, tier: Tier, model: str, usage: Usage) -> None:
    row = (now(), session, origin, tier, model, *vars(usage).values())
    db.execute("INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
