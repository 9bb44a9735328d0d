"""Writing, recalling and forgetting."""

import pytest

from tests.support.home import sent, system_of, wait_until
from tests.support.standin import Gate, reply, thinking, tool

KEY = "sk-ant-api03-" + "a1B2" * 12


def found(agent, query):
    return [hit["text"] for hit in agent.call("memory/search", query=query)["hits"]]


def write(agent, api, session=None, **input):
    api.script(reply(tool("memory_write", **input)))
    agent.chat(session=session)
    return agent.of_type("tool_result")[0]


def test_an_agent_remembers_and_no_other_knows(agent, new_agent, api):
    write(agent, api, content="The cat is Miso.")
    session = agent.chat("Tell me about zeppelins")["session"]
    assert "The cat is Miso." in system_of(api.requests[-1])

    other = new_agent()
    other.chat()
    assert "Miso" not in str(api.requests[-1])
    assert found(other, "Miso zeppelins") == []
    for method in ("session/show", "session/watch", "session/delete"):
        assert other.fails(method, session=session).kind == "not_found"
    assert other.fails("chat/send", text="x", session=session).kind == "not_found"


@pytest.mark.parametrize(
    "target",
    [
        "../{}/memory/MEMORY.md",
        "../../{}/memory/MEMORY.md",
        "/etc/x",
        "a/../../x",
        "roles/../SOUL.md",
        ".x",
    ],
)
def test_a_target_outside_the_profile_is_refused(agent, new_agent, api, target):
    other = new_agent()
    other.call("memory/add", text="canary")
    target = target.format(other.name)
    api.script(
        reply(tool("memory_read", target=target), tool("memory_write", target=target, content="x"))
    )
    assert agent.chat()["changes"] == []
    assert [result["is_error"] for result in agent.of_type("tool_result")] == [True, True]
    assert other.text() == "canary\n"


def test_two_sessions_and_a_hand_edit_all_survive(agent, api):
    gates = Gate(), Gate()
    api.script(*(reply(g, tool("memory_write", content=f"fact {n}")) for n, g in enumerate(gates)))
    turns = [agent.send("chat/send", text="Go") for _ in gates]
    wait_until(lambda: all(gate.reached.is_set() for gate in gates))
    agent.put("memory/MEMORY.md", "by hand")
    for gate in gates:
        gate.open()
    for turn in turns:
        agent.result(turn)
    assert sorted(agent.text().splitlines()) == ["by hand", "fact 0", "fact 1"]


def test_a_rewrite_from_an_outdated_view_is_refused_until_the_file_is_read(agent, api):
    agent.call("memory/add", text="old")
    gate, rewrite = Gate(), tool("memory_write", mode="rewrite", content="tidy")
    api.script(reply(gate, rewrite), reply(tool("memory_read")), reply(rewrite))
    turn = agent.send("chat/send", text="Tidy up")
    wait_until(gate.reached.is_set)
    agent.put("memory/MEMORY.md", "old\nby hand\n")
    gate.open()
    agent.result(turn)
    assert [result["is_error"] for result in agent.of_type("tool_result")] == [True, False, False]
    assert agent.text() == "tidy\n"
    agent.call("changes/undo")
    assert agent.text() == "old\nby hand\n"


def test_a_file_that_was_cut_cannot_be_rewritten_unread(agent, api):
    agent.put("memory/MEMORY.md", text := "A fact.\n" * 3000)
    assert write(agent, api, mode="rewrite", content="short")["is_error"]
    assert agent.text() == text


def test_replace_needs_one_exact_match(agent, api):
    agent.put("memory/MEMORY.md", "likes tea\nlikes jazz\n")
    assert write(agent, api, mode="replace", old="likes", content="x")["is_error"]
    write(agent, api, mode="replace", old="tea", content="coffee")
    assert agent.text() == "likes coffee\nlikes jazz\n"


def test_an_addition_elsewhere_arrives_as_a_note_and_a_removal_starts_afresh(agent, api):
    agent.call("memory/add", text="quince")
    api.script(reply(thinking("Hm."), "Hello."))
    session = agent.chat()["session"]
    agent.call("memory/add", text="medlar")
    agent.chat(session=session)
    assert api.requests[1]["system"] == api.requests[0]["system"]
    assert "medlar" in sent(api.requests[1])

    agent.call("changes/undo")
    agent.chat(session=session)
    assert "medlar" not in str(api.requests[2])
    agent.put("memory/MEMORY.md", "damson\n")
    agent.chat(session=session)
    assert "damson" in system_of(api.requests[3])
    assert "quince" not in str(api.requests[3])


