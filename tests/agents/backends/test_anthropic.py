import asyncio
import subprocess
import sys

import pytest

from retinue.agents.backends.pool import Backends
from retinue.agents.backends.wrappers import Retrying
from retinue.agents.core.draft import Draft
from retinue.agents.core.loop import Loop
from retinue.agents.core.messages import Context, Image, Message, Notice, Text, Thinking, ToolResult
from retinue.agents.core.models import Request, ToolSpec, Usage
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.models import Choice
from retinue.agents.settings.schema import Settings
from retinue.agents.turn.run import side_by_side
from retinue.ipc.wire import RetinueError
from tests.support.home import wait_until
from tests.support.in_memory import Chat, Tools
from tests.support.standin import (
    Gate,
    StandIn,
    clean_end,
    drop,
    error_event,
    http_error,
    redacted_thinking,
    reply,
    thinking,
    tool,
)

HAIKU = Choice("anthropic", Settings().model.cheap)
KEY = "sk-dummy-0123"
HELLO = Request("Be brief.", [Message("user", (Text("Hello"),))])
NOTE = ToolSpec("note", "Takes a note.", {"type": "object"})


@pytest.fixture
def api():
    with StandIn() as api:
        yield api


@pytest.fixture
async def backends(tmp_path):
    backends = Backends(Supervisor(tmp_path), tmp_path)
    yield backends
    await backends.close()


@pytest.fixture
def backend(api, backends):
    def get(**model):
        secrets = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": api.url}
        return backends.get(HAIKU, Settings(model=model), secrets)

    return get


@pytest.fixture
def events():
    return []


@pytest.fixture
def ask(backend, events):
    async def ask(request=HELLO, **settings):
        model = await backend(**settings).model(events.append)
        seconds = Settings(model=settings).model.retry_seconds
        return await Retrying(model, seconds).respond(request, Draft(events.append).hear)

    return ask


def shown(events):
    return "".join(event.text for event in events if isinstance(event, Text))


async def failure(call):
    with pytest.raises(RetinueError) as caught:
        await call
    return caught.value


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


