"""Compaction changes what the model is sent, and never the transcript."""

import json

import pytest

from retinue.agents.core.compaction import INSTRUCTIONS
from tests.support.home import sent, system_of
from tests.support.standin import http_error, reply, thinking, tool

FULL = {"input_tokens": 170_000}
SUMMARY = "They talked about a cat."


def is_summarizing(request):
    return system_of(request) == INSTRUCTIONS


def summary_requests(api):
    return [request for request in api.requests if is_summarizing(request)]


def transcript(agent, session):
    return [message["text"] for message in agent.call("session/show", session=session)["messages"]]


@pytest.fixture(autouse=True)
def summarizer(api):
    api.responder = lambda body: SUMMARY if is_summarizing(body) else "ok"


@pytest.fixture
def nearly_full(agent, api):
    """A long first turn, then a short one with thinking, which reports a nearly full window."""
    session = agent.chat("My cat is Miso. " + "filler " * 30_000)["session"]
    api.script(reply(thinking("Bound."), tool("memory_read")), reply("Recent.", usage=FULL))
    return agent.chat("Second", session=session)["session"]


def test_near_the_window_old_turns_are_summarized_and_recent_ones_kept(agent, api, nearly_full):
    before = transcript(agent, nearly_full)
    answer = agent.chat("Third", session=nearly_full)

    [asked] = summary_requests(api)
    assert "Miso" in sent(asked)
    history = sent(api.requests[-1])
    assert SUMMARY in history and "Recent." in history
    assert "Miso" not in history and "thinking" not in history
    assert (agent.texts("text"), answer["context_tokens"] < 5000) == (["ok"], True)
    assert "Summarized" in agent.event("warning")["text"]
    assert transcript(agent, nearly_full) == [*before, "Third", "ok"]


@pytest.mark.parametrize(
    "failure", [http_error(400), reply(), reply("Half a summ", stop="max_tokens")]
)
def test_a_failed_compaction_keeps_the_history_and_warns(agent, api, nearly_full, failure):
    api.script(failure)
    assert agent.chat(session=nearly_full)["text"] == "ok"
    assert "history is kept" in agent.event("warning")["text"]
    assert "Miso" in sent(api.requests[-1])


def test_on_overflow_a_history_too_large_for_one_call_is_summarized_in_pieces(agent, api):
    messages = [
        {"role": "assistant" if n % 2 else "user", "text": f"Topic{n}. " + "filler " * 500}
        for n in range(20)
    ]
    session = agent.call("session/import", messages=messages)["session"]
    api.window = 6000

    assert agent.chat("Go on", session=session)["text"] == "ok"
    assert any("pieces" in warning for warning in agent.texts("warning"))
    pieces = [r for r in summary_requests(api) if len(json.dumps(r)) < 4 * api.window]
    assert all(f"Topic{n}." in "".join(map(sent, pieces)) for n in range(20))
    assert all(SUMMARY in sent(piece) for piece in pieces[1:])
    assert SUMMARY in sent(api.requests[-1]) and "Go on" in sent(api.requests[-1])
    assert len(transcript(agent, session)) == 22


def test_a_turn_whose_own_steps_overflow_is_summarized_and_finishes(agent, api):
    agent.put("memory/big.md", "filler " * 5000)
    session = agent.chat()["session"]
    api.window = 6000
    api.script(reply(thinking("Bound."), tool("memory_read", target="big")))
    assert agent.chat("Read it", session=session)["text"] == "ok"
    assert "filler" not in sent(api.requests[-1])


def test_a_compaction_that_fails_on_overflow_can_be_tried_again(agent, api, nearly_full):
    api.window = 40_000
    api.responder = lambda body: reply() if is_summarizing(body) else "ok"
    assert "history is kept" in str(agent.fails("chat/send", text="Third", session=nearly_full))

    api.responder = lambda body: SUMMARY if is_summarizing(body) else "ok"
    assert agent.chat(session=nearly_full)["text"] == "ok"


def test_compacting_on_request_leaves_the_transcript_whole_and_searchable(agent, api):
    api.script(reply(thinking("Bound."), tool("memory_write", content="Has a pet")), "Noted.")
    session = agent.chat("My cat is Miso")["session"]
    before = transcript(agent, session)

    assert agent.call("session/compact", session=session)["summary"] == SUMMARY
    assert agent.fails("session/compact", session=session).kind == "refused"
    assert transcript(agent, session) == before
    [hit] = agent.call("memory/search", query="Miso")["hits"]
    assert (hit["session"], hit["seq"]) == (session, 0)

    api.script(reply(tool("memory_search", query="cat")))
    agent.chat("Its name?", session=session)
    asked, answered = api.requests[-2:]
    assert SUMMARY in sent(asked) and "Miso" not in sent(asked)
    assert "Has a pet" in system_of(asked)
    assert "Miso" in sent(answered)


def test_a_second_summary_builds_on_the_first(agent, api):
    session = agent.chat("My cat is Miso")["session"]
    agent.call("session/compact", session=session)
    agent.chat("My dog is Udon", session=session)
    agent.call("session/compact", session=session)
    asked = sent(api.requests[-1])
    assert SUMMARY in asked and "Udon" in asked and "Miso" not in asked


def test_a_session_is_titled_by_its_first_words(agent):
    session = agent.chat("  Plan\nthe trip " + "far " * 40)["session"]
    agent.chat("Something else", session=session)
    [listed] = agent.json("session", "list")["sessions"]
    assert listed["title"].startswith("Plan the trip far") and len(listed["title"]) <= 60


def test_a_session_exports_as_markdown_and_as_json_lines(agent, api):
    api.script(reply("Saving.", tool("memory_write", content="Likes tea")), "Saved.")
    session = agent.chat("I like\u2028tea")["session"]

    markdown = agent.run("session", "export", session).stdout
    assert markdown.startswith("# I like tea\n")
    assert "memory_write" in markdown and markdown.endswith("Saved.\n")
    lines = agent.run("session", "export", session, "--format", "jsonl").stdout.splitlines()
    assert list(map(json.loads, lines)) == agent.call("session/show", session=session)["messages"]


def test_an_overflow_that_no_summary_mends_ends_the_turn(agent, api):
    session = agent.chat()["session"]
    overflow = http_error(400, message="prompt is too long: 9000 tokens > 8000 maximum")
    api.responder = lambda body: SUMMARY if is_summarizing(body) else overflow
    assert agent.fails("chat/send", text="Again", session=session).kind == "too_large"
    assert 0 < len(summary_requests(api)) <= 2
