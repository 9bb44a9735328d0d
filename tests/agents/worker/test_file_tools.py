import json
import os
import re
import subprocess
from contextlib import nullcontext
from dataclasses import asdict

import pytest

from retinue.agents.knowledge.file_tools import READING, WRITING
from retinue.agents.worker.editing import MAX_WRITE
from retinue.agents.worker.files import Files
from retinue.ipc.wire import RetinueError
from tests.agents.worker.samples import docx, pdf, put

DUMMY_KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'A' * 70}\nhunter2\n"


@pytest.fixture
def tool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def tool(name, write=False, record=lambda *change: nullcontext(), **given):
        kind = next(kind for kind in (*READING, *WRITING) if kind.tool == f"file_{name}")
        return Files(record, write=write, knowledge_base=True).run(
            kind.tool, dict(kind.check(given))
        )

    return tool


def failure(tool, name, **given):
    with pytest.raises(RetinueError) as caught:
        tool(name, **given)
    return f"{caught.value.kind}: {caught.value}"


def test_the_five_specs_stay_small():
    sent = [asdict(kind.spec()) for kind in (*READING, *WRITING)]
    assert len(sent) == 5
    assert len(json.dumps(sent)) < 1500


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_searched_and_edited_however_it_was_saved(tool, tmp_path, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    put(tmp_path, {"a.csv": saved("name;price\nCafé;5 €\n")})
    assert tool("read", path="a.csv") == "1: name;price\n2: Café;5 €"
    assert "a.csv:2: Café;5 €" in tool("search", query="cafe")
    tool("edit", path="a.csv", old="price\nCafé", new="cost\nThé")
    assert (tmp_path / "a.csv").read_bytes() == saved("name;cost\nThé;5 €\n")


def test_an_edit_leaves_mixed_line_endings_elsewhere_alone(tool, tmp_path):
    put(tmp_path, {"a.md": "one\ntwo\r\nthree\r\nfour\nfive"})
    tool("edit", path="a.md", old="three", new="3")
    assert (tmp_path / "a.md").read_bytes() == b"one\ntwo\r\n3\r\nfour\nfive"


def test_following_the_page_hints_yields_the_whole_file(tool, tmp_path):
    lines = [f"line {n}" for n in range(3000)] + ["x" * 40_000, "end"]
    put(tmp_path, {"long.txt": "\n".join(lines)})
    seen, place = {}, {}
    while place is not None:
        page = tool("read", path="long.txt", **place)
        assert len(page) < 17_000
        for number, text in re.findall(r"^(\d+): (.*)$", page, re.MULTILINE):
            seen[number] = seen.get(number, "") + text
        place = dict(re.findall(r"(line|column)=(\d+)", page)) or None
    assert list(seen.values()) == lines


def test_documents_and_web_pages_are_read_as_their_text(tool, tmp_path):
    row = "<tr><tc><p><r><t>Rent</t></r></p></tc><tc><p><r><t>900</t></r></p></tc></tr>"
    word = f"<p><r><t>Le</t></r><r><t>ase</t></r><del><r><t>x</t></r></del></p><tbl>{row}</tbl>"
    html = "<script>let a</script>\n<p>Caf&eacute; <b>op</b>ens</p>"
    put(tmp_path, {"a.pdf": pdf("One", "Boiler"), "a.docx": docx(word), "a.html": html})
    assert tool("read", path="a.pdf") == "1: [page 1]\n2: One\n3: [page 2]\n4: Boiler"
    assert tool("read", path="a.docx") == "1: Lease\n2: | Rent | 900 |"
    assert tool("read", path="a.html") == "1: \n2: Café opens"
    assert "<b>op</b>" in tool("read", path="a.html", write=True)
    found = tool("search", query="boiler rent cafe")
    assert all(place in found for place in ("a.pdf:4:", "a.docx:2:", "a.html:2:"))


def test_what_cannot_be_read_is_named_and_never_hangs(tool, tmp_path):
    put(tmp_path, {"blob": b"\x7fELF\0\0\0\0", "bad.pdf": "no", "scan.pdf": pdf(""), "a.md": "hi"})
    os.mkfifo("pipe")
    os.mkfifo(".gitignore")
    assert "binary file of 8 bytes" in failure(tool, "read", path="blob")
    assert "damaged" in failure(tool, "read", path="bad.pdf")
    assert "OCR" in failure(tool, "read", path="scan.pdf")
    assert "pipe or device" in failure(tool, "read", path="pipe")
    assert "pipe or device" in failure(tool, "write", path="pipe", content="x")
    assert re.search(r"a.md:1: hi.*5 not searched.*bad.pdf", tool("search", query="hi"), re.DOTALL)


def kept_by_git(folder):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], env=env, check=True)
    kept = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], env=env)
    return sorted(kept.decode().split())


