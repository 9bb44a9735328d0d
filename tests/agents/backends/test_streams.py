"""Streams as real servers send them, which is seldom as the API's maker does."""

import json
import random
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from retinue.agents.backends.anthropic import encoding as messages
from retinue.agents.backends.anthropic.stream import MessagesAssembler
from retinue.agents.backends.chat import encoding as chat
from retinue.agents.backends.chat.stream import ChatAssembler
from retinue.agents.backends.failures import Advice, CallFailed
from retinue.agents.backends.responses import encoding as responses
from retinue.agents.backends.responses.stream import ResponsesAssembler
from retinue.agents.backends.schemas import portable
from retinue.agents.backends.sending import Options
from retinue.agents.core.messages import Image, Message, Text, Thinking, ToolCall, ToolResult
from retinue.agents.core.models import Overflow, Request, ToolSpec, Transient, Unavailable, Usage
from tests.support import standin
from tests.support.anthropic_standin import Messages
from tests.support.openai_standin import Chat, Responses

HELLO = Message("user", (Text("Hello"),))
SIGNED = {"google": {"thought_signature": "sig"}}


def read(assembler, *events):
    for event in events:
        assembler.feed(event if isinstance(event, str) else json.dumps(event))
    return assembler.finish()


def chunks(*deltas, finish="stop", then=()):
    events = [{"choices": [{"delta": delta}]} for delta in deltas]
    last = {"choices": [{"delta": {}, "finish_reason": finish}]}
    return read(ChatAssembler(lambda _: None, "p:m"), *events, last, *then)


def piece(name=None, arguments=None, **more):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **more}]}


def handed_back(encoding, reply, origin="p:m", quirks=()):
    request = Request("", [HELLO, Message("assistant", reply.blocks)])
    body = encoding.body(request, Options("m", origin, 100, quirks=set(quirks)))
    return (body.get("messages") or body["input"])[1:]


A, B = '{"n": 1}', '{"n": 2}'


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("f", A, id="a"), piece("f", B, id="b")],
        [piece("f", A, id="a", index=0), piece("f", B, id="b", index=0)],
        [piece("f", A, id=""), piece("f", B, id="")],
        [piece("f", {"n": 1}, id="a", index=0), piece("f", {"n": 2}, id="a", index=1)],
        [
            piece("f", id="a", index=0),
            piece("f", id="b", index=1),
            piece(None, B, index=1),
            piece(None, A, index=0),
        ],
        [
            piece("f", A[:3], id="a"),
            piece("f", A[3:], id="a"),
            piece("f", B[:3], id="b"),
            piece(None, B[3:]),
        ],
        [
            piece("f", A[:3], id="a", index=0),
            piece("", A[3:], id="x", index=0),
            piece("f", B, id="b", index=1),
        ],
    ],
    ids=["no index", "one index", "no id", "one id", "interleaved", "repeats", "an id a piece"],
)
def test_calls_are_told_apart_however_they_are_numbered(pieces):
    calls = chunks(*pieces).blocks
    assert [(call.name, call.input) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    assert all(call.id for call in calls)


def test_a_name_may_come_in_pieces():
    (call,) = chunks(piece("memory", id="a", index=0), piece("_read", "", index=0)).blocks
    assert call == ToolCall("a", "memory_read", {})


def test_reasoning_goes_back_in_its_own_field_to_its_own_model():
    reply = chunks({"reasoning_content": "Hm", "reasoning": "Hm"}, piece("f", A, id="a"))
    assert handed_back(chat, reply)[0]["reasoning_content"] == "Hm"
    assert "reasoning_content" not in handed_back(chat, reply, "q:m")[0]
    assert handed_back(chat, reply, "q:m", ["pads_reasoning"])[0]["reasoning_content"] == ""
    assert [block["type"] for block in handed_back(messages, reply)[0]["content"]] == ["tool_use"]


def test_reasoning_details_are_merged_and_keep_their_late_signature():
    def detail(**fields):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}

    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    pieces = detail(text="a", signature=""), detail(text="b"), detail(signature="s")
    reply = chunks(*pieces, *[{"reasoning_details": [sealed]}] * 2, {"content": "Hi"})
    merged = detail(text="ab", signature="s")["reasoning_details"]
    assert handed_back(chat, reply)[0]["reasoning_details"] == [*merged, sealed, sealed]


