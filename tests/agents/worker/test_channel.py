"""Whatever a worker sends, the daemon's side holds to its own rules."""

import asyncio
import contextlib
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.agents.knowledge.channel import BrokenWorker, exchange
from retinue.agents.knowledge.file_tools import Shell
from retinue.agents.knowledge.subagent import SubAgent
from retinue.agents.knowledge.workers import FileChange, _recording
from retinue.ipc.wire import RetinueError
from tests.agents.worker.test_workers import Journal
from tests.support.in_memory import Scripted

junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "é", "=", "\ud800", "\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("code"), inner),
    max_leaves=3,
)


def either(*good):
    return st.one_of(st.sampled_from(good), st.sampled_from(good[::-1]), junk)


def shaped(**fields):
    return st.fixed_dictionaries(fields)


paths = ("a.md", "../a.md", "/a.md", "a/../../b")
news = shaped(notes=either(""), results=either([], [{"id": "c0", "text": "x"}], [{"id": "c9"}]))
change = shaped(path=either(*paths), before=either(None, "YQ=="), after=either("YQ=="))
ending = shaped(stop=either("end", "max_steps"), sources=either(*([path] for path in paths)))
messages = st.one_of(
    shaped(method=st.just("model/respond"), params=news, id=junk),
    shaped(method=st.just("change/record"), params=change),
    shaped(method=either("shell/run", "model/respond", "change/retract"), params=junk),
    shaped(result=ending),
    shaped(error=junk),
    junk,
)
lines = messages.map(lambda message: json.dumps(message).encode()) | st.binary(max_size=8)
OPENING = b'{"method": "model/respond", "params": {"notes": "", "results": []}}'


class Sink(io.BytesIO):
    async def drain(self):
        pass


async def hear(sent, model, journal):
    reader = asyncio.StreamReader()
    reader.feed_data(b"".join(line + b"\n" for line in sent))
    reader.feed_eof()
    subagent = SubAgent("When?", model, (), steps=1)
    handlers = {"model/respond": subagent.respond, **_recording(journal)}
    return subagent.conclude(await exchange(reader, Sink(), {}, handlers, contextlib.nullcontext))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.booleans(), st.lists(lines, max_size=3))
def test_malformed_messages_end_in_a_plain_error_and_reach_nothing(opened, sent):
    model, journal = Scripted("May."), Journal()
    with contextlib.suppress(RetinueError, EOFError):
        answer = asyncio.run(hear([OPENING] * opened + sent, model, journal))
        assert answer.text == "May."
        assert set(answer.sources) <= {"a.md", "é", "=", "\ufffd"}
    assert len(model.requests) <= 1
    for change in journal:
        assert ".." not in change.path and not change.path.startswith("/")
        assert isinstance(change.after, bytes)


async def test_a_well_formed_exchange_gets_through():
    record = b'{"method":"change/record","params":{"path":"a","before":null,"after":"YQ=="}}'
    sent, journal = [OPENING, record, b'{"result": {"stop": "end", "sources": ["a"]}}'], Journal()
    assert (await hear(sent, Scripted("May."), journal)).sources == ["a"]
    assert journal == [FileChange("a", None, b"a")]


async def test_a_worker_runs_only_the_commands_that_the_model_gave():
    subagent = SubAgent("When?", Scripted([("shell", {"command": "ls"})]), [Shell], steps=2)
    await subagent.respond({"notes": "", "results": []})
    assert subagent.claim_command({"command": "ls"}) == "ls"
    for command in ("ls", "date"):
        with pytest.raises(BrokenWorker):
            subagent.claim_command({"command": command})
