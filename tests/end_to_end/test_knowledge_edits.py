"""Edits in knowledge bases when grants overlap or something goes wrong."""

import os

import pytest

from tests.support.standin import reply, tool


@pytest.fixture
def vault(agent, tmp_path):
    (folder := tmp_path / "vault").mkdir()
    agent.call("kb/add", name="house", path=str(folder), write=True)
    return folder


def writing(*paths):
    return reply(*(tool("file_write", path=path, content="new") for path in paths))


def write(agent, api, *paths):
    api.script(writing(*paths), "Done.")
    return agent.call("kb/query", name="house", question="Write", write=True)["changes"]


def test_scripts_are_guarded_through_every_other_grant(agent, api, vault):
    inner = agent.put("workspace/inner/a.md", "").parent
    for folder in ("scripts", "lib", "nested"):
        (vault / folder).mkdir()
    (vault / "scripts/linked.sh").symlink_to("../lib/real.sh")
    agent.call("kb/add", name="inner", path=str(inner))
    agent.call("kb/add", name="nested", path=str(vault / "nested"))
    agent.answer_approvals("session")
    for path, lent in [
        ("inner/scripts/op.sh", {}),
        ("scripts/op.sh", {"dir": str(vault)}),
        ("op.sh", {"dir": str(vault / "scripts")}),
        ("real.sh", {"dir": str(vault / "lib")}),
    ]:
        api.script(writing(path, "fine.md"), "Done.")
        agent.chat(**lent)
        assert "code is run from there" in agent.texts("tool_result")[0]
    assert (vault / "lib/fine.md").exists()
    assert write(agent, api, "nested/scripts/op.sh") == []


def test_a_base_inside_the_workspace_never_has_the_network(agent):
    inner = str(agent.put("workspace/inner/scripts/op.sh", "true").parents[1])
    assert "workspace" in str(agent.fails("kb/add", name="x", path=inner, network=True))
    agent.call("kb/add", name="x", path=inner)
    assert agent.fails("kb/update", name="x", network=True).kind == "refused"
    agent.put("agent.toml", '[knowledge.x]\npath = "workspace/inner"\nnetwork = true\n')
    assert agent.fails("kb/run", name="x", operation="op").kind == "refused"
    agent.call("kb/update", name="x", network=False)
    assert agent.call("kb/run", name="x", operation="op")["status"] == 0


def test_undo_carries_on_past_a_conflict(agent, api, vault):
    write(agent, api, "earlier")
    left = write(agent, api, "p1", "p2", "p3")[1]
    (vault / "p2").write_text("by hand")
    said = agent.run("changes", "undo", status=1).stdout
    assert all(part in said for part in ("p3: undone", "p2: conflicted", "p1: undone"))
    agent.run("changes", "undo")
    assert os.listdir(vault) == ["p2"]

    assert agent.fails("changes/undo", id=left["id"]).kind == "conflict"
    (vault / "p2").write_text("new")
    agent.call("changes/undo", id=left["id"])
    assert os.listdir(vault) == []


def test_an_undo_that_cannot_run_says_how_to_get_past_it(agent, api, vault):
    write(agent, api, "p1")
    vault.rename(vault.with_name("moved"))
    assert "changes undo ID" in str(agent.fails("changes/undo"))


def test_a_failed_query_names_what_it_had_changed(agent, api, vault):
    api.script(writing("p1"), " ")
    error = agent.fails("kb/query", name="house", question="Write", write=True)
    assert "already changed p1" in str(error)
    api.script(
        reply(tool("kb_query", kb="house", question="Write", write=True)), writing("p2"), " "
    )
    agent.chat()
    assert "already changed p2" in agent.texts("tool_result")[0]


def test_undo_follows_a_created_base_through_a_rename(agent, api):
    agent.call("kb/create", name="house")
    assert write(agent, api, "p1")[0]["folder"] == str(agent.path / "knowledge/house")
    agent.call("agent/rename", name=agent.name, to=(to := f"{agent.name}-new"))
    moved = agent.path.with_name(to) / "knowledge/house"
    assert agent.call("changes/list", agent=to)["changes"][0]["folder"] == str(moved)
    assert agent.call("changes/undo", agent=to)["changes"][0]["folder"] == str(moved)
    assert not (moved / "p1").exists()


def test_new_folders_take_their_parents_mode_and_go_with_an_undo(agent, api, vault):
    (old := vault / "old").mkdir()
    old.chmod(0o750)
    write(agent, api, "old/a/b/p1", "old/a/p2")
    modes = [(old / path).stat().st_mode & 0o777 for path in ("a", "a/b", "a/b/p1")]
    assert modes == [0o750, 0o750, 0o640]
    agent.call("changes/undo")
    assert os.listdir(old) == []
