"""What the model is told of the date."""

from datetime import UTC, datetime

from retinue.agents.turn.message import NewMessage
from tests.support.home import sent


async def test_today_and_tomorrow_are_the_owners(world, api):
    world.clock.time = datetime(2027, 1, 1, 4, 30, tzinfo=UTC)
    async with world.running():
        await world.daemon.turns.start("main", NewMessage("Hello"), None).answer()
    assert "Thursday 2026-12-31 23:30 -0500; tomorrow is Friday 2027-01-01" in sent(api.requests[0])
