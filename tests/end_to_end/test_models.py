"""Which model answers, and how that choice is made and kept."""

import tomllib

from tests.support.home import sent
from tests.support.standin import http_error, reply, thinking

CHEAP, MEDIUM, EXPENSIVE = "claude-haiku-5-5", "claude-sonnet-5-6", "claude-opus-5-6"


def models(api):
    return [request["model"] for request in api.requests]


def test_cheap_is_the_default_and_a_messages_tier_is_for_that_turn_only(agent, api):
    api.script(reply(thinking("Bound to this model."), "Hello."))
    session = agent.chat()["session"]
    answer = agent.json("chat", "-s", session, "--tier", "medium", "Think harder")
    agent.chat(session=session)
    assert (answer["tier"], answer["model"]) == ("medium", MEDIUM)
    assert models(api) == [CHEAP, MEDIUM, CHEAP]


def test_a_tier_and_its_model_belong_to_one_agent(new_agent, api):
    one, other = new_agent(), new_agent()
    one.put("agent.toml", '[model]\nmedium = "my-model"\n')
    one.run("model", "medium")
    one.chat()
    other.chat()
    assert models(api) == ["my-model", CHEAP]


def test_an_expensive_turn_needs_confirmation(agent, api):
    assert agent.fails("chat/send", text="Hello", tier="expensive").kind == "confirm"
    assert "--yes" in agent.run("chat", "--tier", "expensive", "Hello", status=1).stderr
    assert agent.call("session/list")["sessions"] == []

    agent.run("chat", "--tier", "expensive", "--yes", "Hello")
    assert models(api) == [EXPENSIVE]


def test_choosing_the_expensive_tier_is_confirmed_once(agent, api):
    agent.run("model", "expensive", status=1)
    agent.chat()
    agent.run("model", "expensive", "--yes")
    agent.chat()
    assert models(api) == [CHEAP, EXPENSIVE]


def test_a_refused_key_is_an_auth_error_and_is_not_retried(agent, api):
    api.script(http_error(401, "authentication_error", "invalid x-api-key"))
    error = agent.fails("chat/send", text="Hello")
    assert (error.kind, len(api.requests)) == ("auth", 1)
    assert "ANTHROPIC_API_KEY" in str(error)


def test_backend_tier_and_session_survive_a_restart_that_loses_the_key(home, api):
    def backend():
        return tomllib.loads((home.path / "config.toml").read_text())["model"]["backend"]

    home.run("model", "medium")
    api.script(reply(thinking("A cat."), "Noted."))
    session = home.json("chat", "My cat is Miso")["session"]
    assert backend() == "anthropic"
    home.stop()

    del home.env["ANTHROPIC_API_KEY"]
    error = home.connect().fails("chat/send", text="Hello?", session=session)
    assert (error.kind, "secrets.env" in str(error)) == ("auth", True)
    assert backend() == "anthropic"

    (home.path / "secrets.env").write_text("ANTHROPIC_API_KEY=dummy\n")
    assert home.json("chat", "-c", "Who is my cat?")["session"] == session
    assert models(api) == [MEDIUM, MEDIUM]
    before, after = api.requests
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert after["messages"][0] == before["messages"][0]
    assert "A cat." in sent(after)


def test_an_empty_balance_is_a_billing_error_and_keeps_the_attachment(agent, api):
    api.script(http_error(400, "invalid_request_error", "Your credit balance is too low."))
    error = agent.fails("chat/send", text="Read it", attachments=[{"name": "a", "text": "minutes"}])
    assert (error.kind, "billing" in str(error)) == ("auth", True)
    agent.chat(session=agent.event("started")["session"])
    assert "minutes" in sent(api.requests[-1])
