"""What the model is sent. Nothing is timed, so these use a stand-in that records requests."""

import json
from contextlib import contextmanager
from itertools import pairwise

from tests.bench.figures import Figure
from tests.support.api_rules import blocks_of
from tests.support.standin import StandIn, reply, tool

TURNS = 20


def fresh_size(home):
    with _recording(home) as api:
        home.connect().chat()
        (request,) = api.requests
    return Figure(len(_json(request["system"])) + len(_json(request["tools"])))


def broken_prefixes(home):
    """The agent saves a fact in every other turn, and its owner adds one before every fifth."""
    with _recording(home) as api:
        daemon, session = home.connect(), None
        for turn in range(TURNS):
            if turn % 5 == 4:
                daemon.call("memory/add", text=f"Parcel {turn} has arrived.")
            if turn % 2:
                api.script(reply(tool("memory_write", content=f"Shelf {turn} holds tea.")))
            session = daemon.chat(f"Message {turn}", session=session)["session"]
        assert daemon.call("memory/show")["text"].count("holds tea") == TURNS // 2
        sent = [_cached_form(request) for request in api.requests]
    return Figure(sum(not later.startswith(earlier) for earlier, later in pairwise(sent)))


@contextmanager
def _recording(home):
    with StandIn() as api:
        home.env["ANTHROPIC_BASE_URL"] = api.url
        yield api
        assert not api.rejected


def _cached_form(request):
    """A request in the order that the API caches it, less the breakpoints, which may move."""
    parts = [("tools", request["tools"]), ("system", request["system"])]
    parts += [(message["role"], message["content"]) for message in request["messages"]]
    return _json(request["model"]) + b"".join(
        _json([role, {key: value for key, value in block.items() if key != "cache_control"}])
        for role, content in parts
        for block in blocks_of(content)
    )


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
