"""What a session keeps when its turn is cancelled, or its daemon stops or is killed."""

import sqlite3
from contextlib import closing

from tests.support.home import sent, wait_until
from tests.support.standin import Gate, drop, reply, tool

SAVE_THEN_HANG = reply(
    "On it.",
    tool("memory_write", content="Likes tea"),
    tool("shell", command="touch begun; sleep 60"),
)


def begin(connection, **params):
    """Start a turn: the id of the call, and the `started` event."""
    connection.events.clear()
    return connection.send("chat/send", text="Work", **params), connection.event("started")


def assert_told_of_the_interruption(request):
    *_, asked, answered = request["messages"]
    saved, interrupted = answered["content"][:2]
    assert asked["content"][0]["text"] == "On it."
    assert "Saved" in saved["content"]
    assert interrupted["is_error"] and "may have partly run" in interrupted["content"]


def stored_draft(folder):
    with closing(sqlite3.connect(folder / "sessions/history.db")) as db:
        return db.execute("SELECT max(draft) FROM sessions").fetchone()[0]


def test_cancel_during_a_tool_keeps_finished_steps_and_tells_the_model(agent, api):
    api.script(SAVE_THEN_HANG)
    call, started = begin(agent)
    wait_until((agent.path / "workspace/begun").exists)
    agent.call("chat/cancel", turn=started["turn"])
    answer = agent.result(call)

    assert (answer["status"], answer["text"]) == ("cancelled", "On it.")
    assert "Likes tea" in agent.text()
    assert agent.chat(session=answer["session"])["text"] == "ok"
    assert_told_of_the_interruption(api.requests[-1])


def test_cancel_in_mid_stream_keeps_the_text_once(agent, api):
    api.script(reply("Once upon", Gate(), " a time"))
    call, started = begin(agent)
    wait_until(lambda: stored_draft(agent.path))
    agent.call("chat/cancel", turn=started["turn"])

    assert agent.result(call)["text"] == "Once upon"
    assert agent.event("ended")["status"] == "cancelled"
    agent.chat(session=started["session"])
    assert sent(api.requests[-1]).count("Once upon") == 1


def test_a_message_sent_right_behind_a_cancel_runs(agent, api):
    api.script(reply(gate := Gate(), "Never"))
    first, started = begin(agent)
    wait_until(gate.reached.is_set)
    assert agent.fails("chat/send", text="Early", session=started["session"]).kind == "busy"

    agent.send("chat/cancel", turn=started["turn"])
    assert agent.chat("Instead", session=started["session"])["text"] == "ok"
    assert agent.result(first)["status"] == "cancelled"


def test_sessions_outlast_a_kill_in_a_tool_and_a_kill_or_stop_in_mid_stream(home, api):
    main = home.path / "agents/main"
    (home.path / "config.toml").write_text("limits.resume_seconds = 0")
    api.script(SAVE_THEN_HANG, reply("Once upon", Gate(), " a time"))
    in_tool = begin(home.connect())[1]["session"]
    wait_until((main / "workspace/begun").exists)
    in_stream = begin(home.connect())[1]["session"]
    wait_until(lambda: stored_draft(main))
    home.kill()

    assert_told_of_the_interruption(home.json("prompt", "-s", in_tool)["request"])
    assert home.run("chat", "-s", in_tool, "Again").stdout == "ok\n"
    assert_told_of_the_interruption(api.requests[-1])
    assert "Likes tea" in (main / "memory/MEMORY.md").read_text()

    assert "Once upon" in home.run("session", "show", in_stream).stdout
    assert home.run("chat", "-s", in_stream, "Again").stdout == "ok\n"
    assert sent(api.requests[-1]).count("Once upon") == 1

    api.script(reply("Far away", Gate(), " there lived"))
    begin(connection := home.connect(), session=in_stream)
    connection.event("text")
    home.stop()
    assert home.json("session", "show", in_stream)["messages"][-1]["text"] == "Far away"


def test_words_that_come_after_a_pause_are_saved_too(agent, api):
    api.script(reply("Looking.", first := Gate(), tool("shell", command="sleep 0.6")))
    api.script(reply("Once upon", second := Gate(), " a time", Gate()))
    agent.send("chat/send", text="Go")
    agent.event("started")
    for words, gate in ("Looking.", first), ("Once upon", second), ("Once upon a time", second):
        wait_until(lambda words=words: stored_draft(agent.path) == words)
        gate.open()


def test_a_call_that_was_cancelled_before_it_began_is_not_said_to_have_run(agent, api, tmp_path):
    api.script(reply(tool("shell", command="touch made"), tool("memory_write", content="x")))
    agent.answer_approvals(None)
    agent.send("chat/send", text="Go", dir=str(tmp_path))
    agent.call("chat/cancel", turn=(asked := agent.approval())["turn"])
    assert agent.event("decided")["decision"] is None
    agent.chat(session=asked["session"])
    assert sent(api.requests[-1]).count("before it had any effect") == 2


def test_a_cancel_hides_no_write_that_was_made(agent, api):
    for number in range(10):
        api.script(reply(tool("memory_write", content=f"fact {number}")), reply(Gate()))
        agent.events.clear()
        call = agent.send("chat/send", text="Go")
        turn = agent.event("tool_call")["turn"]
        for _ in range(number):
            agent.call("initialize")
        agent.call("chat/cancel", turn=turn)
        assert bool(agent.result(call)["changes"]) == (f"fact {number}" in agent.text())
        api.reset()


def test_a_cancel_during_a_retry_keeps_no_mixture_of_two_attempts(agent, api):
    api.script(reply("Send 100 to Ann", drop()), reply("Send 900 to Bob", Gate()))
    call = agent.send("chat/send", text="Go")
    wait_until(lambda: agent.call("initialize") and len(agent.texts("text")) == 2)
    agent.call("chat/cancel", turn=agent.event("started")["turn"])
    assert agent.result(call)["text"] == "Send 900 to Bob"