def test_reasoning_between_tags_is_no_part_of_the_reply_wherever_the_pieces_are_cut():
    chance = random.Random(7)
    for whole, thought, said in [
        ("\n<think>a < b</think>\n\nUse <think>.", "a < b", "Use <think>."),
        ("<think>Cut </thi", "Cut </thi", ""),
        (" <thin> is no <think>", "", " <thin> is no <think>"),
        ("<", "", "<"),
    ] * 20:
        cuts = [0, *sorted(chance.choices(range(len(whole)), k=5)), None]
        reply = chunks(*({"content": whole[a:b]} for a, b in pairwise(cuts)))
        found = {type(block): block.text for block in reply.blocks}
        assert (found.get(Thinking, ""), found.get(Text, "")) == (thought, said)
    reply = chunks({"content": "<think>Hm</think>Hi"})
    own, foreign = (handed_back(chat, reply, to)[0]["content"] for to in ("p:m", "q:m"))
    assert (own, foreign) == ("<think>Hm</think>\n\nHi", "Hi")


def test_geminis_signature_returns_on_its_call_and_a_foreign_call_is_excused():
    reply = chunks(piece("f", A, id="a", extra_content=SIGNED), piece("f", B, id="b"))
    own, foreign = (handed_back(chat, reply, to, ["signs_calls"])[0] for to in ("p:m", "q:m"))
    assert [call.get("extra_content") for call in own["tool_calls"]] == [SIGNED, None]
    assert "skip_thought_signature_validator" in str(foreign["tool_calls"][0])


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_cache_hit_tokens": 4, "prompt_tokens_details": None}, Usage(6, 2, 4)),
        ({"total_tokens": 50}, Usage(10, 40)),
    ],
)
def test_usage_is_read_in_each_dialect(usage, counted):
    last = {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 2, **usage}}
    assert chunks({"content": "Hi"}, then=[last]).usage == counted


@pytest.mark.parametrize("form", [Messages, Chat, Responses])
def test_nothing_that_follows_a_whole_reply_spoils_it_and_no_part_passes_for_one(form):
    kind = {Messages: MessagesAssembler, Chat: ChatAssembler, Responses: ResponsesAssembler}[form]
    script = standin.reply("Hi", standin.tool("f", n=1), usage={"input_tokens": 1})
    events = list(form.events({"model": "m"}, script))
    whole = read(kind(lambda _: None), *events, "[DONE]", "junk", {"error": {"message": "late"}})
    assert (whole.blocks[-2], whole.blocks[-1].input) == (Text("Hi"), {"n": 1})
    for end in range(len(events) - 1 - (form is Chat)):
        with pytest.raises(CallFailed):
            read(kind(lambda _: None), *events[:end], "[DONE]")


@pytest.mark.parametrize("kind", [ChatAssembler, ResponsesAssembler])
def test_an_event_of_any_shape_is_skipped_or_fails_the_call(kind):
    script = standin.reply(
        standin.thinking("Hm"), "Hi", standin.tool("f"), usage={"input_tokens": 1}
    )
    form, chance = Chat if kind is ChatAssembler else Responses, random.Random(7)

    def spoiled(value):
        if chance.random() < 0.03:
            return chance.choice([None, 1, "x", [], {}, [1], {"a": 1}])
        if isinstance(value, dict):
            return {key: spoiled(each) for key, each in value.items()}
        return [*map(spoiled, value)] if isinstance(value, list) else value

    outcomes = set()
    for _ in range(300):
        events = form.events({"model": "m", "stream_options": {"include_usage": True}}, script)
        try:
            outcomes.add(read(kind(lambda _: None), *map(spoiled, events)).stop)
        except CallFailed:
            outcomes.add("failed")
    assert outcomes >= {"end", "failed"}


@pytest.mark.parametrize(
    ("kind", "event"),
    [
        (ChatAssembler, {"error": {"code": 402, "message": "Gone"}, "choices": []}),
        (ChatAssembler, {"choices": [{"finish_reason": "error", "error": {"message": "Gone"}}]}),
        (ChatAssembler, {"object": "error", "message": "Gone", "code": 500}),
        (ResponsesAssembler, {"type": "error", "code": "server_error", "message": "Gone"}),
    ],
)
def test_an_error_inside_a_stream_is_raised_with_its_words(kind, event):
    with pytest.raises(CallFailed) as caught:
        read(kind(print), event)
    assert caught.value.detail == "Gone"


