"""Each kind of server: where it says what its models can do, and what it refuses."""

import os
from itertools import pairwise

import pytest

from retinue.agents import RetinueError
from retinue.agents.backends.hosted import providers
from retinue.agents.backends.hosted.backend import HostedBackend
from retinue.agents.settings.models import Choice, ModelSettings, ProviderSettings
from tests.support.openai_standin import Chat
from tests.support.standin import Gate, drop, http_error, page, raw, reply, tool

SAID = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}


def ollama(api, window):
    running = []

    def load(body):
        running.append({"name": f"{body['model']}:latest", "context_length": window})
        return {"done": True}

    api.needs_key = api.has_models_api = False
    api.pages = {
        "/api/ps": {"models": running},
        "/api/show": {"capabilities": ["tools"], "model_info": {"llama.context_length": 131072}},
        "/api/generate": load,
    }


@pytest.mark.parametrize("model", ["ollama:qwen", "qwen"], ids=["built in", "as anthropic"])
async def test_ollamas_real_window_is_found_and_nothing_is_sent_that_it_would_cut(
    api, owner, model
):
    ollama(api, 4096)
    os.environ["OLLAMA_HOST"] = api.url.removeprefix("http://")
    owner.configure(cheap=model, window=200_000)
    assert (await owner.say()).window_tokens == 4096
    assert "OLLAMA_CONTEXT_LENGTH" in owner.warnings
    digits = "1234 5678 " * 400  # 1,000 tokens by its length, and 3,200 in truth
    with pytest.raises(RetinueError, match="OLLAMA_CONTEXT_LENGTH"):
        await owner.say(digits)
    assert not any(digits in str(body) and body.get("tools") for body in api.requests)

    ollama(api, 32768)
    assert (await owner.say(digits)).window_tokens == 32768


@pytest.mark.parametrize(
    "pages",
    [
        {"/props": {"default_generation_settings": {"n_ctx": 9000}}},
        {"/v1/models": {"data": [{"id": "m", "max_model_len": 9000}]}},
        {
            "/v1/models": {
                "data": [
                    {"id": "m", "context_length": 99000, "top_provider": {"context_length": 9000}}
                ]
            }
        },
        {
            "/api/v1/models": {
                "models": [{"key": "m", "loaded_instances": [{"config": {"context_length": 9000}}]}]
            }
        },
    ],
    ids=["llama.cpp", "vLLM", "OpenRouter", "LM Studio"],
)
async def test_the_window_is_the_servers_and_the_reply_fits_in_it(api, owner, pages):
    api.pages = pages
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    answer = await owner.say()
    assert answer.window_tokens == 9000
    assert 4000 < api.requests[0]["max_tokens"] < 9000 - answer.usage.input_tokens


async def test_a_window_that_only_an_overflow_shows_is_kept(api, owner):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    await owner.say()
    api.script(http_error(400, message=Chat.too_long(12_000, 10_000)), "Summary.")
    assert (await owner.say("Two")).window_tokens == 10_000


@pytest.mark.parametrize(
    ("said", "mended", "warns"),
    [
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            lambda body: "max_completion_tokens" in body,
            False,
        ),
        (
            "max_tokens is too large for this model",
            lambda body: "max_tokens" not in body,
            False,
        ),
        (
            'Unknown name "stream_options": Cannot find field.',
            lambda body: "stream_options" not in body,
            False,
        ),
        (
            "Function tools with reasoning_effort are not supported. Use /v1/responses.",
            lambda body: body["reasoning_effort"] == "none",
            True,
        ),
        (
            "Unrecognized request argument supplied: reasoning_effort",
            lambda body: "reasoning_effort" not in body,
            True,
        ),
    ],
)
async def test_a_field_that_a_server_refuses_is_mended_once(api, owner, said, mended, warns):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m", effort="low")
    api.responder = lambda body: "ok" if mended(body) else http_error(400, message=said)
    assert (await owner.say()).usage.input_tokens > 500
    assert bool(owner.warnings) == warns
    await owner.say()
    assert len(api.requests) == 3


