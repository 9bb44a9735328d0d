import gzip
import io
import os
import sqlite3
import tarfile
from contextlib import closing

import pytest

from retinue.agents.backup.export import _Writer
from tests.support.home import sent, wait_until
from tests.support.standin import Gate, reply, tool


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "history.db" not in path.name)
    return {
        str(p.relative_to(folder)): (p.read_bytes(), p.stat().st_mode, p.is_symlink())
        for p in found
    }


def records_of(client):
    sessions = client.call("session/list", all=True)["sessions"]
    changes = client.call("changes/list")["changes"]
    return (
        [client.call("session/show", session=session["id"]) for session in sessions],
        [client.call("changes/show", id=change["id"]) for change in changes],
        client.call("task/list"),
    )


def test_export_delete_and_restore_give_back_the_same_agent(agent, api, tmp_path):
    api.script(reply(tool("memory_write", content="Likes figs")))
    session = agent.chat("Remember figs")["session"]
    agent.call("role/create", id="coach", soul="Push me")
    agent.call("kb/create", name="garden")
    agent.call("task/add", name="t", cron="0 0 29 2 *", remind="Leap")
    agent.put("workspace/ünï/run.sh", "echo").chmod(0o755)
    (agent.path / "workspace/latest").symlink_to("ünï/run.sh")
    before = records_of(agent), files_of(agent.path)

    agent.run("agent", "export", agent.name, archive := tmp_path / "a.tar.gz")
    assert archive.stat().st_mode & 0o777 == 0o600
    assert "--as" in agent.run("agent", "restore", archive, status=1).stderr
    assert "--yes" in agent.run("agent", "export", agent.name, archive, status=1).stderr
    agent.call("agent/delete", name=agent.name)
    agent.home.run("agent", "restore", archive)

    assert (records_of(agent), files_of(agent.path)) == before
    agent.chat(session=session)
    assert "Remember figs" in sent(api.requests[-1])
    agent.call("changes/undo", id=1)
    assert agent.text() == ""


def test_an_export_in_mid_turn_keeps_the_databases_locks_and_restores_elsewhere(
    agent, api, home, tmp_path
):
    agent.call("kb/create", name="garden")
    api.script(reply(gate := Gate(), "Done"))
    turn = agent.send("chat/send", text="Slow")
    wait_until(gate.reached.is_set)
    agent.call("agent/export", name=agent.name, file=str(archive := tmp_path / "a"))
    # Had the daemon lost its locks, this would be the last connection, and would remove the log.
    with closing(sqlite3.connect(agent.path / "sessions/history.db")) as db:
        db.execute("SELECT 1 FROM sessions").fetchall()
    assert (agent.path / "sessions/history.db-wal").exists()
    gate.open()
    session = agent.result(turn)["session"]

    home.run("agent", "restore", archive, "--as", "moved")
    moved = home.connect("moved")
    assert [m["text"] for m in moved.call("session/show", session=session)["messages"]] == ["Slow"]
    assert moved.call("kb/show", name="garden")["path"] == str(
        home.path / "agents/moved/knowledge/garden"
    )


def test_export_follows_no_link_and_opens_no_special_file(agent, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("canary")
    (agent.path / "workspace/folder").symlink_to(outside)
    (agent.path / "workspace/file").symlink_to(outside / "secret")
    os.mkfifo(agent.path / "workspace/pipe")
    agent.put("sessions/mcp/server/token", "canary")
    agent.call("kb/add", name="kb", path=str(outside))
    exported = agent.call("agent/export", name=agent.name, file=str(archive := tmp_path / "a"))
    assert len(exported["warnings"]) == 4
    assert b"canary" not in gzip.decompress(archive.read_bytes())


def test_a_file_that_shrinks_as_it_is_read_costs_only_itself(tmp_path):
    (log := tmp_path / "log").write_text("long" * 100)
    (tmp_path / "note").write_text("whole")

    class Truncating(io.BytesIO):
        def write(self, data):
            log.write_text("short")
            return super().write(data)

    with tarfile.open(fileobj=(archive := Truncating()), mode="w") as tar:
        (writer := _Writer(tar, tmp_path)).add_all(["log", "note"])
    assert ["log" in warning for warning in writer.left_out] == [True]
    with tarfile.open(fileobj=io.BytesIO(archive.getvalue())) as tar:
        assert tar.extractfile("agent/note").read() == b"whole"


def test_what_a_kill_left_is_cleared_and_no_link_is_followed(agent, tmp_path):
    (canary := tmp_path / "canary").write_text("kept")
    (left := agent.path.parent / ".staging-killed").mkdir()
    (left / "link").symlink_to(tmp_path)
    (link := agent.path.parent / ".staging-link").symlink_to(tmp_path)
    (agent.path.parent / "linked").symlink_to(tmp_path)
    agent.call("agent/delete", name="linked")
    assert list(agent.path.parent.glob(".staging-*")) == [link] and canary.exists()
    link.unlink()


def entry(name, type=tarfile.REGTYPE, linkname="", size=0):
    made = tarfile.TarInfo(name)
    made.type, made.linkname, made.size = type, linkname, size
    return made


LINK = tarfile.SYMTYPE


@pytest.mark.parametrize(
    ("entries", "kind"),
    [
        ([entry("agent/../../../escaped")], "refused"),
        ([entry("{outside}/escaped")], "refused"),
        ([entry("agent/memory2", LINK, "{outside}")], "refused"),
        ([entry("agent/x", LINK, "{outside}"), entry("agent/x/escaped")], "invalid"),
        ([entry("agent/a/b", LINK, ".."), entry("agent/c", LINK, "a/b/..")], "refused"),
        ([entry("agent/x", tarfile.LNKTYPE, "../../secrets.env")], "refused"),
        ([entry("agent/x", tarfile.FIFOTYPE)], "refused"),
        ([entry("agent/huge", size=2**40)], "too_large"),
        ([entry("name", tarfile.GNUTYPE_LONGNAME, size=2**32)], "invalid"),
    ],
)
def test_a_hostile_archive_is_refused_and_leaves_nothing(agent, tmp_path, entries, kind):
    agent.call("agent/export", name=agent.name, file=str(archive := tmp_path / "a"))
    with tarfile.open(fileobj=io.BytesIO(data := gzip.decompress(archive.read_bytes()))) as tar:
        tar.getmembers()
        data = data[: tar.offset]
    for each in entries:
        names = {key: getattr(each, key).format(outside=tmp_path) for key in ("name", "linkname")}
        data += entry(type=each.type, size=each.size, **names).tobuf(tarfile.GNU_FORMAT)
    archive.write_bytes(gzip.compress(data + bytes(1024)))

    before = set(os.listdir(agent.path.parent))
    assert agent.fails("agent/restore", file=str(archive), name="restored").kind == kind
    assert set(os.listdir(agent.path.parent)) == before
    assert not [*tmp_path.rglob("escaped"), *agent.home.user.rglob("escaped")]


def test_a_damaged_archive_is_named_as_such(agent, tmp_path):
    agent.call("agent/export", name=agent.name, file=str(archive := tmp_path / "a"))
    whole = archive.read_bytes()
    for data in (whole[: len(whole) // 2], whole[:-8] + bytes(8), b"", b"hello"):
        archive.write_bytes(data)
        assert "damaged" in str(agent.fails("agent/restore", file=str(archive), name="restored"))
