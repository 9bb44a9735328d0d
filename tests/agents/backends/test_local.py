import sys
from pathlib import Path

import pytest

from retinue.agents.backends.anthropic.encoding import wire_request
from retinue.agents.backends.local.cues import with_cues
from retinue.agents.backends.local.store import locate
from retinue.agents.backends.pool import Backends
from retinue.agents.core.messages import Context, Message, Text, ToolCall, ToolResult
from retinue.agents.core.models import Request, ToolSpec
from retinue.agents.knowledge.file_tools import READING
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError

TOOLS = [
    ToolSpec("memory_write", "", {}),
    ToolSpec("kb_query", "", {"properties": {"kb": {"enum": ["house"]}}}),
]


@pytest.mark.parametrize(
    ("entry", "path", "repo"),
    [
        ("/srv/a.gguf", "/srv/a.gguf", None),
        ("~/models/a.gguf", "/user/models/a.gguf", None),
        ("models/a.gguf", "/home/models/a.gguf", None),
        ("./our/models/a.gguf", "/home/our/models/a.gguf", None),
        ("o/r/../../a.gguf", "/home/o/r/../../a.gguf", None),
        ("o/r/q4/a.gguf", "/user/.cache/retinue/models/o/r/q4/a.gguf", "o/r"),
        ("o/r-1.7B", "/user/.cache/retinue/models/o/r-1.7B/converted-Q8_0.gguf", "o/r-1.7B"),
    ],
)
def test_an_entry_is_a_path_or_a_hub_model(monkeypatch, entry, path, repo):
    monkeypatch.setenv("HOME", "/user")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    source = locate(entry, Path("/home"))
    assert (source.path, source.repo) == (Path(path), repo)


async def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    backends = Backends(Supervisor(tmp_path), tmp_path)
    backend = backends.get("local", Settings(local={"models": ["a.gguf"]}), {})
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(RetinueError, match=r"pip install '\.\[local\]'"):
        await backend.model("cheap", print)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("Remember that my cat is called Miso.", ["memory_write"]),
        ("My flight is at six. Don’t forget!", ["memory_write"]),
        ("Could you note that I like tea?", ["memory_write"]),
        ("Do you remember my cat's name?", []),
        ("Can you remember what I said?", []),
        ("What is the capital of France?", []),
        ("Look in House: when was the boiler serviced?", ["kb_query"]),
    ],
)
def test_smollm_is_offered_the_tool_that_was_asked_for(words, offered):
    request = with_cues(Request("", [Message("user", (Text(words),))], TOOLS))
    assert [tool.name for tool in request.tools] == offered


def test_smollm_reads_a_result_as_text_and_must_then_answer():
    messages = [
        Message("user", (Context("It is noon."), Text("Remember: tea."))),
        Message("assistant", (ToolCall("1", "memory_write", {"content": "tea"}),)),
        Message("user", (ToolResult("1", "Saved."),)),
    ]
    sent = wire_request(with_cues(Request("", messages, TOOLS)))
    (message,) = sent["messages"]
    asked, result = (block["text"] for block in message["content"])
    assert (asked, sent["tools"]) == ("Remember: tea.", [])
    assert "Saved." in result


def test_a_sub_agent_that_has_its_passages_is_offered_no_reading_tool():
    question = Text("Which formats?")
    with_passages = Message("user", (Context("Passages", "attachment"), question))
    reading = [kind.spec() for kind in READING]
    assert with_cues(Request("", [with_passages], reading)).tools == []
    assert with_cues(Request("", [Message("user", (question,))], reading)).tools == reading