@pytest.mark.parametrize(
    ("said", "wanted"),
    [
        ("The `reasoning_content` in the thinking mode must be passed back", "reasoning_content"),
        ("Function call is missing a thought_signature", "skip_thought_signature_validator"),
    ],
)
async def test_a_field_that_a_server_wants_on_a_call_is_added(api, owner, said, wanted):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.lax = True
    api.script(reply(tool("note", text="a")))
    api.responder = lambda body: "ok" if wanted in str(body) else http_error(400, message=said)
    assert ((await owner.say()).text, owner.notes) == ("ok", ["a"])


async def test_a_changed_key_is_used_at_once(api, owner):
    owner.configure(api.provider("p", "openai-chat", key="MINE"), cheap="p:m")
    for key in "first", "second":
        owner.home.secrets_file.write_text(f"MINE={key}\n")
        await owner.say()
        assert api.headers["authorization"] == f"Bearer {key}"


async def test_a_secret_that_holds_another_is_masked_whole_in_an_error(api, owner):
    headers = 'headers = {A = "${A}", B = "${B}"}'
    owner.configure(api.provider("p", "openai-chat"), headers, cheap="p:m")
    for short, long in "AB", "BA":  # whichever of them is looked for first
        owner.home.secrets_file.write_text(f"{short}=team\n{long}=team-dummy0\n")
        api.script(http_error(401, message="team-dummy0 has expired"))
        with pytest.raises(RetinueError, match=r"\(… has expired"):
            await owner.say()


async def test_mistrals_rules_for_ids_and_turns_are_met(api, owner):
    def mistral(body):
        roles = [message["role"] for message in body["messages"]]
        if any(len(each.get("tool_call_id", "123456789")) != 9 for each in body["messages"]):
            said = "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9."
            return http_error(400, message=said)
        if ("tool", "user") in pairwise(roles):
            return http_error(400, message="Unexpected role 'user' after role 'tool'")
        return "ok"

    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.script(reply(tool("note", text="a")), reply(""))
    api.responder = mistral
    await owner.say()
    assert (await owner.say("Go on")).text == "ok"
    assert len(api.requests) == 5 and "Noted a" in str(api.requests[-1])


async def test_a_reply_to_a_prompt_that_ollama_cut_does_not_pass_for_an_answer(api, owner):
    ollama(api, 4096)
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.script(reply("To half of it", usage={"input_tokens": 4096}))
    with pytest.raises(RetinueError, match="OLLAMA_CONTEXT_LENGTH"):
        await owner.say()


async def test_a_window_that_a_service_does_not_give_is_its_price_lists(api, owner):
    os.environ.update(OPENAI_API_KEY="k", OPENAI_BASE_URL=api.url)
    owner.configure(cheap="openai:gpt-4.1")
    await owner.say()
    assert (await owner.say()).window_tokens >= 1_000_000


async def test_a_providers_headers_go_to_it_alone_and_stay_out_of_errors(api, other, owner):
    mine = api.provider("p", "openai-chat") + 'headers = { Api-Key = "$$${CANARY}" }\n'
    owner.configure(mine, other.provider("q", "anthropic"), cheap="p:m", fallback=["q:m"])
    with pytest.raises(RetinueError, match="headers needs CANARY"):
        await owner.say()
    owner.home.secrets_file.write_text("CANARY=canary\n")
    api.script(http_error(402, message="canary has no credit"))
    await owner.say()
    assert {headers["api-key"] for _, headers in api.heard} == {"$canary"}
    assert other.requests and "canary" not in f"{other.heard}{owner.warnings}"


async def test_a_refusal_that_no_change_mends_ends(api, owner):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.responder = lambda _: http_error(400, message="stream_options is wrong")
    with pytest.raises(RetinueError, match="stream_options"):
        await owner.say()
    assert len(api.requests) == 2


@pytest.mark.parametrize("after", [Gate(), drop()], ids=["hangs", "drops"])
async def test_a_whole_reply_stands_whatever_the_connection_does_next(api, owner, after):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.script(raw(SAID, "[DONE]", after))
    assert ((await owner.say()).text, len(api.requests)) == ("Hi", 1)


async def test_a_server_that_does_not_stream_serves_too(api, owner):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")
    api.script(page(200, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}))
    assert ((await owner.say()).text, owner.shown) == ("Hi", "Hi")


