"""What every API must do alike, through a real agent and each one's SDK."""

import asyncio
import json
import os

import pytest

from retinue.agents import Attachment, RetinueError
from retinue.agents.core.messages import Thinking
from retinue.agents.core.models import Usage
from tests.support.home import wait_until
from tests.support.standin import (
    APIS,
    Gate,
    clean_end,
    drop,
    error_event,
    http_error,
    malformed_tool,
    page,
    reply,
    thinking,
    tool,
)

PHOTO = Attachment("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\0")


@pytest.fixture(params=APIS, autouse=True)
def kind(request, api, owner):
    owner.configure(api.provider("mine", request.param), cheap="mine:m:8b")
    return request.param


def conversation(body):
    return body.get("messages") or body["input"]


def sent(body):
    return json.dumps(conversation(body))


async def failure(call):
    with pytest.raises(RetinueError) as caught:
        await call
    return caught.value


async def test_text_streams_and_cached_tokens_are_counted_apart(api, owner):
    usage = {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": 5}
    api.script(reply("Hel", gate := Gate(), "lo", usage=usage))
    turn = asyncio.create_task(owner.say())
    await asyncio.to_thread(wait_until, lambda: owner.shown == "Hel")
    gate.open()
    answer = await turn
    assert (answer.text, answer.model, answer.usage) == ("Hello", "m:8b", Usage(3, 4, 5))
    assert not api.headers.keys() & {"authorization", "x-api-key"}


@pytest.mark.parametrize("count", [2**32 - 1, 2**64 - 1])
async def test_an_impossible_count_of_tokens_gives_way_to_an_estimate(api, owner, count):
    api.script(reply("Hello there", usage={"input_tokens": count, "output_tokens": count}))
    answer = await owner.say()
    assert answer.text == "Hello there"
    assert 500 < answer.usage.total < 5000


async def test_parallel_calls_run_and_reasoning_goes_back_in_a_prefix_that_only_grows(api, owner):
    calls = tool("note", text="a"), tool("note", text="b")
    api.script(reply(thinking("Two notes"), "Saving.", *calls), "Done.")
    await owner.say()
    assert Thinking("Two notes") in owner.events
    await owner.say("More")
    assert sorted(owner.notes) == ["a", "b"]
    first, second, third = api.requests
    assert all(word in sent(third) for word in ("Two notes", "Noted a", "Noted b", "Done."))
    for earlier, later in (first, second), (second, third):
        assert conversation(later)[: len(conversation(earlier))] == conversation(earlier)
        assert later["tools"] == earlier["tools"]


async def test_an_image_arrives(api, owner):
    await owner.say("Look", attachments=[PHOTO])
    assert "iVBORw0KGgoAAAAA" in sent(api.requests[0])


async def test_a_model_that_refuses_images_gets_their_names(api, owner):
    api.script(http_error(500, message="image input is not supported - hint: provide the mmproj"))
    await owner.say("Look", attachments=[PHOTO])
    assert "cannot see images" in owner.warnings
    assert "a.png" in sent(api.requests[1]) and "iVBOR" not in sent(api.requests[1])


async def test_only_a_whole_call_runs(api, owner):
    api.script(
        reply(malformed_tool("note", '{"text": "ha')),
        reply(tool("note", text="whole"), stop="end_turn"),
        reply("Saving", tool("note", text="cut"), stop="max_tokens"),
    )
    answer = await owner.say()
    assert (owner.notes, answer.stop_reason) == (["whole"], "max_tokens")
    assert "not a JSON object" in sent(api.requests[1])


async def test_a_call_of_an_impossible_name_does_not_spoil_the_session(api, owner):
    api.script(reply(tool("multi_tool_use.parallel")))
    assert (await owner.say()).text == "ok"


async def test_a_refusal_is_one(api, owner):
    api.script(reply("I", stop="refusal"))
    assert (await owner.say()).stop_reason == "refusal"


@pytest.mark.parametrize(
    "fault", [error_event(), clean_end(), drop()], ids=["error", "end", "drop"]
)
async def test_a_broken_stream_is_counted_and_retried_with_nothing_twice(api, owner, fault):
    api.script(reply("One tw", tool("note", text="a"), fault), reply("One two", usage={}))
    answer = await owner.say()
    assert (owner.shown, answer.text, owner.notes) == ("One two", "One two", [])
    assert answer.usage.input_tokens > 1.5 * answer.context_tokens - 100


async def test_cancelling_keeps_what_was_shown(api, owner):
    api.script(reply("Once upon", Gate()))
    turn = asyncio.create_task(owner.say())
    await asyncio.to_thread(wait_until, lambda: owner.shown)
    turn.cancel()
    await asyncio.wait([turn])
    await owner.say("Go on")
    assert "Once upon" in sent(api.requests[-1])


async def test_an_overflow_compacts(api, owner):
    await owner.say("first " * 2000)
    await owner.say("second " * 100)
    api.window = 3500
    api.responder = lambda body: "ok" if body.get("tools") else "The summary."
    assert (await owner.say("third")).text == "ok"
    assert "The summary." in sent(api.requests[-1]) and "first first" not in sent(api.requests[-1])


async def test_reasoning_that_is_refused_is_left_out_for_good(api, owner):
    api.script(reply(thinking("Stale"), "Hi."))
    await owner.say()
    api.script(http_error(400, message="That block is bound to a different conversation."))
    await owner.say("Two")
    await owner.say("Three")
    assert ["Stale" in sent(body) for body in api.requests] == [False, True, False, False]


@pytest.mark.parametrize("then", APIS)
async def test_a_session_changes_provider_and_back(api, other, owner, kind, then):
    providers = api.provider("mine", kind), other.provider("theirs", then)
    owner.configure(*providers, cheap="mine:m", medium="theirs:m")
    api.script(reply(thinking("Mine"), tool("note", text="a")))
    other.script(reply(thinking("Theirs"), tool("note", text="b")))
    await owner.say(attachments=[PHOTO])
    await owner.say("Two", tier="medium")
    await owner.say("Three")
    assert "Noted a" in sent(other.requests[-1]) and "Mine" not in sent(other.requests[-1])
    assert "Noted b" in sent(api.requests[-1]) and "Theirs" not in sent(api.requests[-1])


async def test_a_provider_gets_its_own_key_and_nothing_from_the_environment(api, owner, kind):
    for name in "API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "WORKSPACE_ID":
        os.environ[f"OPENAI_{name}"] = os.environ[f"ANTHROPIC_{name}"] = "foreign"
    os.environ["OPENAI_CUSTOM_HEADERS"] = os.environ["ANTHROPIC_CUSTOM_HEADERS"] = "X-A: foreign"
    owner.home.secrets_file.write_text("MINE=own-key\n")
    owner.configure(api.provider("mine", kind, key="MINE"), cheap="mine:m")
    api.script(http_error(401, message="own-key is wrong"))
    error = await failure(owner.say())
    assert error.kind == "auth" and "MINE" in str(error) and "own-key" not in str(error)
    assert {headers["authorization"] for _, headers in api.heard} == {"Bearer own-key"}
    assert "foreign" not in str(api.heard)


async def test_a_redirect_to_another_server_is_not_followed(api, other, owner):
    api.script(page(307, {}, {"location": f"{other.url}/v1/messages"}))
    assert f"redirects to {other.url}" in str(await failure(owner.say()))
    assert (other.heard, len(api.requests)) == ([], 1)


async def test_what_a_retry_cannot_help_is_sent_once(api, owner):
    quota = {"error": {"message": "You exceeded your quota", "type": "insufficient_quota"}}
    for answer, advice in [
        (page(429, quota), "billing"),
        (page(200, quota), "billing"),
        (page(402, {"error": {"message": "fewer max_tokens: you can only afford 9"}}), "lower"),
        (http_error(503, headers={"x-should-retry": "false"}), "Try again"),
        (page(200, b"<html>Log in</html>", {"content-type": "text/html"}), "web page"),
        (page(400, [{"error": {"code": 400, "message": "Please pass a valid API key"}}]), "key"),
        (http_error(400, message="Invalid schema at tools[0].parameters"), "the tool memory_"),
    ]:
        api.requests.clear()
        api.script(answer)
        owner.session = None
        assert advice in str(await failure(owner.say()))
        assert len(api.requests) == 1


async def test_a_server_that_asks_for_a_retry_gets_one(api, owner):
    api.script(http_error(400, headers={"x-should-retry": "true", "retry-after-ms": "1"}))
    assert (await owner.say()).text == "ok"


async def test_a_knowledge_base_answers_and_counts_against_the_caps(
    api, owner, kind, tmp_path_factory
):
    (folder := tmp_path_factory.mktemp("notes") / "tea.md").write_text("Two minutes.\n")
    (owner.home.agents / "main").mkdir()
    (settings := owner.home.agents / "main/agent.toml").write_text(
        f'knowledge.notes.path = "{folder.parent}"\n'
    )
    api.script(
        reply(tool("kb_query", kb="notes", question="How long?")),
        reply(thinking("Read it"), tool("file_read", path="tea.md")),
        "Two minutes (tea.md:1).",
    )
    spent = (await owner.say()).usage.total
    assert "Two minutes." in sent(api.requests[2]) and "tea.md:1" in sent(api.requests[3])
    settings.write_text(f"caps.daily_tokens = {spent}\n")
    assert (await failure(owner.say())).kind == "budget"