@pytest.mark.parametrize(
    "rules", ["* !*/ !*.md", "a/** !a/k.md", "a/**/", "b/ !a/", "[z-a] *.log", "x\\ *.log"]
)
def test_folder_rules_and_malformed_ones_are_read_as_git_reads_them(tool, tmp_path, rules):
    names = ("k.md", "x.log", "a/k.md", "a/y.log", "a/b/c.md", "a/b/d.txt")
    put(tmp_path, dict.fromkeys(names, "") | {".gitignore": rules.replace(" ", "\n")})
    assert sorted(tool("list").split()) == kept_by_git(tmp_path)


def test_it_skips_what_git_ignores(tool, tmp_path):
    rules = "# c\n*.log\n!keep.log\n/top\nbuild/\ndoc/**/x\n**/gen\nt[0-9]?\n\\#h\nout/**\n[!a]z \n"
    names = "a.log keep.log top s/top build/a s/build doc/x doc/a/b/x s/doc/x s/gen/a t1a tab #h"
    names += " out/a az bz s/b.log s/c.log s/own own"
    put(tmp_path, dict.fromkeys(names.split(), "") | {".gitignore": rules})
    put(tmp_path, {"s/.gitignore": "!b.log\r\nown\r\n"})
    expected = kept_by_git(tmp_path)
    assert sorted(tool("list").split()) == expected
    assert sorted(tool("list", path="s").split()) == [p for p in expected if p.startswith("s/")]


@pytest.mark.parametrize("path", [".env", "a/.env.local", ".ssh/config", "link.md", "server.pem"])
def test_credentials_are_refused_and_never_found(tool, tmp_path, path):
    put(tmp_path, dict.fromkeys([".env", "a/.env.local", ".ssh/config"], "hunter2"))
    put(tmp_path, {"server.pem": DUMMY_KEY, ".env.example": "KEY="})
    os.symlink(".env", "link.md")
    assert failure(tool, "read", path=path).startswith("refused")
    assert failure(tool, "search", path=path, query="hunter2").startswith("refused")
    assert failure(tool, "write", path=path, content="x").startswith("refused")
    assert "hunter2" not in tool("search", query="hunter2")
    assert tool("read", path=".env.example") == "1: KEY="


@pytest.mark.parametrize(
    ("query", "wanted", "decoy"),
    [
        ("don't", "I don’t know", "Don was done"),
        ("src/main.py", "see src/main.py", "main src py main"),
        ("TODO: fix", "todo: fix it", "fix the todo"),
        ("50%", "up 50% now", "50 or 50"),
        ("会议", "明天的会议在北京", "我会建议"),
        ("猫", "我的猫很好", "我的狗"),
        ("회의", "내일 회의는 서울", "회사"),
        ("STRASSE zurich", "Straße in Zu\u0308rich", "strasse"),
        ("ελλαδα", "ΕΛΛΆΔΑ", "αλλα"),
        ("cat", "my cat sleeps a lot", "concatenate " * 9),
        ("->", "a -> b", "a - b"),
        ("When are the invoices due?", "Invoice due: May", "when are the the the"),
        ("needle", "hay " * 5000 + "needle", "hay"),
    ],
)
def test_search_puts_the_right_file_first(tool, tmp_path, query, wanted, decoy):
    put(tmp_path, {"a.md": decoy, "b.md": f"\n{wanted}\n", "c.md": decoy})
    first = tool("search", query=query).splitlines()[0]
    assert first.startswith("b.md:2: ")
    assert first.endswith(wanted[-20:])


