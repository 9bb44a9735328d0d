import json
import os
import sqlite3
from contextlib import closing

import pytest

from retinue.agents.imports import importer, report
from retinue.agents.imports.draft import MASKED
from retinue.agents.imports.masking import mask
from retinue.agents.profile.home import Home
from retinue.agents.tasks import files as task_files
from retinue.ipc.wire import RetinueError
from tests.support import foreign
from tests.support.foreign import CRON, FACT, SAID, SOUL, WHEN, job, put, turn

KEY = "sk-ant-" + "canary0" * 4


class Move:
    def __init__(self, folder):
        self.home = Home(folder / "retinue")
        self.old = folder / "old"

    def run(self, name=None):
        self.plan = importer.plan(self.home, self.old, name)
        importer.carry_out(self.home, self.plan)
        self.agent = self.home.agents / self.plan.drafts[0].name
        return [draft.name for draft in self.plan.drafts]

    def text(self, path):
        return (self.agent / path).read_text()

    def query(self, sql="SELECT text FROM messages"):
        with closing(sqlite3.connect(self.agent / "sessions/history.db")) as db:
            return [row[0] if len(row) == 1 else row for row in db.execute(sql)]

    def tasks(self, agent=None):
        listing = task_files.load(self.home.agents / agent if agent else self.agent)
        assert not listing.problems
        return listing.tasks

    def left(self, reason):
        return list(self.plan.report.left.groups.get(reason, ()))

    def holds(self, word):
        saved = (file for file in self.home.path.rglob("*") if file.is_file())
        return any(word.encode() in file.read_bytes() for file in saved)


@pytest.fixture
def move(tmp_path):
    return Move(tmp_path)


def snapshot(root):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in (root, *root.rglob("*"))
    }


@pytest.mark.parametrize(
    ("make", "product", "name", "persona"),
    [
        (foreign.openclaw, "OpenClaw", "main", "SOUL.md"),
        (foreign.earlier_openclaw, "OpenClaw", "main", "SOUL.md"),
        (foreign.hermes, "Hermes", "hermes", "SOUL.md"),
        (foreign.nanobot, "nanobot", "nanobot", "SOUL.md"),
        (foreign.ironclaw, "IronClaw", "ironclaw", "SOUL.md"),
        (foreign.cliver, "CLIver", "quill", "IDENTITY.md"),
        (foreign.flat_cliver, "CLIver", "cliver", "IDENTITY.md"),
    ],
)
def test_a_home_arrives_whole_and_is_unchanged(move, make, product, name, persona):
    before = snapshot(make(move.old))
    assert (move.run(), move.plan.product) == ([name], product)
    assert move.text(f"identity/{persona}") == SOUL
    assert move.text("memory/MEMORY.md").startswith(FACT)
    assert move.query("SELECT role, text, at FROM messages")[0] == ("user", SAID, WHEN)
    assert move.query("SELECT created, marked IS NOT NULL FROM sessions") == [(WHEN, 1)]
    task = move.tasks()["Brief"]
    assert (list(move.tasks()), task.cron, task.prompt) == (["Brief"], CRON, "Hi")
    assert not task.enabled
    assert set(move.plan.report.left.groups) <= {report.SETTINGS}
    assert snapshot(move.old) == before
    assert not any(path.stat().st_mode & 0o077 for path in move.agent.rglob("*"))


def test_adjutant_brings_the_knowledge_bases_that_may_be_granted(move, tmp_path):
    foreign.adjutant(move.old, vault := put(tmp_path / "vault", {"a.md": "A"}))
    move.run()
    assert move.text("identity/HEART.md") == "Honey first.\n"
    assert move.text("memory/facts/bees.md") == FACT
    assert move.text("memory/journal/2026-03-01.md") == "Swarm.\n"
    [(name, kb)] = move.home.settings_of(move.agent).load().knowledge.items()
    assert (name, kb.path, kb.write, kb.tier) == ("hives", str(vault), True, "medium")
    assert kb.description == 'The "big" ones: C:\\hives'
    assert "private files" in move.left("Knowledge bases that cannot be given to the agent")[0]
    assert (move.tasks()["fetch"].kb, move.tasks()["pulse"].pulse) == ("hives", True)
    assert "briefing.sh" in move.left("Schedules that cannot be tasks here")[0]


def test_anyy_brings_roles_even_one_named_default(move):
    put(move.old, {"SOUL.md": SOUL, "roles/coach/SOUL.md": "Run.", "roles/default/SOUL.md": "Sit."})
    assert move.run() == ["anyy"]
    assert move.text("identity/roles/coach/SOUL.md") == "Run."
    assert move.text("identity/roles/default-2/SOUL.md") == "Sit."


