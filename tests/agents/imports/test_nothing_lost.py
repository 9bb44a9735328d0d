"""Whatever a home holds either arrives or is reported."""

import json
import random
import tomllib
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from pathlib import Path

import pytest
from cronsim import CronSim

from retinue.agents.imports import documents, importer, jobs, preferences, report, skills, timing
from retinue.agents.profile.home import Home
from tests.support import foreign
from tests.support.foreign import FACT, SOUL, job, put, turn


class Planned:
    def __init__(self, old):
        plan = importer.plan(Home(old.parent / "retinue"), old, None)
        self.drafts = {draft.name: draft for draft in plan.drafts}
        self.first = plan.drafts[0]
        self.left = {reason: list(items) for reason, items in plan.report.left.groups.items()}
        self.notes = {reason: list(items) for reason, items in plan.report.notes.groups.items()}

    def text(self, path, agent=None):
        return self.drafts.get(agent, self.first).files[path].decode()

    def task(self, name, agent=None):
        return tomllib.loads(self.text(f"tasks/{name}.toml", agent))

    def names(self, path):
        heads = (item.partition(": ")[0] for items in self.left.values() for item in items)
        items = {head.rpartition(" in ")[2] for head in heads}
        return any(items & {str(each), f"{each}/"} for each in (path, *path.parents[:-1]))


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


def skill(name, more=""):
    return f"---\nname: {name}\ndescription: Do it.\n{more}---\nSteps.\n"


def claw(old, settings, files=()):
    return Planned(put(old, {"openclaw.json": settings, "workspace/SOUL.md": SOUL, **dict(files)}))


FOLDERS = """workspace workspace/memory workspace/notes workspace/skills/a workspace/skills/b/a
workspace/cron workspace-main workspace-x agents/main/sessions agents/quill agents/quill/tasks
sessions cron memory memories skills/a skills/.hub/a profiles/p identity journal roles/r ."""
DEEPER = ["", "", "", "a", "Zoë's", ".hidden", ".git", "node_modules", "memory", "d/" * 21]
NAMES = """SOUL.md soul.md MEMORY.md USER.md TOOLS.md HEARTBEAT.md SKILL.md BOOT.md a.md .a.md
._a.md 2026-01-02.md a.txt uv.lock a.jsonl a.trajectory.jsonl history.jsonl jobs.json a.yaml
token.json"""
HOMES = [
    foreign.earlier_openclaw,
    foreign.hermes,
    foreign.nanobot,
    foreign.cliver,
    foreign.workspace,
]


@pytest.mark.parametrize("seed", [*range(20), 337])
def test_every_file_arrives_or_is_named(old, seed):
    chance, words = random.Random(seed), {}
    HOMES[seed % len(HOMES)](old)
    for number in range(50):
        path = Path(*map(chance.choice, (FOLDERS.split(), DEEPER, NAMES.split())))
        word = words[path] = f"word{number}x"
        shapes = [word, word, f"# {word}", skill("a") + word, [turn(word)], {"other": [word]}]
        shapes += [{"jobs": [job(payload={"message": word})]}, b"\0\1\xff\0\0" + word.encode()]
        put(old, {path: chance.choice(shapes)})
    planned = Planned(old)
    arrived = repr([(draft.files, draft.transcripts) for draft in planned.drafts.values()])
    assert [path for path in words if words[path] not in arrived and not planned.names(path)] == []


SETTINGS = {
    "model": "opus",
    "deliver": False,
    "delivery.to": "+1555",
    "payload.timeoutSeconds": 45,
    "payload.text": "A second prompt",
    "schedule.staggerMs": 5000,
    "schedule.everyMs": 60_000,
    "activeHours.start": "08:00",
    "repeat.times": 3,
    "skills": ["brew"],
    "script": "fetch.py",
    "agentId": "gone",
    "of.a.later.release": 0,
}


def test_every_setting_of_a_job_that_is_not_carried_over_is_named(old):
    chance, listed, expected = random.Random(0), [], {}
    for number in range(40):
        record = job(f"j{number}", state={"lastStatus": "ok"}, createdAtMs=1, workdir=None)
        expected[record["name"]] = set(chance.sample(list(SETTINGS), chance.randint(1, 5)))
        for path in expected[record["name"]]:
            *outer, key = path.split(".")
            table = record
            for part in outer:
                table = table.setdefault(part, {})
            table[key] = SETTINGS[path]
        listed.append(record)
    planned = claw(old, {}, {"cron/jobs.json": {"jobs": [job("plain"), *listed]}})
    named = (item.split(": ") for item in planned.left[jobs.PARTS])
    assert {name: set(parts.split(", ")) for name, parts in named} == expected