def finished(*items, used=1):
    usage = {"input_tokens": 1, "output_tokens": used}
    end = {"type": "response.completed", "response": {"output": list(items), "usage": usage}}
    return read(ResponsesAssembler(lambda _: None, "p:m", 100), end)


def test_a_phase_goes_back_and_reasoning_that_was_not_sealed_does_not():
    said = {"type": "message", "id": "m", "phase": "commentary", "content": [{"text": "Hi"}]}
    (item,) = handed_back(responses, finished({"type": "reasoning", "id": "r"}, said))
    assert (item["phase"], "id" in item) == ("commentary", False)


def test_a_reply_that_filled_its_limit_is_cut_though_it_says_completed():
    reply = finished({"type": "function_call", "name": "f", "arguments": A}, used=100)
    assert (reply.stop, reply.blocks) == ("max_tokens", ())


def test_ids_of_any_origin_and_a_tools_image_fit_every_api():
    ids = "functions.note:0", "x" * 70
    asked = Message("assistant", tuple(ToolCall(id, "note", {}) for id in ids))
    results = [Message("user", (ToolResult(id, "A"), Image("image/png", "AAAA"))) for id in ids]
    for encoding, form in (messages, Messages), (chat, Chat), (responses, Responses):
        form.check(
            body := encoding.body(Request("", [HELLO, asked, *results]), Options("m", "", 9))
        )
        assert ("functions.note" in str(body), "AAAA" in str(body)) == (form is not Messages, True)


def test_a_schema_loses_its_references_and_gains_items():
    node = {
        "type": "object",
        "properties": {"next": {"$ref": "#/$defs/N"}, "$ref": {"type": "array"}},
    }
    schema = {"$defs": {"N": node}, "anyOf": [{"properties": {"n": {"$ref": "#/$defs/N"}}}]}
    unfolded = {"next": {}, "$ref": {"type": "array", "items": {}}}
    assert portable(ToolSpec("tree", "", schema)) == {
        "type": "object",
        "properties": {"n": {"type": "object", "properties": unfolded}},
    }


@pytest.mark.parametrize(
    ("said", "window"),
    [
        ("The maximum context length is 10000 tokens. However, you requested 12000", 10_000),
        ("prompt is too long: 213462 tokens > 200000 maximum", 200_000),
        (
            "input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
            1_048_575,
        ),
        ("The prompt (length 9000) is longer than the maximum model length of 8192", 8192),
        ("request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("This model's maximum prompt length is 131,072 but the request contains 537812", 131_072),
        ("The number of tokens to keep is greater than the context length", None),
        ("Your input exceeds the context window of this model", None),
        ("Please reduce the length of the messages or completion", None),
        ("Input is too long for requested model", None),
    ],
)
def test_an_overflow_is_known_in_each_servers_words(said, window):
    failure = CallFailed.from_body({"error": {"message": said}}, 400)
    assert (type(failure.explain("m", Advice(""))), failure.window) == (Overflow, window)


@pytest.mark.parametrize("status", [413, 429])
def test_a_rate_limit_is_no_overflow(status):
    said = "Too many tokens per minute (TPM): Limit 6000. Please reduce the length of the prompt."
    assert not CallFailed.from_body({"error": {"message": said}}, status).is_overflow


def test_a_wait_is_read_wherever_a_server_asks_for_it():
    geminis = [{"error": {"message": "Slow down", "details": [{}, {"retryDelay": "45.5s"}]}}]
    assert CallFailed.from_body(geminis, 429).retry_after == 45.5
    dated = {"retry-after": formatdate(time.time() + 7200, usegmt=True)}
    assert 3600 < CallFailed.from_body("Slow down", 429, dated).retry_after <= 7200
    assert CallFailed.from_body("Slow down", 429, {"retry-after": "soon"}).retry_after == 0


@pytest.mark.parametrize(
    ("status", "said", "advice", "kind"),
    [
        (403, "Key limit exceeded (total limit)", "wants payment", Unavailable),
        (404, "No endpoints found that support tool use", "cannot call tools", None),
        (500, "tools param requires --jinja flag", "cannot call tools", None),
        (400, "x/y is not a valid model ID", "does not know the model", None),
        (520, "unknown error", "Try later", Transient),
    ],
)
def test_a_failure_is_known_by_its_cause_under_any_status(status, said, advice, kind):
    error = CallFailed.from_body({"error": said}, status).explain("m", Advice("Try later"))
    assert advice in str(error)
    assert type(error) is kind if kind else not isinstance(error, Unavailable)