@pytest.mark.parametrize(
    "path",
    [".git/hooks/x", "a/.GIT/x", ".obsidian/p.js", "scripts/new", "a/../scripts/x", "in/x", "real"],
)
def test_nothing_is_written_where_code_is_run_from(tool, tmp_path, path):
    put(tmp_path, {"scripts/a.sh": "", "real": "echo"})
    os.symlink("scripts", "in")
    os.symlink("../real", "scripts/b.sh")
    assert "code is run from there" in failure(tool, "write", path=path, content="x")


def test_an_edit_made_meanwhile_by_the_owner_survives(tool, tmp_path):
    put(tmp_path, {"a.md": "old"})

    def meanwhile(*change):
        put(tmp_path, {"a.md": "the owner's"})
        return nullcontext()

    assert failure(tool, "write", path="a.md", content="x", record=meanwhile).startswith("conflict")
    assert os.listdir() == ["a.md"]
    assert (tmp_path / "a.md").read_text() == "the owner's"


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("read", {"path": 3}, "path: Input should be a valid string"),
        ("read", {"path": "a.md", "line": "x"}, "line: Input should be a valid integer"),
        ("read", {"path": "a.md", "line": 9}, "ends at line 1"),
        ("read", {"path": "a\0"}, "not a file's path"),
        ("read", {}, "path: Field required"),
        ("list", {"path": "nowhere"}, "not_found"),
        ("search", {"query": " "}, "empty"),
        ("edit", {"path": "a.md", "old": "aa", "new": ""}, "more than once"),
        ("edit", {"path": "a.md", "old": "b", "new": ""}, "not in a.md"),
        ("write", {"path": "a.md", "content": "x" * (MAX_WRITE + 1)}, "too_large"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(tool, tmp_path, name, given, said):
    put(tmp_path, {"a.md": "aaa"})
    assert said in failure(tool, name, **given)
    assert (tmp_path / "a.md").read_text() == "aaa"


def test_a_change_of_encoding_is_reported(tool, tmp_path):
    put(tmp_path, {"a.md": "Café: 5 €\r\n".encode("cp1252")})
    assert tool("edit", path="a.md", old="5", new="6") == "Changed a.md."
    assert "converted it to UTF-8" in tool("edit", path="a.md", old=":", new=" →")
    assert (tmp_path / "a.md").read_bytes() == "Café → 6 €\r\n".encode()


def test_a_read_only_file_is_left_alone(tool, tmp_path):
    put(tmp_path, {"a.md": "final"})
    os.chmod("a.md", 0o444)
    assert "read-only" in failure(tool, "write", path="a.md", content="x")
    assert (tmp_path / "a.md").read_text() == "final"


def test_a_name_with_a_combining_accent_opens_as_it_is_typed(tool, tmp_path):
    put(tmp_path, {"e\u0301te\u0301/cafe\u0301.md": "Open", "th\u00e9.md": "Green"})
    assert tool("read", path="\u00e9t\u00e9/caf\u00e9.md") == "1: Open"
    assert tool("read", path="the\u0301.md") == "1: Green"
    tool("write", write=True, path="\u00e9t\u00e9/caf\u00e9.md", content="Shut")
    assert [file.read_text() for file in tmp_path.glob("*/*")] == ["Shut"]


def test_a_read_says_what_it_could_not_read(tool, tmp_path):
    put(tmp_path, {"a.pdf": pdf("One", b"")})
    assert "[Not all of this file was read: page 2 has no text" in tool("read", path="a.pdf")


def test_a_document_that_is_saved_as_text_can_be_written(tool):
    assert (
        tool("write", write=True, path="a.eml", content="Subject: Hi\n\nThere") == "Created a.eml."
    )
    assert "not a text file" in failure(tool, "write", write=True, path="a.odt", content="x")


def test_a_model_that_meant_to_add_to_a_file_is_told_what_it_holds_and_what_went(tool, tmp_path):
    put(tmp_path, {"list.txt": "milk\n\neggs\n", "long.txt": "milk\n" * 1000})
    assert failure(tool, "edit", path="list.txt", old="tea", new="jam").endswith("milk\n\neggs\n")
    assert "milk" not in failure(tool, "edit", path="long.txt", old="tea", new="jam")
    assert tool("write", path="list.txt", content="milk\neggs\ntea\n") == "Changed list.txt."
    assert "2 of the 3 lines" in tool("write", path="list.txt", content="tea\njam\n")
