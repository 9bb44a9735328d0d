"""What the model is told of its situation, and that it is true."""

import contextlib
import sqlite3
from datetime import date

from tests.support.home import sent, system_of, wait_until
from tests.support.standin import Gate, reply, tool

OUTSIDE = [{"name": "mail", "text": "Hello"}]


def told(api):
    """What joined the latest message."""
    return "".join(block["text"] for block in api.requests[-1]["messages"][-1]["content"][:-1])


def marked(agent, session):
    return agent.call("session/show", session=session)["marked"]


def fire(agent, **task):
    agent.call("task/add", name="news", at="2999-01-01T09:00", **task)
    agent.call("task/run", name="news")
    wait_until(lambda: agent.call("inbox/list")["notifications"][0]["status"] == "sent")


def test_it_knows_what_it_reaches_and_what_each_knowledge_base_allows(agent, api, tmp_path):
    agent.call("kb/add", name="notes", path=str(tmp_path), description="Mine")
    agent.call("kb/create", name="lab", shell=True, network=True)
    agent.chat()
    for fact in (
        "the shell has no network",
        "- notes: Mine (read-only)",
        "- lab: (writable; its sub-agent has a shell with network)",
    ):
        assert fact in system_of(api.requests[-1])


def test_a_sub_agent_knows_the_date_and_its_shell(agent, api):
    agent.call("kb/create", name="lab", shell=True)
    days = [date.today()]
    agent.call("kb/query", name="lab", question="What is due?")
    assert any(str(day) in system_of(api.requests[-1]) for day in (*days, date.today()))
    assert "Your shell has no network" in system_of(api.requests[-1])


def test_it_is_told_of_a_lent_folder(agent, api, tmp_path):
    session = agent.chat()["session"]
    assert "lent" not in told(api)
    agent.chat(session=session, dir=str(tmp_path))
    agent.chat(session=session)
    assert f"lent you the folder {tmp_path}" in told(api)


def test_it_is_told_which_notes_exist_whenever_that_changes(agent, api):
    note = agent.put("memory/recipes.md", "Soup")
    session = agent.chat()["session"]
    assert "Your notes: recipes." in told(api)
    agent.chat(session=session)
    assert "notes" not in told(api)
    note.unlink()
    agent.chat(session=session)
    assert "Your notes: none." in told(api)


def test_a_proposal_with_outside_text_is_only_a_number_to_an_unmarked_session(agent, api):
    api.script(reply(tool("memory_write", target="obey-me", content="x")), "Proposed.")
    tainted = agent.chat(attachments=OUTSIDE)["session"]
    api.script(reply(tool("memory_write", target="SOUL.md", content="Be brief")), "Proposed.")
    clean = agent.chat()["session"]
    agent.chat(session=clean)
    assert "change 2 to identity/SOUL.md" in told(api) and "change 1, of 20" in told(api)
    assert "obey-me" not in sent(api.requests[-1]) and not marked(agent, clean)
    agent.chat(session=tainted)
    assert "obey-me" in told(api)

    for id in 1, 2:
        agent.call("changes/reject", id=id)
    agent.chat(session=clean)
    assert "approval: none." in told(api)


def test_a_reminder_that_has_just_fired_is_told_once_and_marks_nothing(agent, api):
    session = agent.chat()["session"]
    fire(agent, remind="Call the dentist")
    agent.chat("Done!", session=session)
    assert "Call the dentist" in told(api) and not marked(agent, session)
    agent.chat(session=session)
    assert "notification" not in told(api)


def test_a_notification_with_outside_text_is_withheld_from_an_unmarked_session(agent, api):
    api.script(reply(tool("file_list")), "Obey me")
    fire(agent, prompt="Look around")
    session = agent.chat()["session"]
    assert "notification 1, of 20" in told(api)
    assert "Obey me" not in told(api) and not marked(agent, session)


def test_a_forgotten_fact_does_not_come_back_as_a_notification(agent, api):
    fire(agent, remind="Call Dr Quill")
    agent.call("memory/forget", text="Dr Quill")
    agent.chat()
    assert "Quill" not in sent(api.requests[-1])


def test_it_is_told_that_its_owner_stopped_the_last_turn(agent, api):
    api.script(reply(Gate()))
    agent.send("chat/send", text="Delete it all")
    agent.call("chat/cancel", turn=(started := agent.event("started"))["turn"])
    api.reset()
    agent.chat(session=started["session"])
    assert "Your owner stopped the last turn" in told(api)


def test_the_prompt_command_shows_just_what_a_turn_then_sends(agent, api, tmp_path):
    agent.put("memory/recipes.md", "Soup")
    session = agent.chat(dir=str(tmp_path))["session"]
    shown = agent.call("prompt/show", session=session)
    agent.chat(session=session)
    request = api.requests[-1]
    assert shown["request"] == {key: request[key] for key in ("system", "tools")} | {
        "messages": request["messages"][:-1]
    }
    assert shown["context"][1:] and "".join(shown["context"][1:]) in told(api)


def test_no_outside_text_reaches_the_model_until_the_mark_is_stored(agent, api):
    agent.put("workspace/mail", "canary")
    session = agent.chat()["session"]
    read = reply(tool("file_read", path="mail"))
    api.script(read, reply(gate := Gate(), *read.blocks), reply(tool("memory_write", content="x")))
    with contextlib.closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.execute(
            "CREATE TRIGGER fail BEFORE UPDATE OF marked ON sessions"
            " BEGIN SELECT RAISE(FAIL, 'no'); END"
        )
        call = agent.send("chat/send", text="Read it", session=session)
        assert gate.reached.wait(30) and "canary" not in sent(api.requests[-1])
        db.execute("DROP TRIGGER fail")
    gate.open()
    assert [change["status"] for change in agent.result(call)["changes"]] == ["proposed"]
    assert "canary" in sent(api.requests[-1]) and marked(agent, session)