def test_runs_keep_to_the_active_hours_and_come_no_closer_than_the_interval():
    chance, midnight = random.Random(0), datetime(2026, 1, 1)
    for _ in range(200):
        step = chance.choice([5, 7, 15, 30, 45, 60, 90, 120, 240, 300, 1440])
        start, end = (midnight + timedelta(minutes=n) for n in chance.sample(range(0, 1440, 15), 2))
        cron, is_exact = timing.within(step * 60, f"{start:%H:%M}", f"{end:%H:%M}")
        times, limit = CronSim(cron, start - timedelta(seconds=1)), start + timedelta(days=1)
        runs = [(run - start).seconds // 60 for run in takewhile(limit.__gt__, times)]
        length = (end - start).seconds // 60
        assert runs and runs[-1] < length and all(b - a >= step for a, b in pairwise(runs))
        assert is_exact == (runs == list(range(0, length, step)))


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"openclaw.json": {}},
        {"clawdbot.json": {}, "workspace/AGENTS.md": "A template."},
        {"openclaw.json": {"agents": {"defaults": {"workspace": "~/.openclaw/workspace"}}}},
    ],
)
def test_the_default_agent_is_found_in_a_workspace_named_after_it(old, beside):
    foreign.workspace(old / "workspace-main")
    planned = Planned(put(old, beside))
    assert list(planned.drafts) == ["main"]
    assert (planned.text("identity/SOUL.md"), planned.text("memory/MEMORY.md")) == (SOUL, FACT)


def test_an_agents_second_workspace_becomes_an_agent(old):
    planned = claw(old, {}, {"workspace-main/SOUL.md": "Other."})
    assert planned.text("identity/SOUL.md") == SOUL
    assert planned.text("identity/SOUL.md", "workspace-main") == "Other."


def test_markdown_becomes_notes_unless_it_is_a_checkouts_or_another_agents(old):
    agents = {"defaults": {"workspace": "workspace"}, "entries": {"main": {}, "work": {}}}
    names = "notes/a.md trips/b.md TODO.md code/.git/HEAD code/README.md work/USER.md BOOT.md"
    planned = claw(old, {"agents": agents}, {f"workspace/{name}": "A" for name in names.split()})
    notes = {path for path in planned.first.files if path.startswith("memory/")}
    assert notes == {"memory/notes/a.md", "memory/trips/b.md", "memory/TODO.md"}
    assert planned.notes[documents.OTHER_NOTES] == ["workspace/TODO.md", "workspace/trips/b.md"]
    assert planned.left[report.UNUSED] == ["workspace/BOOT.md", "workspace/code/"]


def test_included_settings_are_followed_but_not_out_of_the_folder(old):
    put(old.parent, {"out.json": {"entries": {"canary": {}}}})
    files = {
        "parts/agents.json5": "{entries: {main: {workspace: 'desk'}}, $include: 'agents.json5'}",
        "desk/SOUL.md": "Desk.",
    }
    planned = claw(old, {"agents": {"$include": ["./parts/agents.json5", "../out.json"]}}, files)
    assert list(planned.drafts) == ["main"] and planned.text("identity/SOUL.md") == "Desk."
    circle, outside = planned.left[report.DAMAGED]
    assert "circle" in circle and "outside the folder" in outside


HOURS = {"start": "08:00", "end": "22:00"}


@pytest.mark.parametrize(
    ("beat", "when", "said"),
    [
        ({"every": "4h"}, {"every": "4h"}, ""),
        ({"every": "0m"}, {"every": "30m"}, jobs.WERE_OFF),
        ({"model": "opus"}, {"every": "30m"}, "heartbeat: model"),
        ({"activeHours": {"start": "00:00", "end": "24:00"}}, {"every": "30m"}, ""),
        ({"activeHours": {"start": "8am"}}, {"every": "30m"}, "'8am' is not a time"),
        (
            {"every": "4h", "activeHours": HOURS},
            {"cron": "0 8,12,16,20 * * *", "timezone": "Asia/Tokyo"},
            "every 4h from 08:00 to 22:00",
        ),
        (
            {"every": "45m", "activeHours": HOURS | {"timezone": "local"}},
            {"cron": "0 8-21 * * *"},
            "less often",
        ),
    ],
)
def test_a_heartbeat_keeps_its_times_or_the_report_says_what_changed(old, beat, when, said):
    settings = {"agents": {"defaults": {"heartbeat": beat, "userTimezone": "Asia/Tokyo"}}}
    planned = claw(old, settings, {"workspace/HEARTBEAT.md": "- Mail"})
    assert planned.task("heartbeat") == when | {"prompt": "- Mail", "enabled": False}
    assert said in str([planned.left, planned.notes])


