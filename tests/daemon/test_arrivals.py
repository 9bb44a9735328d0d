import asyncio

import pytest

from retinue.daemon.turns.arrivals import Arrivals


@pytest.mark.parametrize("steps", range(6))
async def test_a_message_that_comes_as_a_turn_ends_overtakes_none_that_waited(steps):
    arrivals, order, ending = Arrivals(), [], asyncio.Event()
    turn = asyncio.create_task(ending.wait())

    async def send(text):
        with arrivals.ticket("main", "session") as ticket:
            await ticket.come_up()
            if not turn.done():
                await ticket.stand_aside(turn)
            order.append(text)

    waiting = [asyncio.create_task(send(text)) for text in "ab"]
    await asyncio.sleep(0)
    ending.set()
    for _ in range(steps):
        await asyncio.sleep(0)
    await asyncio.gather(send("c"), *waiting)
    assert order == ["a", "b", "c"]