def test_the_model_is_told_when_memory_nears_its_cap(agent, api):
    agent.put("memory/MEMORY.md", "A fact.\n" * 2200)
    assert "Move detail into notes" in write(agent, api, content="More")["text"]
    assert "Move detail into notes" in sent(api.requests[0])


def test_keys_are_refused_and_never_recorded(agent, api):
    assert write(agent, api, content=f"My key is {KEY}")["is_error"]
    pem = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc"
    assert agent.fails("memory/add", text=pem).kind == "refused"
    assert agent.fails("identity/write", file="USER.md", text=KEY, base="").kind == "refused"
    assert agent.fails("role/create", id="r", soul=KEY).kind == "refused"
    assert len(agent.call("role/list")["roles"]) == 1
    assert KEY not in str(agent.call("audit/list")) + agent.text() + agent.home.log


def test_a_query_is_plain_text(agent):
    notes = {
        "don't": "I don't eat olives",
        "src/main.py": "The bug is in src/main.py",
        "TODO: fix": "TODO: fix the gate",
        "50%": "Rent rose 50% last year",
        "北京": "我下个月去北京出差",
        "猫": "うちの猫はミソです",
        "กาแฟ": "ฉันชอบกาแฟมาก",
        "서울": "내일 서울에서 만나요",
        "CAFE zurich": "A café in Zürich",
        "αθηνα": "Ταξίδι στην Αθήνα",
        "हिन्दी": "मैं हिन्दी बोलता हूँ",
        "running": "She runs daily",
        "🎂": "Birthday 🎂",
        'NEAR("quince" OR *': "Quince jam",
    }
    agent.put("memory/notes.md", "\n\n".join(notes.values()))
    assert {query: found(agent, query)[:1] for query in notes} == {q: [t] for q, t in notes.items()}
    assert agent.fails("memory/search", query=" ").kind == "invalid"
    assert agent.fails("memory/search", query="x " * 10_000).kind == "too_large"


def test_the_index_follows_hand_edits(agent):
    note = agent.put("memory/daily/2026-03-01.md", "Saw a heron.")
    (hit,) = agent.call("memory/search", query="heron")["hits"]
    assert (hit["path"], hit["at"]) == ("memory/daily/2026-03-01.md", "2026-03-01")
    note.write_text("Saw an egret.")
    assert (found(agent, "heron"), found(agent, "egret")) == ([], ["Saw an egret."])
    note.unlink()
    assert found(agent, "egret") == []


def test_the_model_finds_past_sessions_with_source_and_date(agent, api):
    said = [{"role": "user", "text": "The spare key is under the gnome", "at": "2025-05-06T10:00"}]
    session = agent.call("session/import", messages=said)["session"]
    api.script(reply(tool("memory_search", query="spare key")))
    agent.chat("Where is the spare key?")
    (result,) = agent.texts("tool_result")
    assert result == f"[user, session {session}, 2025-05-06]\nThe spare key is under the gnome"

    agent.call("session/delete", session=session)
    assert found(agent, "gnome") == []


def test_a_forgotten_fact_leaves_files_index_and_every_prompt(agent, api):
    earlier = agent.chat()["session"]
    api.script(
        reply(thinking("Dr Quill, then."), tool("memory_write", content="Doctor: Dr Quill")),
        "Noted Dr Quill.",
    )
    telling = agent.chat("My doctor is Dr Quill")["session"]
    agent.call("memory/add", text="Likes tea")
    agent.put("memory/health.md", "See dr quill in May\nWalk more\n")
    agent.chat(session=earlier)
    later = agent.chat()["session"]

    report = agent.call("memory/forget", text="Dr Quill")
    assert len(report["lines"]) == 2
    assert report["versions"]
    assert report["sessions"] == [telling]
    assert (agent.text(), agent.text("memory/health.md")) == ("Likes tea\n", "Walk more\n")
    assert found(agent, "Quill") == []
    for session in (earlier, telling, later):
        agent.chat(session=session)
        assert "quill" not in str(api.requests[-1]).lower()
        assert "Likes tea" in str(api.requests[-1])
    assert "Quill" in str(agent.call("session/show", session=telling))


def test_a_purged_fact_is_nowhere_on_disk(agent, api):
    api.script(reply(tool("memory_write", content="PIN zebra4711", comment="zebra4711")))
    agent.chat("My PIN is zebra4711")
    agent.chat()
    assert found(agent, "zebra4711")
    agent.call("memory/forget", text="zebra4711", purge=True)
    files = [file for file in agent.path.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"zebra4711" in file.read_bytes()] == []


