import sys
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from retinue.agents import Agent, open_profile
from retinue.agents.backends.anthropic import encoding
from retinue.agents.backends.hosted.backend import connect
from retinue.agents.backends.local.backend import LocalModel
from retinue.agents.backends.local.obtain import obtain
from retinue.agents.backends.local.server import Server, provider
from retinue.agents.backends.local.store import cache_folder, locate
from retinue.agents.backends.pool import Backends
from retinue.agents.backends.sending import Options
from retinue.agents.backends.wrappers import Retrying
from retinue.agents.base import extras
from retinue.agents.core.messages import Message, Text, Thinking
from retinue.agents.core.models import ModelInfo, Request
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.local import LocalSettings
from retinue.agents.settings.models import Choice
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError
from tests.support.standin import http_error, reply, tool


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
    backend = backends.get(Choice("local", "default"), Settings(local={"models": ["a.gguf"]}), {})
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(RetinueError, match=r"pip install '\.\[local\]'"):
        await backend.model(print)


async def test_a_refusal_that_keeps_coming_is_not_tried_without_end(api, tmp_path):
    api.script(*[http_error(500, message="This model does not support thinking")] * 5, "At last")
    client = await connect(replace(provider("dummy"), url=api.url))
    server = SimpleNamespace(
        window=8192, source=locate("a.gguf", tmp_path), in_use=lambda *_: nullcontext(client)
    )
    model = LocalModel(server, ModelInfo("a", 8192, retried=False), Settings())
    try:
        with pytest.raises(RetinueError, match="does not support thinking"):
            await Retrying(model, 60).respond(Request("", [Message("user", (Text("Hi"),))]), print)
    finally:
        await client.close()
    assert len(api.requests) == 2


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Puts a model in a scratch cache. Nothing else can be had."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(extras, "missing", lambda *_: None)

    def put(path):
        (file := cache_folder() / path).parent.mkdir(parents=True)
        file.touch()
        return file

    return put


async def test_whoever_has_the_earlier_default_keeps_it_and_is_told_once(cached, tmp_path):
    file = cached("HuggingFaceTB/SmolLM2-1.7B-Instruct/converted-Q8_0.gguf")
    cached(".tried/451725be127027a3")  # as the last release named it
    events, supervisor = [], Supervisor(tmp_path)
    for _ in range(2):
        source = await obtain(LocalSettings().models, tmp_path, supervisor, events.append)
        assert source.path == file
    (notice,) = events  # and no progress of a download
    assert "SmolLM2" in notice.text
    assert "local.models" in notice.text


@pytest.mark.parametrize(
    ("entry", "template", "small"),
    [
        ("HuggingFaceTB/SmolLM3-3B", "smollm3.jinja", False),
        ("~/smollm3-q4_k_m.gguf", "smollm3.jinja", False),
        ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "smollm2.jinja", True),
        ("o/r/Qwen3-4B.gguf", None, False),
    ],
)
def test_only_a_model_that_is_known_to_fail_gets_fewer_tools(entry, template, small):
    profile = locate(entry, Path("/home")).profile
    assert (profile.template, profile.small) == (template, small)


@pytest.fixture
def served_by_stand_in(api, agents, monkeypatch):
    """Configures a local model by its file's name, with the stand-in in llama.cpp's place."""

    @asynccontextmanager
    async def in_use(*_):
        yield (client := await connect(replace(provider("dummy"), url=api.url)))
        await client.close()

    monkeypatch.setattr(Server, "in_use", in_use)
    monkeypatch.setattr(extras, "missing", lambda *_: None)

    def configure(name):
        (agents.parent / name).touch()
        settings = f'model.backend = "local"\nlocal.models = ["{name}"]'
        (agents.parent / "config.toml").write_text(settings)
        return open_profile(agents / "main")

    return configure


@pytest.mark.parametrize("name", ["smollm2.gguf", "smollm3.gguf", "other.gguf"])
async def test_every_local_model_can_save_a_fact_in_any_language(served_by_stand_in, api, name):
    async with served_by_stand_in(name) as profile, Agent(profile) as agent:
        api.script(reply(tool("memory_write", content="Die Schwester heißt Annika.")))
        await agent.send("Merk dir, dass meine Schwester Annika heißt.")
        assert "Annika" in (profile.folder / "memory/MEMORY.md").read_text()
    offered = {spec["name"] for spec in api.requests[0]["tools"]}
    assert "memory_write" in offered
    assert ("task" in offered) == (name != "smollm2.gguf")


@pytest.mark.parametrize("quirks", [provider("").quirks, frozenset()], ids=["local", "any other"])
def test_unsigned_thinking_goes_back_only_to_the_local_server(quirks):
    thoughts = Thinking("Own"), Thinking("Foreign", "{}", origin="another")
    request = Request("", [Message("assistant", (*thoughts, Text("Hi")))])
    sent = str(encoding.body(request, Options("m", "", 9, quirks=quirks)))
    assert ("Own" in sent, "Foreign" in sent) == (bool(quirks), False)
