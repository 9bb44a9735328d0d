"""What a client can rely on when it loses a turn: keys, numbered events, approvals with ids."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import pytest

from retinue.agents import Agent, Started, open_profile
from retinue.agents.history import turns
from retinue.agents.turn.message import NewMessage
from retinue.ipc.wire import RetinueError
from tests.support.home import AgentUnderTest, sent, wait_until
from tests.support.standin import Gate, http_error, reply, tool


def numbers(events):
    return [event["number"] for event in events]


def test_a_repeated_key_runs_nothing_and_gets_the_same_answer_after_a_restart_too(home, api):
    agent = AgentUnderTest(home, "a")
    api.script(reply("Saving.", tool("memory_write", content="Tea")), "Saved.")
    first = agent.chat(key="k")
    agent.chat("Later", session=first["session"])
    assert agent.chat("Other words", key="k") == first
    agent.close()
    home.kill()
    assert home.connect("a").chat(key="k") == first
    assert (len(api.requests), agent.text(), len(first["changes"])) == (3, "Tea\n", 1)


def test_nothing_is_told_or_sent_of_a_message_whose_commit_fails(agent, api):
    session = agent.chat()["session"]
    agent.put("sessions/history.db-lost", "")
    with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.executescript(
            "CREATE TABLE trap (id REFERENCES sessions DEFERRABLE INITIALLY DEFERRED);"
            "CREATE TRIGGER spring AFTER INSERT ON turns BEGIN INSERT INTO trap VALUES (0); END"
        )
        agent.events.clear()
        assert agent.fails("chat/send", text="Lost?", session=session).kind == "storage"
        assert (agent.events, len(api.requests)) == ([], 1)
        db.executescript("DROP TRIGGER spring; DROP TABLE trap")
    agent.chat("Again", session=session)
    assert "Lost?" not in sent(api.requests[-1])
    assert "was missing or empty" in agent.texts("warning")[0]


def test_a_turn_whose_model_cannot_be_opened_has_started_before_it_fails(agent):
    agent.put("agent.toml", 'model.cheap = "openai:gpt-5-mini"')
    assert agent.fails("chat/send", text="Hello").kind == "auth"
    assert [(each["type"], each["number"]) for each in agent.events] == [
        ("started", 1),
        ("ended", 2),
    ]


@pytest.mark.parametrize("steps", range(8))
@pytest.mark.parametrize("model", ["claude-haiku-5-5", "openai:gpt-5-mini"], ids=["works", "fails"])
async def test_a_stored_turn_starts_and_ends_wherever_a_cancel_lands(agents, api, model, steps):
    events = []
    async with open_profile(agents / "a") as profile, Agent(profile) as agent:
        (profile.folder / "agent.toml").write_text(f'model.cheap = "{model}"')
        turn = agent.turn(NewMessage("Hello"), events.append)

        async def take():
            async with turn.accepted():
                await turn.run()

        taking = asyncio.create_task(take())
        for step in range(steps):  # of the event loop; now and then the database catches up
            await (profile.db.run(lambda _: None) if step % 3 == 2 else asyncio.sleep(0))
        taking.cancel()
        await asyncio.gather(taking, return_exceptions=True)
        stored = await profile.db.run(turns.get, turn.id)
    assert bool(stored) == (Started(turn.session) in events) == bool(turn.answer) == (steps > 0)
    assert not (stored and stored.is_open)


async def test_a_caller_is_cancelled_even_while_its_turn_is_failing(agents, api):
    async with open_profile(agents / "a") as profile, Agent(profile) as agent:
        (profile.folder / "agent.toml").write_text('model.cheap = "openai:gpt-5-mini"')
        turn = agent.turn(NewMessage("Hello"), lambda _: None)

        async def take():
            async with turn.accepted():
                try:
                    await turn.run()
                finally:
                    taking.cancel()

        await asyncio.wait([taking := asyncio.create_task(take())])
        stored = await profile.db.run(turns.get, turn.id)
    assert taking.cancelled() and stored.status == "failed"


def test_a_failing_turn_that_is_cancelled_too_ends_for_its_clients(agent):
    agent.put("agent.toml", 'model.cheap = "openai:gpt-5-mini"')
    call = agent.send("chat/send", text="Hello")
    agent.call("chat/cancel", turn=(started := agent.event("started"))["turn"])
    with pytest.raises(RetinueError, match="OPENAI_API_KEY"):
        agent.result(call)
    assert agent.event("ended")["status"] == "failed"
    assert agent.call("session/watch", session=started["session"])["turn"] is None


def test_a_key_belongs_to_one_agent(new_agent):
    assert new_agent().chat(key="k")["session"] != new_agent().chat(key="k")["session"]


def test_a_repeat_joins_the_running_turn_and_hears_all_of_it(agent, api):
    api.script(reply("One", gate := Gate(), " two"))
    calls = [agent.send("chat/send", text="Go", key="k") for _ in range(2)]
    agent.event("text")
    other = agent.home.connect(agent.name)
    repeat = other.send("chat/send", text="Go", key="k")
    other.event("text")
    gate.open()
    assert agent.result(calls[0]) == agent.result(calls[1]) == other.result(repeat)
    assert agent.events == other.events and len(api.requests) == 1


def test_a_repeat_is_answered_while_a_later_turn_runs(agent, api):
    first = agent.chat(key="k")
    api.script(reply(gate := Gate()))
    agent.send("chat/send", text="More", session=first["session"])
    assert gate.reached.wait(30)
    assert agent.call("chat/send", text="Hello", session=first["session"], key="k") == first


def test_a_repeat_of_a_failure_fails_alike_unless_nothing_was_stored(agent, api):
    assert agent.fails("chat/send", text="Go", role="nobody", key="k").kind == "not_found"
    api.script(http_error(401, "authentication_error"))
    first, second = (agent.fails("chat/send", text="Go", key="k") for _ in range(2))
    assert (second.kind, str(second), len(api.requests)) == ("auth", str(first), 1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_turn_that_a_restart_cut_off_says_so_and_numbers_go_on_rising(home, api, how):
    client = home.connect()
    api.script(reply("Saving.", tool("memory_write", content="Tea")), reply(gate := Gate()))
    client.send("chat/send", text="Go", key="k")
    seen = client.event("tool_result")
    assert gate.reached.wait(30)
    home.stop(how)
    (home.path / "config.toml").write_text("limits.resume_seconds = 0")

    client = home.connect()
    answer = client.chat(key="k")
    assert (answer["status"], answer["interrupted"], answer["text"]) == (
        "cancelled",
        True,
        "Saving.",
    )
    assert answer["usage"]["output_tokens"] and answer["changes"] and len(api.requests) == 2
    [ended] = client.call("session/watch", session=seen["session"], after=seen["number"])["events"]
    client.chat(session=seen["session"])
    assert seen["number"] < ended["number"] < client.event("started")["number"]


def test_events_are_numbered_without_a_gap_from_turn_to_turn(agent):
    session, first = agent.chat()["session"], numbers(agent.events)
    agent.chat(session=session)
    assert first + numbers(agent.events) == [1, 2, 3, 4, 5, 6]


def test_a_watcher_gets_just_what_it_missed(agent, api):
    api.script(reply("Ear", "lier"), reply("a", "b", "c", gate := Gate(), "d"))
    session, earlier = agent.chat()["session"], list(agent.events)
    agent.events.clear()
    call = agent.send("chat/send", text="Go", session=session)
    while len(agent.texts("text")) < 3:
        agent.call("initialize")
    watcher = agent.home.connect(agent.name)

    def missed(event):
        return watcher.call("session/watch", session=session, after=event["number"])["events"]

    assert [(e["text"], e["number"]) for e in missed(agent.event("text"))] == [("bc", 8)]
    assert missed(earlier[1])[0] == missed(earlier[1])[0] | earlier[-1]
    assert missed(agent.events[-1]) == []
    gate.open()
    agent.result(call)
    assert watcher.event("ended") == agent.event("ended") and numbers(watcher.events) == [9, 10]


@pytest.fixture
def asking(agent, api, tmp_path):
    """A sender whose turn is about to need approval, once the gate is opened."""
    api.script(reply(gate := Gate(), tool("file_write", path="made", content="x")))

    def send(approvals):
        sender = agent.home.connect(agent.name)
        sender.call("initialize", approvals=approvals)
        sender.send("chat/send", text="Go", dir=str(tmp_path), key="k")
        return sender, sender.event("started")["session"], gate

    return send


@pytest.mark.parametrize("leaves", ["before", "during"])
@pytest.mark.parametrize("joins", ["watch", "key"])
def test_an_approval_waits_for_a_client_that_joins_later(agent, asking, tmp_path, leaves, joins):
    sender, session, gate = asking(approvals=True)
    if leaves == "during":
        gate.open()
        sender.approval()
    sender.close()
    if joins == "watch":
        agent.call("session/watch", session=session)
    gate.open()
    wait_until(
        lambda: any(each["kind"] == "approval" for each in agent.call("audit/list")["entries"])
    )

    agent.decision = "once"
    agent.call("initialize", approvals=True)
    if joins == "key":
        agent.send("chat/send", text="Go", key="k")
    assert agent.event("ended")["status"] == "completed" and (tmp_path / "made").exists()
    [request], decided = agent.approvals, agent.event("decided")
    assert (decided["id"], decided["decision"]) == (request["id"], "once")
    assert request["call"] == agent.event("tool_result")["id"]


def test_a_sender_that_never_offered_to_answer_means_no_at_once(asking, tmp_path):
    sender, _, gate = asking(approvals=False)
    gate.open()
    assert sender.event("decided")["decision"] == "deny"
    assert sender.event("tool_result")["is_error"] and not (tmp_path / "made").exists()