def test_each_openclaw_agent_gets_its_own_workspace_and_jobs(move, tmp_path):
    away = put(tmp_path / "away", {"SOUL.md": "Away.", "HEARTBEAT.md": "# Tasks\n- Mail", "x": ""})
    private = put(move.home.agents / "private", {"SOUL.md": "canary"})
    entries = {"main": {}, "work": {"workspace": str(away)}, "spy": {"workspace": str(private)}}
    jobs = [job(), job("Hives", agentId="work", schedule={"everyMs": 7_200_000})]
    files = {"openclaw.json": {"agents": {"entries": entries}}, "cron/jobs.json": {"jobs": jobs}}
    put(foreign.earlier_openclaw(move.old), files | {"workspace/HEARTBEAT.md": "# A\n<!-- b -->"})
    assert move.run() == ["main", "work", "spy"]
    assert move.text("../work/identity/SOUL.md") == "Away."
    assert move.text("../spy/identity/SOUL.md") == ""
    assert list(move.tasks()) == ["Brief"]
    spans = {name: task.every for name, task in move.tasks("work").items()}
    assert spans == {"Hives": "2h", "heartbeat": "30m"}
    assert move.left(report.UNUSED) == [f"{away}/x"]


def test_openclaw_upkeep_is_left_but_a_heartbeat_checklist_is_kept(move):
    (file := foreign.openclaw(move.old) / "state/openclaw.sqlite").unlink()
    own = [job("dream", declarationKey="d"), job("beat", declarationKey="b", payload={})]
    foreign.database(
        file,
        cron_jobs=[{"job_id": each["id"], "job_json": json.dumps(each)} for each in own],
        cron_job_scratch=[{"job_id": "beat", "content": "- Mail"}],
    )
    move.run()
    assert {name: task.prompt for name, task in move.tasks().items()} == {"beat": "- Mail"}
    assert move.left("Schedules for its own upkeep") == ["dream"]


def test_ironclaw_rows_keep_to_their_user_and_their_folder(move):
    other = {"user_id": "ana", "path": "SOUL.md", "content": "Ana's."}
    foreign.ironclaw(move.old, other, {"path": "../../../out.md", "content": "canary"})
    assert move.run() == ["default", "ana"]
    assert move.text("../ana/identity/SOUL.md") == "Ana's."
    assert not move.tasks("ana") and not move.plan.drafts[1].transcripts
    assert not move.holds("canary") and "out.md" in move.left(report.DAMAGED)[0]


def test_rows_still_in_the_wal_are_read_and_the_wal_is_untouched(move):
    with closing(sqlite3.connect(foreign.hermes(move.old) / "state.db")) as live:
        live.executescript(
            "PRAGMA journal_mode = WAL; ALTER TABLE messages ADD compacted;"
            "INSERT INTO messages VALUES ('user', 'Late', 1772355601, 's', 1, 0),"
            "('user', 'Summarised', 1772355602, 's', 0, 1), ('user', 'Undone', 1, 's', 0, 0)"
        )
        before = snapshot(move.old)
        assert b"Late" not in before[move.old / "state.db"][1]
        move.run()
        assert snapshot(move.old) == before
    assert move.query() == [SAID, "Late", "Summarised"]


def test_no_secret_is_copied_and_each_place_is_reported(move):
    masked = {
        "SOUL.md": f"Use {KEY} daily.",
        "memory/keys.md": "BRAVE_API_KEY=BSAcanary1234567890abcdef",
        "skills/kitchen/brew/run.sh": f"curl -H 'x-api-key: {KEY}'".encode("utf-16"),
        "sessions/a.jsonl": [turn(f"Mine is {KEY}")],
        "cron/jobs.json": {"jobs": [job(KEY, prompt=f"Use {KEY}")]},
    }
    left = {".env": KEY, "auth.json": KEY, "skills/kitchen/brew/token.json": "canary"}
    binary = {"skills/kitchen/brew/cache.bin": b"\0\1\xff" + KEY.encode()}
    put(foreign.hermes(move.old), masked | left | binary | {"config.yaml": KEY})
    move.run()
    assert not move.holds("canary")
    assert "[secret]" in (move.agent / "skills/brew/run.sh").read_text("utf-16")
    assert set(move.plan.report.notes.groups[MASKED]) == set(masked)
    assert set(move.left(report.CREDENTIALS)) == set(left | binary)


