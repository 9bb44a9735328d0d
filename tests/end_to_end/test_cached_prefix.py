"""Each request extends the one before it, and `retinue prompt` shows what is really sent."""

import json
import re
from itertools import pairwise

import pytest

from tests.support.home import sent, system_of
from tests.support.standin import Gate, redacted_thinking, reply, thinking, tool

DELIBERATION = reply(
    thinking("First thought."),
    "Let me look.",
    redacted_thinking(),
    thinking("Second thought."),
    tool("memory_read"),
)


def cached(request):
    """The request in the order that the cache reads it, left open at the end."""
    return json.dumps([request[key] for key in ("model", "tools", "system", "messages")])[:-2]


def assert_each_extends_the_last(requests):
    for before, after in pairwise(requests):
        assert cached(after).startswith(cached(before))


def test_twenty_turns_with_memory_writes_only_ever_append(agent, api):
    session = None
    for n in range(20):
        api.script(reply(thinking("Keep it."), tool("memory_write", content=f"Fact {n}")), "Saved.")
        session = agent.chat(f"Remember number {n}", session=session)["session"]
        if n % 5 == 0:
            agent.call("memory/add", text=f"From elsewhere {n}", shared=n % 10 == 0)

    assert len(api.requests) == 40
    assert_each_extends_the_last(api.requests)
    assert agent.text().count("Fact") == 20
    assert sent(api.requests[-1]).count("From elsewhere") == 4


def test_a_new_date_leaves_the_prefix_as_it_was(agent, api):
    session = None
    for zone in "Etc/GMT+12", "Pacific/Kiritimati":  # 26 hours apart
        agent.put("agent.toml", f'timezone = "{zone}"\n')
        session = agent.chat(session=session)["session"]

    first, second = re.findall(r"Now: \w+ (\d{4}-\d\d-\d\d)", sent(api.requests[-1]))
    assert first < second
    assert_each_extends_the_last(api.requests)


def test_thinking_goes_back_unchanged_while_the_prefix_is(agent, api):
    api.script(DELIBERATION)
    agent.chat(session=agent.chat()["session"])
    kinds = [block["type"] for block in api.requests[-1]["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "redacted_thinking", "thinking", "tool_use"]
    assert_each_extends_the_last(api.requests)


@pytest.mark.parametrize("path", ["identity/SOUL.md", "memory/MEMORY.md"])
def test_an_edit_applies_to_the_next_turn_without_the_earlier_thinking(agent, api, path):
    agent.put(path, "Be brisk.\n")
    api.script(DELIBERATION, "Done.", reply(thinking("Later thought."), "Gently."))
    session = agent.chat()["session"]
    agent.put(path, "Be gentle.\n")
    agent.chat(session=session)

    assert "Be gentle." in system_of(api.requests[-1])
    assert "thinking" not in sent(api.requests[-1])
    assert "Let me look." in sent(api.requests[-1])
    agent.chat(session=session)
    assert "Later thought." in sent(api.requests[-1])


def test_prompt_shows_what_a_new_session_is_sent(agent, api):
    agent.put("identity/USER.md", "Zoë, in Köln.\n")
    agent.put("memory/MEMORY.md", "- Likes tea\n")
    shown = agent.json("prompt")
    assert agent.call("session/list")["sessions"] == []

    agent.chat()
    [request] = api.requests
    assert shown["request"] == {key: request[key] for key in ("system", "tools")} | {"messages": []}
    *system, tools = shown["parts"]
    assert "\n\n".join(part["text"] for part in system) == system_of(request)
    assert json.loads(tools["text"]) == request["tools"]
    assert shown["bytes"] == sum(len(part["text"].encode()) for part in shown["parts"])


@pytest.mark.parametrize("edited", [False, True])
def test_prompt_shows_a_sessions_history_and_changes_nothing(agent, api, edited):
    api.script(DELIBERATION)
    session = agent.chat()["session"]
    agent.call("memory/add", text="Likes tea")
    if edited:
        agent.put("identity/SOUL.md", "Be gentle.\n")
    shown = agent.json("prompt", "-s", session)["request"]

    agent.chat(session=session)
    request = api.requests[-1]
    assert shown == {
        "system": request["system"],
        "tools": request["tools"],
        "messages": request["messages"][:-1],
    }
    assert "Likes tea" in sent(request)


def test_what_is_forgotten_during_a_first_reply_does_not_return_in_its_thinking(agent, api):
    api.script(reply(thinking("The code is zebra4711."), gate := Gate(), "Noted."))
    sending = agent.send("chat/send", text="Hello.\nMy code is zebra4711")
    assert gate.reached.wait(30)
    agent.home.connect(agent.name).call("memory/forget", text="zebra4711")
    gate.open()
    agent.chat("Next", session=agent.result(sending)["session"])
    assert not any("zebra4711" in str(request) for request in api.requests[1:])
