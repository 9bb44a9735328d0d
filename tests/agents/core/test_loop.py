"""The loop alone, on a model in memory."""

import asyncio

import pytest

from retinue.agents.core.loop import Loop
from retinue.agents.core.messages import Notice, Text, Thinking, ToolCall, ToolResult
from retinue.agents.core.models import Overflow, Reply
from retinue.agents.turn.run import side_by_side
from retinue.ipc.wire import RetinueError
from tests.support.in_memory import Chat, Scripted, Tools

CHECK = [("check", {})]


class Rig:
    def __init__(self, *steps, chat=None, **tools):
        self.model, self.chat, self.events = Scripted(*steps), chat or Chat(), []
        self.tools = Tools(check=lambda: "ok", edit=lambda line: "Changed.", **tools)

    async def run(self, steps=40):
        return await Loop(self.model, self.chat, self.tools, self.events.append, side_by_side).run(
            steps
        )

    def of_type(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


async def test_each_step_is_told_of_and_the_model_reads_its_results():
    rig = Rig(CHECK, "Done.")
    assert await rig.run() == "end"
    assert rig.events == [ToolCall("c0", "check", {}), ToolResult("c0", "ok"), Text("Done.")]
    assert rig.model.last_read == ["ok"]


async def test_a_second_loop_goes_on_where_the_first_stopped():
    rig = Rig(CHECK, "Done.")
    assert await rig.run(steps=1) == "max_steps"
    assert "limits.steps" in rig.of_type(Notice)[0].text
    assert await rig.run(steps=1) == "end"
    assert [message.role for message in rig.chat.messages] == ["user", "assistant"] * 2


async def test_different_edits_each_followed_by_the_same_check_are_no_loop():
    steps = [step for line in range(12) for step in ([("edit", {"line": line})], CHECK)]
    assert await Rig(*steps, "Done.").run() == "end"


@pytest.mark.parametrize("period", [1, 2, 3])
async def test_a_circle_of_calls_that_learn_nothing_is_stopped(period):
    rig = Rig(*([("edit", {"line": step % period})] for step in range(40)))
    assert await rig.run() == "max_steps"
    assert len(rig.model.requests) == 5 * period
    assert "edit gave the same result" in rig.of_type(Notice)[0].text


async def test_polling_goes_on_while_the_result_changes():
    counts = iter(range(100))
    rig = Rig(*[[("poll", {})]] * 12, "Done.", poll=lambda: str(next(counts)))
    assert await rig.run() == "end"


async def test_an_invalid_call_is_answered_and_not_run_while_its_neighbour_is():
    calls = ToolCall("bad", "edit", {}), ToolCall("good", "check", {})
    rig = Rig(Reply(calls, invalid={"bad": "Not JSON."}), "Done.")
    await rig.run()
    assert rig.of_type(ToolResult) == [
        ToolResult("bad", "Not JSON.", True),
        ToolResult("good", "ok"),
    ]


async def test_a_tools_error_is_for_the_model_to_read():
    def fail():
        raise RetinueError("refused", "No.")

    rig = Rig([("fail", {})], "Sorry.", fail=fail)
    assert await rig.run() == "end"
    assert rig.of_type(ToolResult) == [ToolResult("c0", "No.", True)]


async def test_only_neighbouring_parallel_calls_overlap():
    both, order = asyncio.Barrier(2), []

    async def read():
        await both.wait()
        order.append("read")
        return "text"

    def write():
        order.append("write")
        return "done"

    calls = [(name, {}) for name in ("read", "read", "write", "read", "read")]
    await Rig(calls, "Done.", read=read, write=write).run()
    assert order == [name for name, _ in calls]


async def test_a_failure_beside_other_calls_comes_out_bare():
    class FullDisk(Chat):
        async def add_result(self, result):
            raise RetinueError("storage", "The disk is full.")

    async def read():
        return "text"

    with pytest.raises(RetinueError, match="disk is full"):
        await Rig([("read", {})] * 2, chat=FullDisk(), read=read).run()


async def test_a_rejected_request_is_made_again_once_it_has_shrunk():
    class Shrinking(Chat):
        async def shrink(self, error):
            self.messages.pop()

    rig = Rig(Overflow("overflow", "Too long."), "Fits.", chat=Shrinking())
    assert await rig.run(steps=1) == "end"
    assert [len(request.messages) for request in rig.model.requests] == [1, 0]


@pytest.mark.parametrize(
    ("reply", "kept", "remark"),
    [
        (Reply((Thinking("Hm."), Text(" \n"))), (), "empty"),
        (Reply((Text("Half"), Thinking("Hm.")), "max_tokens"), (Text("Half"),), "length limit"),
        (Reply((), "refusal", reason="It is about locks."), (), "It is about locks."),
    ],
)
async def test_only_what_can_be_sent_back_is_kept_and_the_owner_is_told(reply, kept, remark):
    rig = Rig(reply)
    assert await rig.run() == reply.stop
    assert rig.chat.messages[-1].blocks == kept
    assert remark in rig.of_type(Notice)[0].text