@pytest.mark.parametrize(
    "text",
    ["token = read_token_from_file_v2(path)", "API_KEY=your-api-key-goes-right-here", "a://b:80/@"],
)
def test_what_only_speaks_of_keys_is_not_masked(text):
    assert mask(text) == text


def test_links_and_special_files_are_reported_and_never_opened(move, tmp_path):
    outside = put(tmp_path / "outside", {"SKILL.md": "canary", "a.md": "canary"})
    links = {"USER.md": outside / "a.md", "memory": outside, "skills/away": outside}
    foreign.hermes(move.old)
    for name, target in links.items():
        (move.old / name).symlink_to(target)
    os.mkfifo(move.old / "AGENTS.md")
    os.mkfifo(move.old / "state.db-wal")
    move.run()
    assert not move.holds("canary") and move.query() == [SAID]
    assert set(move.left(report.LINKS)) == {*links, "AGENTS.md", "state.db-wal"}


def test_a_damaged_file_line_or_job_costs_only_itself(move):
    cut = json.dumps(turn("Café"), ensure_ascii=False).encode()
    files = {
        "state.db": b"not a database" * 100,
        "memories/USER.md": b"\0\1\xff\0\0",
        "sessions/a.jsonl": cut + b'\n[1]\n{"role": "user", "content": "\\ud800"}\n' + cut[:33],
        "cron/jobs.json": {"jobs": [job("Bad", schedule="often"), 7, job()]},
        "logs/today/agent.log": "noise",
    }
    put(foreign.hermes(move.old), files)
    move.run()
    assert move.text("identity/SOUL.md") == SOUL and list(move.tasks()) == ["Brief"]
    assert move.query() == ["Café", "?"]
    damaged = [item.partition(":")[0] for item in move.left(report.DAMAGED)]
    assert damaged == ["memories/USER.md", "state.db", "sessions/a.jsonl"]
    assert len(move.left("Schedules that cannot be tasks here")) == 2
    assert move.left(report.UNUSED) == ["logs/"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_give_the_same_agent(move, encoding):
    put(foreign.cliver(move.old), {"agents/quill/sessions/s.jsonl": [turn(SOUL), turn()]})
    clean = importer.plan(move.home, move.old, None).drafts[0]
    for file in filter(os.path.isfile, move.old.rglob("*")):
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    saved = importer.plan(move.home, move.old, None).drafts[0]
    assert (saved.files, saved.transcripts) == (clean.files, clean.transcripts)


def test_a_taken_name_stops_all_and_a_given_one_prefixes_the_rest(move):
    put(foreign.hermes(move.old), {"profiles/Zoë's/SOUL.md": "Z", "profiles/Work/SOUL.md": "W"})
    move.home.create("work")
    with pytest.raises(RetinueError, match=r"work already exists.*--as"):
        move.run()
    with pytest.raises(RetinueError, match="not a valid agent name"):
        move.run("../up")
    assert os.listdir(move.home.agents) == ["work"]
    assert move.run("old") == ["old", "old-Work", "old-zoe-s"]


def test_a_failure_while_writing_leaves_no_agent(move):
    put(foreign.hermes(move.old), {"profiles/work/SOUL.md": "W"})
    put(move.home.agents, {".staging-killed/hermes/identity/SOUL.md": SOUL})
    plan = importer.plan(move.home, move.old, None)
    plan.drafts[1].files["memory/" + "x" * 300] = b"too long a name for any disk"
    with pytest.raises(RetinueError):
        importer.carry_out(move.home, plan)
    assert os.listdir(move.home.agents) == []


def test_a_skills_scripts_still_run_and_its_settings_stay_behind(move):
    beside = {"SKILL.md": "Brew.", "go.sh": "echo", "config.json": '{"pin": "canary"}'}
    put(move.old, {"SOUL.md": SOUL} | {f"skills/tea/{name}": text for name, text in beside.items()})
    (move.old / "skills/tea/go.sh").chmod(0o755)
    move.run()
    assert (move.agent / "skills/tea/go.sh").stat().st_mode & 0o777 == 0o700
    assert move.left(report.SETTINGS) == ["skills/tea/config.json"] and not move.holds("canary")


@pytest.mark.parametrize("never", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_time_that_stands_for_none_is_not_kept(move, never):
    lines = ({"role": "user", "content": SAID, "timestamp": at} for at in (WHEN, never))
    put(move.old, {"SOUL.md": SOUL, "sessions/a.jsonl": "\n".join(map(json.dumps, lines))})
    move.run()
    [transcript] = move.plan.drafts[0].transcripts.values()
    assert transcript.messages[1].at == transcript.messages[0].at
