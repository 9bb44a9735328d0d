"""Knowledge bases, from the command line down to the kernel."""

import shutil

import pytest

from tests.support.home import sent, system_of, wait_until
from tests.support.standin import Gate, last_text, reply, tool


@pytest.fixture
def vault(tmp_path):
    folder = tmp_path / "vault"
    folder.mkdir()
    (folder / "boiler.md").write_text("# Boiler\nServiced in March.\n")
    return folder


def tool_names(request):
    return {described["name"] for described in request["tools"]}


def last_result(request):
    return request["messages"][-1]["content"][0]


def test_an_agent_consults_a_folder_and_is_told_the_sources(agent, api, vault):
    agent.run("kb", "add", "house", vault, "--description", "All about the house")
    api.script(
        reply(tool("kb_query", kb="house", question="When was the boiler serviced?")),
        reply(tool("file_read", path="boiler.md")),
        "In March (boiler.md:2).",
        "It was March.",
    )
    answer = agent.chat("Boiler?")

    asked, opening, read, told = api.requests
    assert "house: All about the house" in system_of(asked)
    assert tool_names(opening) == {"file_read", "file_list", "file_search"}
    assert "Boiler?" not in sent(opening)
    assert "Serviced in March" in sent(read)
    assert "In March (boiler.md:2).\\n\\nSources: boiler.md" in sent(told)
    assert answer["usage"]["output_tokens"] == 40
    assert [path.name for path in vault.iterdir()] == ["boiler.md"]


def test_the_main_agent_has_no_other_way_in(agent, api, vault):
    agent.call("kb/add", name="house", path=str(vault))
    secret = vault / "boiler.md"
    api.script(reply(tool("file_read", path=str(secret)), tool("shell", command=f"cat {secret}")))
    agent.chat()
    assert "Serviced" not in sent(api.requests[-1])
    assert "Permission denied" in agent.texts("tool_result")[1]


@pytest.mark.parametrize("path", ["../vault-old/x.md", "{outside}", "link.md"])
def test_the_kernel_refuses_a_sub_agent_what_is_outside(agent, api, vault, path):
    (outside := vault.with_name("vault-old") / "x.md").parent.mkdir()
    outside.write_text("canary")
    (vault / "link.md").symlink_to(outside)
    agent.call("kb/add", name="house", path=str(vault))
    api.script(reply(tool("file_read", path=path.format(outside=outside))), "No luck.")
    assert agent.call("kb/query", name="house", question="Read it")["sources"] == []
    assert last_result(api.requests[-1])["is_error"]
    assert "canary" not in sent(api.requests[-1])


def test_a_created_base_has_a_status_page_that_is_read_first(agent, api):
    made = agent.json("kb", "create", "garden")
    assert (made["path"], made["write"]) == (str(agent.path / "knowledge/garden"), True)
    agent.put("knowledge/garden/STATUS.md", "Tomatoes are late.")
    agent.run("kb", "query", "garden", "How is it?")
    assert "Tomatoes are late." in sent(api.requests[0])

    agent.run("kb", "remove", "garden")
    assert agent.call("kb/list")["knowledge_bases"] == []
    assert agent.text("knowledge/garden/STATUS.md") == "Tomatoes are late."


def test_a_created_base_follows_its_agent_through_a_rename(agent):
    agent.call("kb/create", name="garden")
    agent.call("agent/rename", name=agent.name, to=(to := f"{agent.name}-new"))
    assert agent.call("kb/query", agent=to, name="garden", question="Well?")["text"] == "ok"


def test_private_folders_are_refused_with_the_reason(agent, new_agent):
    other, home = new_agent(), agent.home
    for folder in (home.user, home.path, agent.path / "memory", other.path / "workspace", "/"):
        refusal = agent.fails("kb/add", name="x", path=str(folder))
        assert refusal.kind == "refused"
        assert "private files" in str(refusal)
    assert agent.fails("kb/add", name="x", path="/no/such").kind == "not_found"
    assert agent.fails("kb/add", name="x", path="~nouser9/x").kind == "invalid"
    agent.run("kb", "add", "x", "~nouser9/x", status=None)
    assert agent.call("kb/list")["knowledge_bases"] == []


def test_a_folder_is_checked_again_at_every_run(agent, new_agent, api, vault):
    agent.call("kb/add", name="house", path=str(vault))
    shutil.rmtree(vault)
    vault.symlink_to(new_agent().path / "memory")
    assert agent.fails("kb/query", name="house", question="Well?").kind == "refused"
    assert agent.call("kb/show", name="house")["problem"]

    agent.put("agent.toml", '[knowledge.mine]\npath = "memory"\n')
    assert agent.fails("kb/query", name="mine", question="Well?").kind == "refused"
    assert not api.requests


def test_writing_takes_both_the_base_and_the_query(agent, api, vault):
    agent.call("kb/add", name="house", path=str(vault))
    assert "--write" in str(agent.fails("kb/query", name="house", question="Fix it", write=True))

    agent.run("kb", "update", "house", "--write", "--tier", "medium")
    api.script(reply(tool("file_write", path="new.md", content="x")), "Could not.")
    agent.call("kb/query", name="house", question="Fix it")
    assert not (vault / "new.md").exists()
    assert api.requests[0]["model"] == "claude-sonnet-5-6"

    agent.call("kb/query", name="house", question="Fix it", write=True)
    assert {"file_write", "file_edit"} <= tool_names(api.requests[-1])
    assert "shell" not in tool_names(api.requests[-1])