async def test_openrouter_is_asked_to_cache_and_gives_the_cost(api, owner):
    api.lax, os.environ["OPENROUTER_API_KEY"] = True, "routed"
    owner.configure(
        f'providers.openrouter.base_url = "{api.url}/v1"', cheap="openrouter:anthropic/c"
    )
    api.script(raw(SAID, {"choices": [], "usage": {"prompt_tokens": 9, "cost": 0.25}}))
    await owner.say()
    assert api.requests[0]["cache_control"] and api.headers["authorization"] == "Bearer routed"
    costs = await owner.profile.db.run(lambda db: db.execute("SELECT cost FROM usage").fetchall())
    assert [cost for (cost,) in costs] == [0.25]


async def test_openai_is_spoken_to_in_responses_with_its_own_headers(api, owner):
    os.environ.update(OPENAI_API_KEY="k", OPENAI_BASE_URL=api.url, OPENAI_PROJECT_ID="proj")
    owner.configure(cheap="openai:gpt", thinking=True)
    api.script(reply(tool("note", text="a")))
    await owner.say()
    first, second = api.requests
    assert first["prompt_cache_key"] == second["prompt_cache_key"]
    assert (first["reasoning"]["summary"], api.headers["openai-project"]) == ("auto", "proj")
    assert "backend" not in owner.home.settings.file.read_text()


async def test_anthropic_takes_a_token_and_a_workspace(api, owner):
    del os.environ["ANTHROPIC_API_KEY"]
    owner.home.secrets_file.write_text("ANTHROPIC_AUTH_TOKEN=token\nANTHROPIC_WORKSPACE_ID=w\n")
    await owner.say()
    assert (api.headers["authorization"], api.headers["anthropic-workspace-id"]) == (
        "Bearer token",
        "w",
    )


async def test_a_misspelled_provider_is_not_taken_for_a_model_of_anthropics():
    provider = providers.resolve("anthropic", {}, {"ANTHROPIC_API_KEY": "dummy"})
    backend = HostedBackend(None, provider, "olama:qwen", ModelSettings())  # it cannot connect
    with pytest.raises(RetinueError, match="no provider olama"):
        await backend.model(print)


@pytest.mark.parametrize(
    ("name", "api", "given", "url"),
    [
        ("p", "anthropic", "http://h/v1/", "http://h"),
        ("p", "openai-chat", "http://h/v1/chat/completions", "http://h/v1"),
        ("p", "openai-chat", "http://me:pw@h/v1?api-version=1", "http://h/v1?api-version=1"),
        ("ollama", None, "http://h:11434", "http://h:11434/v1"),
    ],
)
def test_an_address_is_taken_as_people_paste_it(name, api, given, url):
    settings = {name: ProviderSettings(api=api, base_url=given)}
    assert providers.resolve(name, settings, {}).url == url


def test_a_server_is_free_only_on_this_machine_and_not_as_a_services_proxy(owner):
    def is_free(name, url):
        api = f'providers.{name}.api = "openai-chat"'
        owner.configure(api, f'providers.{name}.base_url = "{url}"')
        return owner.runtime.backend(Choice(name, "m"), owner.home.settings.load()).describe().free

    os.environ["OPENAI_API_KEY"] = "k"
    assert is_free("p", "http://localhost:1/v1") and is_free("ollama", "http://[::1]:1")
    assert not is_free("p", "http://server.test/v1") and not is_free("openai", "http://127.0.0.1:1")


async def test_a_providers_own_dollars_count_against_a_cap_in_an_unnamed_currency(api, owner):
    api.lax, os.environ["OPENROUTER_API_KEY"] = True, "routed"
    owner.configure(
        f'providers.openrouter.base_url = "{api.url}/v1"',
        "prices.other = { input = 1, output = 1 }",
        "caps.daily_cost = 0.2",
        cheap="openrouter:m",
    )
    api.script(raw(SAID, {"choices": [], "usage": {"prompt_tokens": 9, "cost": 0.25}}))
    await owner.say()
    with pytest.raises(RetinueError, match=r"has spent 0\.25"):
        await owner.say()
