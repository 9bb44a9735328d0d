"""`make chat` in a fresh clone with no key. The model, SmolLM2-135M, is too small to call tools."""

import json
import shutil
from pathlib import Path

import pytest

from tests.real.newcomer import Newcomer

pytestmark = pytest.mark.timeout(600)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {"RETINUE_LOCAL__MODELS": json.dumps([MODEL]), "RETINUE_MODEL__MAX_TOKENS": "48"}


def make_chat(user, message):
    return user.execute("make", "chat", f"MESSAGE={message}", cwd=user.clone)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    with Newcomer(tmp_path_factory.mktemp("user"), **SETTINGS) as user:
        user.venv = user.clone / ".venv"
        user.first_chat = make_chat(user, "What is the capital of France?")
        yield user


def test_the_local_model_is_named_and_answers(user):
    assert MODEL in user.first_chat.stderr
    assert "Paris" in user.first_chat.stdout


def test_the_clone_stays_clean(user):
    assert user.execute("git", "status", "--porcelain", cwd=user.clone).stdout == ""


def test_the_message_stays_text(user):
    message = """--it's "$5", $$HOME; $(shell touch ran) `touch ran` \\n # 100%\nand a line"""
    make_chat(user, message)
    latest = user.json("session", "list")["sessions"][0]["id"]
    assert user.json("session", "show", latest)["messages"][0]["text"] == message
    assert not (user.clone / "ran").exists()


def test_a_fact_outlives_the_daemon_and_stays_with_its_agent(user):
    user.run("memory", "add", fact := "My cat is called Marzipan.")
    user.run("agent", "create", "second")
    before = user.pid
    user.stop()
    assert fact in user.run("prompt").stdout
    assert "Marzipan" not in user.run("prompt", "-a", "second").stdout
    assert user.pid != before


def test_a_question_about_a_real_folder_runs_through_the_sandbox(user):
    folder = shutil.copytree(Path(json.__file__).parent, user.user / "json")
    user.run("kb", "add", "json", folder)
    answer = user.json("kb", "query", "json", "What is JSONDecodeError a subclass of?")
    assert answer["text"].strip()
    # The reply is sampled. If it happens to name files, those alone are its sources.
    cited = [name for name in answer["sources"] if name in answer["text"]]
    assert answer["sources"] == cited if cited else "decoder.py" in answer["sources"]
    assert all((folder / name).is_file() for name in answer["sources"])
