"""`@file:`, `@folder:` and `@diff`."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.ipc.cli.chat import referenced
from retinue.ipc.cli.chat.references import Reference, find
from retinue.ipc.wire import RetinueError
from tests.ipc.terminal import ENTER, Terminal, env_of
from tests.support.home import sent

KEY = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


def put(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def git(*args):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {name: os.environ[name] for name in ("PATH", "HOME")}
    return subprocess.run(["git", *author, *args], env=env, check=True, capture_output=True).stdout


def commit(files):
    put(files)
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")


def text_of(message):
    return "".join(attachment["text"] for attachment in referenced.attachments(message))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("See @file:a.py, and @file:a.py.", [("file", "a.py", None)]),
        ("(@file:a(1).py:10-25)?", [("file", "a(1).py", (10, 25))]),
        ("@file:'my notes.md':7!", [("file", "my notes.md", (7, 7))]),
        ("@folder:., @folder:../..", [("folder", ".", None), ("folder", "../..", None)]),
        ("看看@file:笔记.md，好吗", [("file", "笔记.md", None)]),
        ("Review @diff.", [("diff", "", None)]),
        ("me@diff.org é@diff.org me@file:x @different @diff-bot https://x.test/@diff", []),
        ("`@diff` \\@diff ```\n@file:JvmName\n``` @file: x", []),
    ],
)
def test_references_are_told_from_prose(message, expected):
    assert find(message) == expected


paths = st.text(st.sampled_from("ab1 ./:-@()\"'é笔，?"), min_size=1)
ranges = st.none() | st.tuples(st.integers(1, 999), st.integers(1, 999))
any_reference = st.just(Reference("diff")) | st.builds(
    Reference, st.sampled_from(["file", "folder"]), paths, ranges
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(any_reference, unique=True, max_size=3), st.sampled_from(["{}", "({})", "{},"]))
def test_any_reference_is_read_back_from_a_sentence(written, setting):
    assert find(" or me@diff.org\n".join(map(setting.format, written))) == written


def test_only_the_owners_typing_is_expanded(agent, api, tmp_path):
    put({"a b.txt": "one\r\ncafé\r\nthree\r\n".encode("utf-16"), "other": "private"})
    put({"attached": "@file:other"})
    typed = 'Read @file:"a b.txt":2-2.'
    done = agent.json("chat", "--attach", "attached", typed, input="@file:other", cwd=tmp_path)
    agent.run("chat", "-c", input="@file:other", cwd=tmp_path)
    request = sent(api.requests[-1])
    assert "café" in request and "three" not in request and "private" not in request
    session = agent.call("session/show", session=done["session"])
    assert session["marked"] and session["messages"][0]["text"] == typed


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("@file:.env", "credentials"),
        ("@file:link", "credentials"),
        ("@file:keys/config", "credentials"),
        ("@folder:keys", "credentials"),
        ("@file:pem:2", "private key"),
        ("@file:fifo", "not a regular file"),
        ("@file:binary", "not text"),
        ("@file:gone", "No such file"),
        ("@folder:gone", "no such folder"),
        ("@file:.", "@folder:"),
        ("@file:half:2-3", "within lines 1-1"),
        ("@file:half @file:./half", "200,000 characters"),
        ("@file:huge", "200,000 characters"),
        ("@diff", "git failed"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(message, cause):
    put({".env": "x", ".ssh/config": "x", "pem": KEY, "half": "x" * 100_001, "huge": ""})
    put({"binary": b"\x7fELF\x02\x01\x01" + bytes(100)})
    os.truncate("huge", 2**36)
    os.symlink(".env", "link")
    os.symlink(".ssh", "keys")
    os.mkfifo("fifo")
    with pytest.raises(RetinueError, match=cause):
        referenced.attachments(message)


def test_a_folder_gives_its_text_and_names_what_it_leaves_out(capsys):
    put({"p/a.md": "first", "p/sub/b.md": "second", "p/.env": "SECRET", "outside": "SECRET"})
    put({"p/binary": bytes(100), "p/.aws/config": "SECRET"})
    os.symlink("../outside", "p/link")
    os.mkfifo("p/fifo")
    assert text_of("@folder:p") == "==> a.md <==\nfirst\n\n==> sub/b.md <==\nsecond\n\n"
    assert ".env, binary, fifo, link" in capsys.readouterr().err
    put({f"p/many/{number}": "" for number in range(referenced.MAX_FILES)})
    with pytest.raises(RetinueError, match="500 files"):
        text_of("@folder:p")


def test_a_folder_in_a_repository_leaves_out_what_git_ignores():
    commit({".gitignore": "build/", "p/a": "tracked", "p/build/b": "generated"})
    put({"p/new": "untracked"})
    assert text_of("@folder:p").split()[3::4] == ["tracked", "untracked"]
    assert "generated" in text_of("@folder:p/build")


def test_a_diff_has_every_change_but_those_to_credentials(capsys):
    commit({"a": "1\n", "sub/b": "1\n", "sub/.env": "1\n", "old.env": "SECRET\n" * 9, "pem": ""})
    with pytest.raises(RetinueError, match="no change"):
        text_of("@diff")
    git("mv", "old.env", "renamed")
    put({"a": "staged\n", "renamed": "SECRET\n" * 10})
    git("add", ".")
    put({"sub/b": "café\n".encode("cp1252"), "sub/.env": "SECRET\n", "pem": KEY})
    os.chdir("sub")
    diff = text_of("@diff")
    assert "+staged" in diff and "+café" in diff and "SECRET" not in diff and "AAAA" not in diff
    assert "old.env, renamed, sub/.env, pem" in capsys.readouterr().err


def test_a_diff_works_before_the_first_commit():
    put({"a": "first\n"})
    git("init")
    git("add", "a")
    assert "+first" in text_of("@diff")


@pytest.mark.parametrize(
    "key",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.x.textconv",
        "filter.a=b.clean",
        "filter.a=b.process",
    ],
)
def test_a_repositorys_configuration_runs_nothing(key):
    commit({"a": "old\n", ".gitattributes": "a diff=x filter=a=b\n"})
    put({"a": "new\n"})
    git("config", key, "touch ran; true")
    assert "+new" in text_of("@diff @folder:.")
    assert not os.path.exists("ran")
    subprocess.run(["git", "diff"], capture_output=True)
    assert os.path.exists("ran")


def test_a_partial_clone_fetches_nothing(tmp_path):
    commit({"a": "old\n"})
    blob = git("rev-parse", "HEAD:a").decode().strip()
    os.remove(f".git/objects/{blob[:2]}/{blob[2:]}")
    put({"a": "new\n"})
    git("config", "remote.origin.url", str(tmp_path))
    git("config", "remote.origin.promisor", "true")
    git("config", "remote.origin.uploadpack", "touch ran; false")
    with pytest.raises(RetinueError, match="git failed"):
        text_of("@diff")
    assert not os.path.exists("ran")
    with pytest.raises(subprocess.CalledProcessError):
        git("diff")
    assert os.path.exists("ran")


def test_tab_completes_a_path_and_a_bad_reference_sends_nothing(agent, api):
    put({"my notes/tea time.md": "Steep for three minutes."})
    with Terminal(env_of(agent), "chat") as terminal:
        terminal.send("Read @file:gone")
        terminal.wait_for("gone cannot be read")
        terminal.wait_for_prompt()
        terminal.type("Read @file:my\t")
        terminal.wait_for('@file:"my notes/')
        terminal.type("\t")
        terminal.wait_for('@file:"my notes/tea time.md"')
        terminal.type(ENTER)
        terminal.wait_for("% of context")
    [request] = api.requests
    assert "three minutes" in sent(request)