async def test_text_is_passed_on_before_the_reply_ends(api, ask, events):
    usage = {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": 5}
    api.script(reply("Hel", gate := Gate(), "lo", usage=usage | {"cache_creation_input_tokens": 6}))
    call = asyncio.create_task(ask())
    await until(lambda: events)
    assert events == [Text("Hel")]
    gate.open()
    answer = await call
    assert (answer.blocks, answer.stop) == ((Text("Hello"),), "end")
    assert answer.usage == Usage(3, 4, 5, 6)


async def test_a_turn_sends_thinking_back_and_only_ever_appends(api, backend):
    both_running = asyncio.Barrier(2)

    async def note(text):
        await both_running.wait()
        return text

    calls = tool("note", text="a"), tool("note", text="")
    api.script(reply(thinking("Hm"), "First", redacted_thinking(), thinking(""), *calls), "Done")
    model, chat = await backend().model(print), Chat([NOTE])
    assert await Loop(model, chat, Tools(note=note), print, side_by_side).run(5) == "end"
    first, second = api.requests
    assert not api.rejected
    kinds = [block["type"] for block in second["messages"][1]["content"]]
    assert kinds == ["thinking", "text", "redacted_thinking", "thinking", "tool_use", "tool_use"]
    assert {**second, "messages": second["messages"][:1]} == first
    assert first["cache_control"] == first["system"][-1]["cache_control"] == {"type": "ephemeral"}

    edited = Request("Be long.", chat.messages[:-1], [NOTE])
    assert (await failure(model.respond(edited, print))).kind == "rejected"


async def test_neighbours_merge_with_results_first_and_nothing_blank(api, ask):
    api.script(reply(tool("note")))
    asked = Message("assistant", (Thinking("unsigned"), *(await ask()).blocks))
    messages = [
        *HELLO.messages,
        asked,
        Message("user", (Context("It is noon."), Text(" "), Image("image/png", "AAAA"))),
        Message("assistant", ()),
        Message("user", (ToolResult(asked.calls[0].id, "bad \udc80", is_error=True),)),
    ]
    await ask(Request("", messages))
    *_, last = api.requests[-1]["messages"]
    assert [block["type"] for block in last["content"]] == ["tool_result", "text", "image"]
    assert last["content"][0]["is_error"]


async def test_lone_surrogates_from_the_model_are_replaced(api, ask, events):
    api.script(reply(thinking("\ud800"), "a\ud800", tool("note", text="b\udfff")))
    thought, text, call = (await ask()).blocks
    assert (thought.text, text.text, call.input) == ("\ufffd", "a\ufffd", {"text": "b\ufffd"})
    assert shown(events) == "a\ufffd"


@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
async def test_a_call_that_was_cut_short_is_left_out(api, ask, stop):
    api.script(reply("Saving", tool("note", text="half"), stop=stop))
    answer = await ask()
    assert (answer.blocks, answer.stop) == ((Text("Saving"),), "max_tokens")


@pytest.mark.parametrize("stop", ["end_turn", "stop_sequence"])
async def test_a_whole_call_is_kept_whatever_the_reply_ends_with(api, ask, stop):
    api.script(reply("Saving that.", tool("note", text="whole"), stop=stop))
    assert (await ask()).blocks[-1].input == {"text": "whole"}


@pytest.mark.parametrize("fault", [error_event(), clean_end(), drop(), Gate()])
async def test_a_broken_stream_is_retried_with_nothing_shown_twice(api, ask, events, fault):
    api.script(reply("One tw", fault), reply("One", " two three"))
    answer = await ask(silence_seconds=1)
    assert answer.blocks == (Text("One two three"),)
    assert events == [Text("One tw"), Text("o three")]


async def test_a_server_that_never_begins_to_answer_is_asked_again(api, ask):
    api.responder = lambda _: "ok" if api.requests[1:] else wait_until(lambda: api.requests[1:])
    assert (await ask(silence_seconds=0.2)).blocks == (Text("ok"),)
    assert len(api.requests) == 2


async def test_a_reply_may_take_longer_than_the_silence_that_is_allowed(api, ask):
    gates = [Gate() for _ in range(8)]
    api.script(reply(*(part for gate in gates for part in ("word ", gate))))
    for number, gate in enumerate(gates, 1):
        asyncio.get_running_loop().call_later(number / 4, gate.open)
    assert (await ask(silence_seconds=1)).blocks == (Text("word " * 8),)
    assert len(api.requests) == 1


async def test_a_retry_in_other_words_is_announced(api, ask, events):
    api.script(reply("One twelve", drop()), reply("One t", "wo"))
    assert (await ask()).blocks == (Text("One two"),)
    assert [type(event) for event in events] == [Text, Notice, Text]
    assert events[-1] == Text("two")


async def test_retries_end_at_the_deadline(api, ask):
    api.responder = lambda _: reply("Half", clean_end())
    assert (await failure(ask(retry_seconds=0.5))).kind == "model"
    assert 2 <= len(api.requests) <= 3


async def test_a_short_rate_limit_is_waited_out(api, ask):
    api.script(http_error(429, "rate_limit_error", headers={"retry-after": "0.1"}))
    assert (await ask()).blocks == (Text("ok"),)


@pytest.mark.parametrize(
    ("answer", "kind", "advice"),
    [
        (http_error(429, "rate_limit_error", "", {"retry-after": "86400"}), "rate_limited", "24 h"),
        (http_error(401, "authentication_error", f"{KEY} is wrong"), "auth", "secrets.env"),
        (http_error(400, "invalid_request_error", "prompt is too long"), "overflow", "new session"),
        (http_error(400, "invalid_request_error", "bad image"), "rejected", "bad image"),
        (http_error(413, "request_too_large"), "rejected", "Change the message"),
        (http_error(404, "not_found_error"), "model", "model.cheap"),
        (reply(error_event("invalid_request_error", "filtered")), "rejected", "filtered"),
    ],
)
async def test_what_a_retry_cannot_help_fails_at_once(api, ask, answer, kind, advice):
    api.script(answer)
    error = await failure(ask())
    assert (error.kind, len(api.requests)) == (kind, 1)
    assert advice in str(error)
    assert KEY not in str(error)


@pytest.mark.parametrize(
    ("secrets", "kind", "named"),
    [
        ({}, "auth", "model.backend"),
        ({"ANTHROPIC_API_KEY": "“sk-dummy”"}, "auth", "secrets.env"),
        ({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "127.0.0.1"}, "settings", "http://"),
        ({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "http://[::1]:x"}, "settings", "URL"),
    ],
)
async def test_unusable_secrets_are_named(api, backends, monkeypatch, secrets, kind, named):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    backend = backends.get(HAIKU, Settings(), {"ANTHROPIC_BASE_URL": api.url} | secrets)
    error = await failure(backend.model(print))
    assert error.kind == kind
    assert named in str(error)


async def test_the_models_api_is_asked_once_and_obeyed(api, backend, ask):
    api.window = 5000
    models = await asyncio.gather(*(backend().model(print) for _ in range(5)))
    assert {model.info.window for model in models} == {5000}
    await ask(max_tokens=100_000, effort="low")
    await ask(thinking=False)
    assert api.model_lookups == [Settings().model.cheap]
    free, told = api.requests
    assert (free["max_tokens"], free["output_config"]) == (64_000, {"effort": "low"})
    assert free["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert told["thinking"] == {"type": "disabled"}


async def test_a_server_with_no_models_api_serves_too(api, backend, ask):
    api.has_models_api = False
    await ask()
    assert "thinking" not in api.requests[0]
    assert (await backend(window=4000).model(print)).info.window == 4000
    assert len(api.model_lookups) == 1


async def test_two_hundred_streams_are_open_at_once(api, ask):
    gate = Gate()
    api.responder = lambda _: reply("a", gate, "b")
    calls = asyncio.gather(*(ask() for _ in range(200)))
    await until(lambda: len(api.requests) == 200)
    gate.open()
    assert {answer.blocks for answer in await calls} == {(Text("ab"),)}


def test_the_entry_point_imports_nothing_heavy():
    code = "import sys, retinue.agents.backends.pool; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-I", "-c", code], text=True).split()
    assert not {"anthropic", "openai", "httpx2", "numpy", "huggingface_hub", "xllamacpp"} & set(
        loaded
    )
