"""Caps hold, however many calls run at once."""

import sqlite3
from contextlib import closing

import pytest

from retinue.ipc.wire import RetinueError
from tests.support.home import wait_until
from tests.support.standin import Gate, reply, tool

USAGE = {"input_tokens": 3000, "output_tokens": 1000}
PRICES = '[prices."claude-haiku-5-5"]\ninput = 1000\noutput = 1000\n'


def outcomes(agent, calls):
    for call in calls:
        try:
            yield agent.result(call)["status"]
        except RetinueError as error:
            yield error.kind


@pytest.mark.parametrize("cap", ["caps.daily_tokens = 10_000", f"caps.daily_cost = 10\n{PRICES}"])
def test_thirty_turns_at_once_pass_a_cap_by_one_call_at_most(agent, api, cap):
    agent.put("agent.toml", cap)
    api.responder = lambda _: reply("ok", usage=USAGE)
    calls = [agent.send("chat/send", text="Go") for _ in range(30)]
    assert sorted(outcomes(agent, calls)) == ["budget"] * 27 + ["completed"] * 3


def test_sub_agents_side_by_side_count_too(agent, api):
    agent.call("kb/create", name="kb")
    agent.put("agent.toml", f"caps.daily_tokens = 10_000\n{agent.text('agent.toml')}")
    api.script(reply(*(tool("kb_query", kb="kb", question=str(n)) for n in range(4)), usage=USAGE))
    api.responder = lambda _: reply("ok", usage=USAGE)
    assert agent.fails("chat/send", text="Go").kind == "budget"
    assert len(api.requests) == 3


def test_calls_run_side_by_side_while_the_cap_has_room_for_all(agent, api):
    agent.put("agent.toml", "caps.daily_tokens = 1_000_000")
    api.script(*[reply(gate := Gate(), "ok")] * 5)
    calls = [agent.send("chat/send", text="Go") for _ in range(5)]
    wait_until(lambda: len(api.requests) == 5)
    gate.open()
    assert set(outcomes(agent, calls)) == {"completed"}


def test_a_cancelled_call_is_counted_and_frees_its_place(agent, api):
    agent.put("agent.toml", "caps.daily_tokens = 10_000")
    api.script(reply("Half", Gate(), usage=USAGE))
    first = agent.send("chat/send", text="Go")
    turn = agent.event("text")["turn"]
    waiting = agent.send("chat/send", text="Go")
    agent.call("chat/cancel", turn=turn)
    assert agent.result(first)["usage"]["input_tokens"] == 3000
    assert agent.result(waiting)["text"] == "ok"


def test_what_was_spent_while_the_clock_ran_ahead_does_not_use_up_today(agent, api):
    agent.put("agent.toml", "caps.daily_tokens = 1000")
    agent.chat()
    assert agent.fails("chat/send", text="Go").kind == "budget"
    with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db, db:
        db.execute("UPDATE usage SET at = '2999-01-01T00:00:00+00:00'")
    assert agent.chat()["text"] == "ok"


def test_a_call_that_waits_for_room_says_so(agent, api):
    agent.put("agent.toml", "caps.daily_tokens = 5_000")
    api.script(reply(gate := Gate(), "ok"))
    calls = [agent.send("chat/send", text="Go") for _ in range(2)]
    wait_until(lambda: agent.call("initialize") and "daily cap" in str(agent.events))
    gate.open()
    assert list(outcomes(agent, calls)) == ["completed"] * 2
