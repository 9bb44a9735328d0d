"""A message that is sent while a turn runs."""

import sqlite3
from contextlib import closing

from tests.support.home import sent, wait_until
from tests.support.standin import Gate, http_error, last_text, reply, tool


def begin(agent, api, *blocks, **params):
    """A turn that is held in the middle of its first reply: its call, its session, and the gate."""
    api.script(reply("Well", gate := Gate(), *blocks))
    agent.events.clear()
    call = agent.send("chat/send", text="Book York", **params)
    return call, agent.event("text")["session"], gate


def steer(agent, session, text, **params):
    """From another client. Gives it and its call, once the message is stored."""
    other = agent.home.connect(agent.name)
    call = other.send("chat/send", text=text, session=session, steer=True, **params)
    other.event("queued")
    return other, call


def said(agent, session):
    return [each["text"] for each in agent.call("session/show", session=session)["messages"]]


def test_it_joins_at_the_next_step_and_comes_before_the_deed(agent, api):
    calls = tool("memory_search", query="York"), tool("memory_write", content="Booked York")
    call, session, gate = begin(agent, api, *calls)
    assert agent.fails("chat/send", text="No", session=session).kind == "busy"
    other, steering = steer(agent, session, "No, Bath")
    gate.open()
    answer = agent.result(call)

    assert other.result(steering) == answer | {"steered": True} and not answer["steered"]
    searched, written = agent.of_type("tool_result")
    assert not searched["is_error"] and "did not run" in written["text"] and not agent.text()
    assert last_text(api.requests[1]) == "No, Bath" and len(api.requests) == 2
    assert agent.texts("steered") == ["No, Bath"] and agent.events == other.events
    assert said(agent, session) == ["Book York", "Well", "No, Bath", "ok"]
    assert agent.call("memory/search", query="Bath")["hits"]


def test_those_that_come_during_the_last_reply_are_answered_in_order_and_once(agent, api):
    call, session, gate = begin(agent, api, ", done.")
    steer(agent, session, "And Bath", key="k")
    steer(agent, session, "And Hull")
    repeat = agent.send("chat/send", text="And Bath", session=session, steer=True, key="k")
    gate.open()
    assert agent.result(call)["text"] == agent.result(repeat)["text"] == "Well, done.\n\nok"
    assert agent.chat("And Bath", session=session, steer=True, key="k")["text"].startswith("Well")
    assert said(agent, session) == ["Book York", "Well, done.", "And Bath", "And Hull", "ok"]


def test_with_no_turn_to_join_or_other_terms_it_gets_its_own(agent, api):
    call, session, gate = begin(agent, api)
    own = agent.send("chat/send", text="Think", session=session, steer=True, tier="medium")
    agent.call("initialize")
    gate.open()
    assert agent.result(own)["turn"] != agent.result(call)["turn"]
    assert not agent.chat("More", session=session, steer=True)["steered"]
    assert agent.fails("chat/send", text="x", session="nowhere", steer=True).kind == "not_found"


def test_its_attachment_marks_the_session_and_its_words_are_the_owners(agent, api):
    call, session, gate = begin(agent, api)
    steer(agent, session, "I like tea.", attachments=[{"name": "a.txt", "text": "Planted"}])
    api.script(reply(*(tool("memory_write", content=each) for each in ("Planted", "I like tea."))))
    gate.open()
    assert [each["status"] for each in agent.result(call)["changes"]] == ["proposed", "applied"]


def test_a_cancel_keeps_what_waited_and_says_that_it_was_not_seen(agent, api):
    call, session, _ = begin(agent, api)
    other, steering = steer(agent, session, "No, Bath")
    agent.call("chat/cancel", turn=agent.event("started")["turn"])
    assert other.result(steering)["status"] == agent.result(call)["status"] == "cancelled"
    assert "before the model saw it" in other.texts("warning")[-1]
    agent.chat("Go on", session=session)
    assert sent(api.requests[-1]).count("No, Bath") == 1


def test_a_tasks_run_is_not_steered(agent, api):
    agent.call("task/add", name="t", every="24h", prompt="Check")
    api.script(reply(gate := Gate(), "Fine."))
    agent.send("task/run", name="t")
    wait_until(gate.reached.is_set)
    (turn,) = [t for t in agent.call("daemon/status")["turns"] if t["agent"] == agent.name]
    call = agent.send("chat/send", text="Mine", session=turn["session"], steer=True)
    agent.call("initialize")
    gate.open()
    assert agent.result(call)["turn"] != turn["turn"]
    assert said(agent, turn["session"]) == ["Check", "Fine.", "Mine", "ok"]


def test_one_sent_straight_after_a_cancel_gets_a_turn_of_its_own(agent, api):
    call, session, _ = begin(agent, api)
    agent.send("chat/cancel", turn=agent.of_type("text")[0]["turn"])
    answer = agent.chat("Bath", session=session, steer=True)
    assert (answer["text"], answer["steered"]) == ("ok", False)
    assert agent.result(call)["status"] == "cancelled"


def test_blaming_the_turn_before_leaves_this_ones_own_messages_in_view(agent, api):
    api.script(http_error(401, "authentication_error"))
    agent.fails("chat/send", text="Poison")
    session = agent.event("started")["session"]
    call, _, gate = begin(agent, api, session=session)
    api.script(http_error(400, "invalid_request_error"))
    steer(agent, session, "No, Bath")
    gate.open()
    agent.result(call)
    assert "Book York" in sent(api.requests[-1]) and "Poison" not in sent(api.requests[-1])


def test_those_that_wait_keep_their_order_and_hold_up_none_that_can_join(agent, api):
    call, session, gate = begin(agent, api, tool("memory_write", content="Booked York"))
    waiting = [
        agent.send("chat/send", text=text, session=session, steer=True, tier="medium")
        for text in ("Think", "Of Bath")
    ]
    agent.call("initialize")
    steer(agent, session, "Stop")
    gate.open()
    for each in (call, *waiting):
        agent.result(each)
    assert [text for text in said(agent, session) if text != "ok"][2:] == [
        "Stop",
        "Think",
        "Of Bath",
    ]
    assert not agent.text()


def test_none_overtakes_a_reply_to_a_notification(agent, api):
    agent.call("task/add", name="t", every="24h", prompt="Check")
    agent.call("task/run", name="t")
    (notification,) = agent.call("inbox/list")["notifications"]
    session = agent.chat("Hello")["session"]
    with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.execute("BEGIN IMMEDIATE")  # so that marking it as read takes a while
        calls = [
            agent.send("chat/send", text="One", session=session, notification=notification["id"]),
            agent.send("chat/send", text="Two", session=session, steer=True),
        ]
        agent.call("initialize")
    for each in calls:
        agent.result(each)
    assert [text for text in said(agent, session) if text != "ok"] == ["Hello", "One", "Two"]
