"""Caps hold, however many calls run at once."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from retinue.ipc.wire import RetinueError
from tests.support.home import AgentUnderTest, wait_until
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
    wait_until(lambda: agent.call("initialize") and "caps have room" in str(agent.events))
    gate.open()
    assert list(outcomes(agent, calls)) == ["completed"] * 2


def test_a_monthly_cap_counts_the_whole_month_and_no_other(agent, api):
    def move_calls_to(when):
        with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db, db:
            db.execute("UPDATE usage SET at = ?", (when.isoformat(timespec="microseconds"),))

    agent.put("agent.toml", 'timezone = "UTC"\ncaps.monthly_cost = 0.0005')
    api.responder = lambda _: reply("ok", usage=USAGE)
    agent.chat()
    move_calls_to(first := datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0))
    assert "0.0008 USD this month" in str(agent.fails("chat/send", text="Go"))
    move_calls_to(first - timedelta(seconds=1))
    assert agent.chat()["text"] == "ok"


def test_many_agents_at_once_pass_the_cap_over_all_by_one_call_at_most(home, api):
    (home.path / "config.toml").write_text("caps.all_agents.daily_cost = 0.002")
    api.responder = lambda _: reply("ok", usage=USAGE)
    client, names = home.connect(), [f"agent{n}" for n in range(8)]
    for name in names:
        client.call("agent/create", name=name)
        (home.path / "agents" / name / "agent.toml").write_text(PRICES.replace("1000", "0"))
    calls = [client.send("chat/send", agent=name, text="Go") for name in names * 3]
    assert sorted(outcomes(client, calls)) == ["budget"] * 21 + ["completed"] * 3


def test_the_cap_over_all_counts_each_call_once_whatever_becomes_of_its_agent(home, api):
    api.responder = lambda _: reply("ok", usage=USAGE)
    client = home.connect()
    for name in "gone", "moved":
        client.call("agent/create", name=name)
        client.chat(agent=name)
    (home.path / "config.toml").write_text("caps.all_agents.monthly_tokens = 10_000")
    client.call("agent/delete", name="gone")
    client.chat(agent="moved")
    client.call("agent/rename", name="moved", to="other")
    home.stop()
    shutil.copytree(home.path / "agents/other", home.path / "agents/copy")
    (home.path / "agents/broken/sessions").mkdir(parents=True)
    (home.path / "agents/broken/sessions/history.db").write_text("No database. " * 100)
    error = (client := home.connect()).fails("chat/send", text="Go")
    assert "All agents together have spent 12,000 tokens" in str(error)
    assert "may miss its calls" in str(client.texts("warning"))


def test_an_agent_cannot_set_the_cap_over_all(agent):
    agent.chat()
    agent.put("agent.toml", "caps.all_agents.daily_cost = 1000")
    agent.chat()
    assert "caps.all_agents belongs in config.toml" in str(agent.texts("warning"))


def test_a_warning_that_comes_up_in_a_sub_agents_call_reaches_the_owner(home, api):
    (home.path / "agents/broken/sessions").mkdir(parents=True)
    (home.path / "agents/broken/sessions/history.db").write_text("No database. " * 100)
    (home.path / "config.toml").write_text("caps.all_agents.monthly_tokens = 10_000")
    (vault := home.user / "vault").mkdir()
    (client := home.connect()).call("kb/add", name="vault", path=str(vault))
    client.call("kb/query", name="vault", question="Well?")
    assert "may miss its calls" in str(client.texts("warning"))


@pytest.mark.parametrize("then", [(), (tool("memory_write", content="Tea"),)])
def test_usage_that_cannot_be_stored_fails_that_turn_and_no_other(agent, api, then):
    session = agent.chat()["session"]
    api.script(reply("Paid for.", *then))
    with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.execute("CREATE TRIGGER x BEFORE INSERT ON usage BEGIN SELECT raise(FAIL, 'Bad'); END")
        assert agent.fails("chat/send", text="Go", session=session).kind == "storage"
        db.execute("DROP TRIGGER x")
    assert agent.call("session/show", session=session)["messages"][-1]["text"] == "Paid for."
    assert not agent.text() and agent.chat(session=session)["text"] == "ok"


def test_a_cap_over_all_counts_a_call_that_was_being_stored_as_it_was_set(home, api):
    busy, other = AgentUnderTest(home, "busy"), AgentUnderTest(home, "other")
    api.script(reply(gate := Gate(), "ok", usage={"input_tokens": 50_000}))
    call = busy.send("chat/send", text="Go")
    wait_until(gate.reached.is_set)
    with closing(sqlite3.connect(busy.path / "sessions/history.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        gate.open()
        busy.event("text")
        other.chat()
        (home.path / "config.toml").write_text("caps.all_agents.daily_tokens = 20_000")
        other.chat()
    busy.result(call)
    assert other.fails("chat/send", text="Go").kind == "budget"
