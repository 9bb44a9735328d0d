import json

from retinue.daemon.profiles import MAX_IDLE
from tests.support.home import system_of
from tests.support.standin import Gate, reply, tool

IDENTITY = ("AGENTS.md", "SOUL.md", "USER.md", "IDENTITY.md", "HEART.md", "REGISTRY.md")


def test_create_list_show_use_rename_and_delete(home, tmp_path):
    assert home.json("agent", "show")["name"] == "main"
    assert home.json("agent", "create", "work")["path"] == str(home.path / "agents/work")
    home.run("agent", "use", "work")
    home.run("memory", "add", "Likes tea")
    assert home.json("agent", "show", env={"RETINUE_AGENT": "main"})["name"] == "main"
    assert home.json("agent", "show", "-a", "work", env={"RETINUE_AGENT": "main"})["default"]

    home.run("agent", "rename", "work", "Job")
    listed = home.json("agent", "list")["agents"]
    assert {agent["name"]: agent["default"] for agent in listed} == {"Job": True, "main": False}
    assert "Likes tea" in home.run("memory", "show").stdout
    assert "Job, main" in home.run("agent", "show", "work", status=1).stderr

    (outside := tmp_path / "outside").mkdir()
    (outside / "notes").write_text("mine")
    (home.path / "agents/Job/workspace/link").symlink_to(outside)
    assert "--yes" in home.run("agent", "delete", "Job", status=1).stderr
    home.run("agent", "delete", "Job", "--yes")
    assert [path.name for path in (home.path / "agents").iterdir()] == ["main"]
    assert (outside / "notes").read_text() == "mine"
    assert home.json("agent", "show")["name"] == "main"


def test_names_follow_the_rule(agent):
    for name in ("", "-a", "_a", "a b", "a.b", "../a", "é", "a\n", "a\0", "a" * 65):
        assert agent.fails("agent/create", name=name).kind == "invalid"
        assert agent.fails("agent/rename", name=agent.name, to=name).kind == "invalid"
        assert agent.fails("agent/delete", name=name).kind == "not_found"
    assert agent.fails("agent/create", name=agent.name.upper()).kind == "exists"
    assert agent.call("agent/create", name="9-_" + "a" * 61)


def test_a_folder_made_by_hand_is_an_agent(api, agent):
    (identity := agent.home.path / "agents/by-hand/identity").mkdir(parents=True)
    (identity / "soul.MD").write_text("Speak like a sailor.")
    (identity / "USER.md").touch()
    (agent.home.path / "agents/stray").touch()
    names = [listed["name"] for listed in agent.call("agent/list")["agents"]]
    assert "by-hand" in names and "stray" not in names
    agent.chat(agent="by-hand")
    assert "Speak like a sailor." in system_of(api.requests[0])
    assert len(agent.call("agent/show", name="by-hand")["identity"]) == 1


def test_an_agent_at_work_is_neither_renamed_nor_deleted(api, agent):
    api.script(reply("Half", gate := Gate()))
    call = agent.send("chat/send", text="Go")
    agent.event("text")
    assert agent.fails("agent/rename", name=agent.name, to="moved").kind == "busy"
    assert agent.fails("agent/delete", name=agent.name).kind == "busy"
    gate.open()
    assert agent.result(call)["status"] == "completed"


def test_an_agent_is_deleted_however_deep_its_workspace(agent, tmp_path):
    (canary := tmp_path / "canary").touch()
    (folder := agent.path / "workspace").joinpath("out").symlink_to(tmp_path)
    for _ in range(1100):  # past Python's limit on recursion
        (folder := folder / "d").mkdir()
    folder.parent.chmod(0o500)
    agent.call("agent/delete", name=agent.name)
    assert not agent.path.exists() and not list(agent.path.parent.glob(".*/"))
    assert canary.exists()


def test_a_new_agent_inherits_nothing_from_a_deleted_namesake(agent):
    agent.call("model/use", tier="medium")
    agent.chat()
    agent.call("agent/delete", name=agent.name)
    agent.call("agent/create", name=agent.name)
    shown = agent.call("agent/show")
    assert (shown["tier"], shown["sessions"]) == ("cheap", 0)


def test_identity_and_memory_load_in_order_and_an_edit_applies_next_turn(api, agent):
    for name in IDENTITY:
        agent.put(f"identity/{name}", f"Words of {name}")
    (agent.home.path / "memory.md").write_text("Words of all")
    agent.put("memory/MEMORY.md", "Words of mine")
    session = agent.chat()["session"]
    system = system_of(api.requests[0])
    places = [system.index(f"Words of {name}") for name in (*IDENTITY, "all", "mine")]
    assert places == sorted(places)
    agent.put("identity/SOUL.md", "A new voice")
    agent.chat(session=session)
    assert "A new voice" in system_of(api.requests[1])


def test_the_tools_write_versions_that_only_this_agent_sees(api, agent, new_agent):
    writes = tool("memory_write", content="Likes tea"), tool("identity_update", content="A butler")
    api.script(reply(*writes), reply(tool("memory_read")), "Done")
    agent.chat()
    assert "Likes tea" in agent.texts("tool_result")[-1]
    changes = agent.call("changes/list")["changes"]
    assert [change["status"] for change in changes] == ["applied", "applied"]
    new_agent().chat()
    assert "Likes tea" not in json.dumps(api.requests[-1])


def test_prompt_shows_what_is_sent_with_each_parts_size(api, agent):
    agent.put("identity/USER.md", "Zoë")
    agent.chat()
    shown = agent.json("prompt")
    assert system_of(shown["request"]) == system_of(api.requests[0])
    assert shown["request"]["tools"] == api.requests[0]["tools"]
    assert all(part["bytes"] == len(part["text"].encode()) for part in shown["parts"])


def test_a_profile_that_was_closed_for_others_opens_again(agent, new_agent):
    session = agent.chat()["session"]
    for _ in range(MAX_IDLE + 2):
        new_agent().call("session/list")
    assert not (agent.path / "sessions/history.db-wal").exists()
    assert agent.chat(session=session)["status"] == "completed"