def test_a_purge_reaches_the_names_of_attachments(agent):
    files = [{"name": name, "text": "Tea"} for name in ("list.txt", "Zoë4711 scan.txt")]
    session = agent.chat(attachments=files)["session"]
    agent.call("memory/forget", text="zoë4711")
    assert agent.call("memory/forget", text="zoë4711", purge=True)["sessions"] == [session]
    first = agent.call("session/show", session=session)["messages"][0]
    assert first["attachments"] == ["list.txt", "[forgotten]"]


def test_forgetting_spares_other_words_and_can_be_rehearsed_and_undone(agent):
    agent.put("memory/MEMORY.md", text := "Has a cat\nWorks in education\n")
    assert len(agent.call("memory/forget", text="cat", dry_run=True)["lines"]) == 1
    assert agent.text() == text
    agent.call("memory/forget", text="cat")
    assert agent.text() == "Works in education\n"
    agent.call("changes/undo")
    assert agent.text() == text


@pytest.mark.parametrize(
    ("words", "gone", "kept"),
    [
        ("O'Neil", "Dentist: O’Neil", "O'Neill"),
        ("Dr Quill", "See Dr **Quill**", "Dr Quills"),
        ("Ren", "Ren, a friend", "Renée"),
        ("кот", "Есть кот", "который час"),
        ("Zoë", "Zoe\u0308 called", "Zoe"),
        ("Quill", "医生是Quill先生", "Quilling"),
        ("医生", "我的医生很好", "医院"),
    ],
)
def test_forgetting_matches_whole_words_however_they_were_typed(agent, words, gone, kept):
    agent.put("memory/MEMORY.md", f"{gone}\n{kept}\n")
    agent.call("memory/forget", text=words)
    assert agent.text() == f"{kept}\n"


def test_a_fact_that_only_an_attachment_holds_is_forgotten(agent, api):
    session = agent.chat(attachments=[{"name": "a", "text": "Doctor: Quill\nTea"}])["session"]
    agent.run("memory", "forget", "Quill", "--yes")
    agent.chat(session=session)
    assert "Quill" not in sent(api.requests[-1])
    assert "Tea" in sent(api.requests[-1])


def test_approving_what_waits_does_not_bring_a_forgotten_fact_back(agent, api):
    for content in ("Doctor: Quill", "Quill is away\nLikes tea"):
        api.script(reply(tool("memory_write", content=content)))
        agent.chat(attachments=[{"name": "a", "text": "a"}])
    agent.call("memory/forget", text="Quill")
    assert len(agent.call("changes/approve", all=True)["changes"]) == 1
    assert agent.text() == "Likes tea\n"


def test_a_later_purge_reaches_the_audit_trail(agent, api):
    api.script(reply(tool("memory_search", query="PIN\nzebra4711")))
    agent.chat()
    assert "--purge" in agent.run("memory", "forget", "zebra4711", "--yes").stdout
    agent.run("memory", "forget", "zebra4711", "--yes", "--purge")
    assert "zebra4711" not in str(agent.call("audit/list"))


def test_a_note_is_reached_by_the_name_that_its_owner_gave_it(agent, api):
    agent.put("memory/Trip – what next?.md", "Oslo\n")
    write(agent, api, target="trip – what next?", content="Rome")
    write(agent, api, target="नोट्स", content="Goa")
    assert agent.text("memory/Trip – what next?.md") == "Oslo\nRome\n"
    assert agent.text("memory/नोट्स.md") == "Goa\n"


def test_a_key_in_a_comment_is_masked(agent, api):
    write(agent, api, content="Has a key", comment=f"It is {KEY}")
    assert agent.call("changes/list")["changes"][0]["comment"] == "It is [secret]"


def test_a_long_note_is_read_in_pages_and_rewritten_only_once_all_are_read(agent, api):
    agent.put("memory/log.md", text := "".join(f"line {n}\n" for n in range(7000)))
    pages = [reply(tool("memory_read", target="log", offset=n)) for n in (0, 30_000, 60_000)]
    rewrite = reply(tool("memory_write", target="log", mode="rewrite", content="Short"))
    api.script(pages[0], pages[2], rewrite, pages[1], pages[2], rewrite)
    agent.chat()
    first, last, refused, second, _, saved = agent.texts("tool_result")
    assert first.endswith("go on with offset=30000]") and "not seen" in refused
    assert first[:30_000] + second[:30_000] + last == text
    assert saved.startswith("Saved") and agent.text("memory/log.md") == "Short\n"


def test_a_note_that_is_not_there_is_answered_with_those_that_are(agent, api):
    for name in "garden", "recipes":
        agent.put(f"memory/{name}.md", "Text")
    api.script(reply(tool("memory_read", target="recipe")))
    agent.chat()
    assert agent.texts("tool_result") == [
        "There is no such note as recipe. Notes: recipes, garden."
    ]
