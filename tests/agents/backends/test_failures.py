"""Failures that look like another kind, so that the usual remedy would do harm."""

import asyncio
import json

import pytest

from retinue.agents import Attachment, RetinueError
from tests.support.standin import APIS, Gate, http_error, page, raw

CROWDED = http_error(500, "server_error", "Context size has been exceeded.")


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def photo(number):
    return [Attachment(f"{number}.png", b"\x89PNG\r\n\x1a\n\0\0\0" + bytes([number]))]


@pytest.fixture(autouse=True)
def on_chat(api, owner):
    owner.configure(api.provider("p", "openai-chat"), cheap="p:m")


@pytest.fixture
def with_a_spare(api, other, owner):
    def configure(kind="openai-chat", **model):
        providers = api.provider("p", kind), other.provider("spare", "openai-chat")
        owner.configure(*providers, cheap="p:m", fallback=["spare:spare"], **model)

    return configure


@pytest.mark.parametrize(
    ("reason", "stop", "warning"),
    [
        ("content_filter: RECITATION", "refusal", "declined"),
        ("MAX_TOKENS", "max_tokens", "length limit"),
        ("sensitive", "end", "'sensitive'"),
    ],
)
async def test_a_reply_that_was_ended_early_never_passes_for_a_whole_one(
    api, owner, reason, stop, warning
):
    api.script(raw(chunk(content="Take two, but never"), chunk(reason)))
    assert (await owner.say()).stop_reason == stop and warning in owner.warnings


@pytest.mark.parametrize(
    "garbled",
    [
        raw(chunk(content="Set."), chunk("function_call_filter: MALFORMED_FUNCTION_CALL")),
        page(400, {"error": {"message": "Failed to call a function", "code": "tool_use_failed"}}),
        http_error(500, message="error parsing tool call: raw='My credit balance}', err=invalid"),
        http_error(500, message="Failed to parse input at pos 3: it must support images"),
    ],
    ids=["Gemini", "Groq", "Ollama", "llama.cpp"],
)
async def test_a_garbled_call_is_asked_for_three_times_and_its_words_teach_nothing(
    api, owner, garbled
):
    api.responder = lambda _: garbled
    with pytest.raises(RetinueError, match="tool call that could not be read"):
        await owner.say(attachments=photo(1))
    assert ["image_url" in str(body) for body in api.requests] == [True] * 3


async def test_the_owners_words_in_an_error_are_not_taken_for_the_servers(api, owner):
    echo = [{"loc": ["body", "messages"], "msg": "Invalid", "input": "My credit balance?"}]
    api.script(page(422, {"detail": echo}))
    with pytest.raises(RetinueError, match="The request to m was refused"):
        await owner.say("My credit balance?")


async def test_a_message_that_a_moderator_flags_blames_no_key_and_blocks_no_other(api, owner):
    flagged = http_error(403, message='m requires moderation. Your input was flagged for "x"')
    api.responder = lambda body: flagged if "Flagged" in str(body) else "ok"
    with pytest.raises(RetinueError, match="Change the message"):
        await owner.say("Flagged")
    assert (await owner.say()).text == "ok"


@pytest.mark.parametrize(("words", "is_kept"), [(1, True), (9000, False)])
async def test_a_window_that_other_calls_filled_costs_a_short_session_nothing(
    api, owner, words, is_kept
):
    api.pages = {"/props": {"default_generation_settings": {"n_ctx": 20_000}}}
    await owner.say("Locker 4711. " + "so " * words)
    api.script(CROWDED)
    await owner.say("Two")
    assert ("Locker 4711" in str(api.requests[-1])) == is_kept


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (http_error(413, message="Too large on tokens per minute (TPM)"), "model.max_tokens"),
        (http_error(500, message="model requires more system memory (7 GiB)"), "smaller model"),
    ],
    ids=["allowance", "memory"],
)
async def test_what_no_retry_can_mend_goes_to_the_fallback_at_once(
    api, owner, with_a_spare, failure, advice
):
    with_a_spare()
    api.responder = lambda _: failure
    assert ((await owner.say()).model, len(api.requests)) == ("spare", 1)
    assert advice in owner.warnings


@pytest.mark.parametrize("kind", APIS)
@pytest.mark.parametrize(
    "said",
    [
        "max_tokens: 16000 > 8192, which is the maximum for m-9000 (request 12000ab)",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
    ],
)
async def test_the_longest_reply_that_a_refusal_names_is_kept(api, owner, kind, said):
    def limit(body):
        return body.get("max_tokens") or body["max_output_tokens"]

    api.has_models_api = False
    owner.configure(api.provider("p", kind), cheap="p:m")
    api.responder = lambda body: http_error(400, message=said) if limit(body) > 8192 else "ok"
    await owner.say()
    await owner.say()
    assert [*map(limit, api.requests)] == [16000, 8192, 8192]


async def test_a_limit_on_images_drops_the_older_one(api, owner):
    refusal = http_error(400, message="At most 1 image(s) may be provided in one request.")
    api.responder = lambda body: refusal if json.dumps(body).count("base64") > 1 else "ok"
    await owner.say(attachments=photo(1))
    first = api.requests[0]["messages"][-1]["content"]
    await owner.say(attachments=photo(2))
    (image,) = (part for part in first if part["type"] == "image_url")
    assert "base64" in str(api.requests[-1]) and str(image) not in str(api.requests[-1])
    assert "Older images" in owner.warnings


@pytest.mark.parametrize(
    ("kind", "beat"),
    [
        ("anthropic", {"type": "ping"}),
        ("openai-chat", chunk()),
        ("openai-responses", {"type": "keepalive"}),
    ],
)
async def test_heartbeats_prolong_the_wait_but_not_for_ever(api, owner, with_a_spare, kind, beat):
    with_a_spare(kind)
    await owner.say()
    with_a_spare(kind, silence_seconds=0.3)
    gates = [Gate() for _ in range(100)]
    api.script(raw(*(event for gate in gates for event in (beat, gate))))
    turn = asyncio.create_task(owner.say())
    for gate in gates:
        await asyncio.wait([turn], timeout=0.1)
        gate.open()
        if turn.done():
            break
    assert (await turn).model == "spare" and 9 < gates.index(gate) < 99