def test_undo_restores_all_that_a_run_changed(agent, api, vault):
    original = "\ufeffServiced in M\xe4rz.\r\n".encode("utf-16-le")
    (vault / "boiler.md").write_bytes(original)
    (vault / "boiler.md").chmod(0o640)
    agent.call("kb/add", name="house", path=str(vault), write=True)
    edit = tool("file_edit", path="boiler.md", old="M\xe4rz", new="Mai")
    api.script(reply(edit, tool("file_write", path="log/new.md", content="x")), "Done.")

    made = agent.call("kb/query", name="house", question="Update it", write=True)["changes"]
    assert [change["path"] for change in made] == ["boiler.md", "log/new.md"]
    assert (vault / "boiler.md").read_bytes() == "\ufeffServiced in Mai.\r\n".encode("utf-16-le")
    assert "+Serviced in Mai." in agent.call("changes/show", id=made[0]["id"])["diff"]

    agent.run("changes", "undo")
    assert (vault / "boiler.md").read_bytes() == original
    assert (vault / "boiler.md").stat().st_mode & 0o777 == 0o640
    assert not (vault / "log/new.md").exists()


def test_undo_never_follows_a_planted_link(agent, api, vault, tmp_path):
    agent.call("kb/add", name="house", path=str(vault), write=True)
    api.script(reply(tool("file_write", path="boiler.md", content="new")), "Done.")
    agent.call("kb/query", name="house", question="Update it", write=True)
    (canary := tmp_path / "canary").write_bytes(written := (vault / "boiler.md").read_bytes())
    (vault / "boiler.md").unlink()
    (vault / "boiler.md").symlink_to(canary)
    agent.fails("changes/undo")
    assert canary.read_bytes() == written


def test_queries_run_side_by_side_under_a_cap(agent, api, vault):
    agent.put("agent.toml", "[limits]\nparallel_queries = 2\n")
    agent.call("kb/add", name="house", path=str(vault))
    gates = {question: Gate() for question in "abc"}
    api.script(reply(*(tool("kb_query", kb="house", question=question) for question in gates)))
    api.responder = lambda body: reply(gates[q], q) if (q := last_text(body)) else "Done."

    turn = agent.send("chat/send", text="Go")
    wait_until(lambda: gates["a"].reached.is_set() and gates["b"].reached.is_set())
    assert len(agent.call("daemon/status")["runs"]) == 2
    for gate in gates.values():
        gate.open()
    agent.result(turn)
    assert sorted(agent.texts("tool_result")) == ["a", "b", "c"]


@pytest.mark.parametrize("folders", [(".", "."), (".", "sub"), ("sub", ".")])
def test_one_writer_at_a_time_even_across_agents(agent, new_agent, api, vault, folders):
    other, gate = new_agent(), Gate()
    (vault / "sub").mkdir()
    for each, folder in zip((agent, other), folders, strict=True):
        each.call("kb/add", name="house", path=str(vault / folder), write=True)
    api.script(reply(gate, "first"), "reader", "second")
    first = agent.send("kb/query", name="house", question="1", write=True)
    wait_until(gate.reached.is_set)
    second = other.send("kb/query", name="house", question="2", write=True)
    assert other.call("kb/query", name="house", question="3")["text"] == "reader"
    assert len(api.requests) == 2
    gate.open()
    assert (agent.result(first)["text"], other.result(second)["text"]) == ("first", "second")


def test_scripts_run_confined_in_the_access_mode(agent, vault):
    (vault / "scripts").mkdir()
    (vault / "scripts/stamp.sh").write_text(f"pwd; ls {agent.path}; echo x > stamped\n")
    agent.call("kb/add", name="house", path=str(vault))
    output = agent.run("kb", "run", "house", "stamp", status=1).stdout
    assert output.startswith(f"{vault}\n")
    assert "identity" not in output
    assert not (vault / "stamped").exists()

    agent.call("kb/update", name="house", write=True)
    agent.run("kb", "run", "house", "stamp")
    assert (vault / "stamped").exists()
    assert "stamp" in agent.run("kb", "run", "house", "../boiler.md", status=1).stderr


def test_the_network_is_off_until_the_owner_turns_it_on(agent, api, vault):
    port = api.url.rpartition(":")[2]
    (vault / "scripts").mkdir()
    (vault / "scripts/call.sh").write_text(f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}'\n")
    agent.call("kb/add", name="house", path=str(vault))
    assert agent.call("kb/run", name="house", operation="call")["status"] != 0
    agent.call("kb/update", name="house", network=True)
    assert agent.call("kb/run", name="house", operation="call")["status"] == 0


def test_a_timeout_is_reported_as_one(agent, vault):
    agent.put("agent.toml", "[limits]\nrun_seconds = 1\n")
    (vault / "scripts").mkdir()
    (vault / "scripts/wait.sh").write_text("sleep 600\n")
    agent.call("kb/add", name="house", path=str(vault))
    error = agent.fails("kb/run", name="house", operation="wait")
    assert error.kind == "timeout"
    assert "limits.run_seconds" in str(error)


def test_the_expensive_tier_needs_confirmation_here_too(agent, vault):
    assert agent.fails("kb/add", name="x", path=str(vault), tier="expensive").kind == "confirm"


def test_a_query_ends_when_its_client_hangs_up(agent, api, vault):
    agent.call("kb/add", name="house", path=str(vault))
    api.script(reply(gate := Gate(), "never"))
    asker = agent.home.connect(agent.name)
    asker.send("kb/query", name="house", question="Well?")
    wait_until(gate.reached.is_set)
    asker.close()
    wait_until(lambda: not agent.call("daemon/status")["runs"])
