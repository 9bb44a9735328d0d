"""Pruning that nobody asked for: only where it is turned on, and never on a wild clock's word."""

from datetime import UTC, datetime, timedelta

import pytest

from retinue.agents.base.clock import Clock
from retinue.agents.history import audit
from retinue.agents.profile.home import Home
from retinue.agents.turn.message import NewMessage
from retinue.daemon.app import Daemon


class Ahead(Clock):
    def now(self):
        return super().now() + timedelta(365)


@pytest.mark.parametrize(
    ("is_new_home", "clock", "left"),
    [(True, Clock(), 60), (True, Ahead(), 60), (False, Clock(), 70)],
)
async def test_a_new_home_prunes_after_use_and_an_older_one_does_not(
    agents, is_new_home, clock, left
):
    if not is_new_home:
        agents.mkdir()
    (home := Home(agents.parent)).prepare()
    daemon, now = Daemon(home, "", clock), datetime.now(UTC)
    daemon.housekeeping.delay_seconds = 0
    rows = [((now - timedelta(days)).isoformat(),) for days in [100] * 10 + [1] * 60]
    try:
        async with daemon.profiles.open("main") as profile:
            query = "INSERT INTO audit VALUES (NULL, ?, NULL, 'tool', '', '', 'done')"
            await profile.db.run(lambda db: db.executemany(query, rows).rowcount)
            await daemon.turns.start("main", NewMessage("Hello"), None).task
            await daemon.housekeeping.working
            assert len(await profile.db.run(audit.newest, None, 100)) == left
    finally:
        await daemon.stop_work()
        await daemon.runtime.close()
        await daemon.profiles.close()