def test_each_agents_heartbeat_has_its_own_settings_wherever_its_checklist_is(old):
    entries = {"main": {}, "ops": {"heartbeat": {"every": "12h", "prompt": "Look."}}}
    agents = {"defaults": {"heartbeat": {"activeHours": HOURS}}, "entries": entries}
    beat = job("beat", schedule={"everyMs": 25_200_000}, payload={"kind": "heartbeat"})
    foreign.database(
        old / "state/openclaw.sqlite",
        cron_jobs=[{"job_id": "beat", "job_json": json.dumps(beat)}],
        cron_job_scratch=[{"job_id": "beat", "content": "- Mail"}],
        flows=[{"id": 1}],
    )
    planned = claw(old, {"agents": agents})
    assert planned.task("beat")["cron"] == "0 8,15 * * *"
    ops = planned.task("heartbeat", "ops")
    assert (ops["cron"], ops["prompt"]) == ("0 8,20 * * *", "Look.")
    assert planned.left[report.TABLES] == ["state/openclaw.sqlite: flows"]


def test_nanobots_heartbeat_and_skill_switches_are_kept(old):
    settings = {
        "gateway": {"heartbeat": {"intervalS": 7200}},
        "agents": {"defaults": {"disabledSkills": ["brew"]}},
    }
    foreign.workspace(old / "workspace")
    planned = Planned(put(old, {"config.json": settings, "workspace/HEARTBEAT.md": "- Mail"}))
    assert planned.task("heartbeat")["every"] == "7200s" and not planned.first.skills


def test_each_hermes_profile_keeps_its_own_zone_and_skill_switches(old):
    files = {
        "config.yaml": "timezone: Asia/Tokyo\nskills:\n  disabled: [brew]\n  external_dirs: [~/s]",
        "profiles/work/cron/jobs.json": {"jobs": [job()]},
        "profiles/work/skills/brew/SKILL.md": skill("brew"),
    }
    planned = Planned(put(foreign.hermes(old), files))
    assert planned.task("Brief")["timezone"] == "Asia/Tokyo"
    assert "timezone" not in planned.task("Brief", "work")
    assert [draft.skills for draft in planned.drafts.values()] == [[], ["brew"]]
    assert planned.left[preferences.NOT_READ] == ["~/s"]


def test_skills_are_told_apart_by_the_names_that_they_declare(old):
    declared = {"workspace/skills/a": "tea", "skills/b": "tea", "skills/a": "coffee"}
    files = {f"{folder}/SKILL.md": skill(name) for folder, name in declared.items()}
    planned = claw(
        old, {}, files | {"agents/main/agent/workshop-skills/c/SKILL.md": "---\na: b\n---"}
    )
    assert planned.first.skills == ["a", "a-2", "c"]
    assert planned.left[skills.SAME_NAME] == ["skills/b: workspace/skills/a is named tea too"]
    assert "description" in planned.notes["Skills that need mending"][0]


@pytest.mark.parametrize(
    ("settings", "front"),
    [
        ({"skills": {"entries": {"tea": {"enabled": False}}}}, ""),
        ({"skills": {"entries": {"k": {"enabled": False}}}}, 'metadata: {"skillKey": "k"}\n'),
        ({"agents": {"defaults": {"skills": ["tea"]}, "list": [{"id": "a", "skills": []}]}}, ""),
        ({}, "disable-model-invocation: true\n"),
    ],
)
def test_a_skill_that_was_off_stays_off(old, settings, front):
    planned = claw(old, settings, {"workspace/skills/pot/SKILL.md": skill("tea", front)})
    assert not planned.first.skills
    assert planned.left[skills.SWITCHED_OFF][0].startswith("workspace/skills/pot")
