"""Small homes in the shapes that other products save."""

import json
import sqlite3
from contextlib import closing

from retinue.agents.imports.records import zstd

SOUL = "You are Quill, a café’s archivist.\n"
FACT = "The owner keeps bees.\n"
SAID = "The heron nests by the weir"
WHEN = "2026-03-01T09:00:00+00:00"
EPOCH = 1772355600
CRON = "0 8 * * 1-5"
SKILL = "---\nname: brew\ndescription: Make tea.\n---\nWarm the pot.\n"


def put(root, files):
    for path, content in files.items():
        (file := root / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content)
        elif isinstance(content, list):
            content = "".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in content)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def database(file, **tables):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        for table, rows in tables.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            db.executemany(insert, [[row.get(column) for column in columns] for row in rows])


def event(text, role="user"):
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    return {"type": "message", "timestamp": WHEN, "message": message}


def turn(text=SAID, role="user", **more):
    return {"role": role, "content": text, "timestamp": WHEN, **more}


def job(name="Brief", **more):
    schedule = {"kind": "cron", "expr": CRON}
    return {"id": name, "name": name, "schedule": schedule, "payload": {"message": "Hi"}, **more}


def workspace(root):
    return put(root, {"SOUL.md": SOUL, "MEMORY.md": FACT, "skills/brew/SKILL.md": SKILL})


def openclaw(root):
    workspace(root / "workspace")
    packed = zstd.compress(json.dumps(event(SAID)).encode())
    database(
        root / "agents/main/agent/openclaw-agent.sqlite",
        session_windows=[{"session_id": "s", "display_name": "Birds"}],
        transcript_events=[
            {"session_id": "s", "seq": 2, "event_json": json.dumps(event("Noted", "assistant"))},
            {"session_id": "s", "seq": 1, "event_zstd": packed},
        ],
    )
    jobs = [{"job_id": "1", "name": "Brief", "job_json": json.dumps(job(agentId="main"))}]
    database(root / "state/openclaw.sqlite", cron_jobs=jobs)
    settings = "// mine\n{agents: {entries: {main: {workspace: '/old/.openclaw/workspace'},}}}"
    return put(root, {"openclaw.json": settings})


def earlier_openclaw(root):
    workspace(root / "workspace")
    files = {
        "openclaw.json": {"agents": {"list": [{"id": "main"}]}},
        "agents/main/sessions/s.jsonl": [{"type": "session"}, event(SAID)],
        "cron/jobs.json": {"jobs": [job()]},
    }
    return put(root, files)


def hermes(root):
    database(
        root / "state.db",
        sessions=[{"id": "s", "title": "Birds"}],
        messages=[turn(session_id="s", timestamp=EPOCH, active=1)],
    )
    files = {
        "SOUL.md": SOUL,
        "memories/MEMORY.md": f"{FACT}§\nTea, no sugar.",
        "skills/kitchen/brew/SKILL.md": SKILL,
        "cron/jobs.json": {"jobs": [job(payload=None, prompt="Hi")]},
    }
    return put(root, files)


def nanobot(root):
    files = {
        "config.json": {"agents": {"defaults": {"workspace": "~/.nanobot/workspace"}}},
        "workspace/SOUL.md": SOUL,
        "workspace/memory/MEMORY.md": FACT,
        "sessions/0a1b/Y2xp.jsonl": [{"_type": "metadata"}, turn()],
        "workspace/cron/jobs.json": {"jobs": [job("Gone")]},
        "workspace/cron/action.jsonl": [
            {"action": "add", "params": job()},
            {"action": "del", "params": {"job_id": "Gone"}},
        ],
    }
    return put(root, files)


def ironclaw(root, *documents):
    mine = {"user_id": "default", "agent_id": None}
    routine = {
        "name": "Brief",
        "trigger_type": "cron",
        "trigger_config": json.dumps({"schedule": f"0 {CRON} *"}),
        "action_config": json.dumps({"prompt": "Hi"}),
    }
    own = [{"path": "SOUL.md", "content": SOUL}, {"path": "MEMORY.md", "content": FACT}]
    said = {"conversation_id": "c", "role": "user", "content": SAID, "created_at": WHEN}
    database(
        root / "ironclaw.db",
        memory_documents=[mine | document for document in (*own, *documents)],
        conversations=[{"id": "c", "user_id": "default"}],
        conversation_messages=[said],
        routines=[routine],
    )
    return root


def cliver(root):
    files = {
        "agents/quill/identity.md": SOUL,
        "memory.md": FACT,
        "agents/quill/sessions/index.json": '[{"id": "s", "title": "Birds"}]',
        "agents/quill/sessions/s.jsonl": [turn(timestamp="2026-03-01 09:00 UTC")],
        "agents/quill/tasks/brief.yaml": f"name: Brief\nprompt: Hi\nschedule: {CRON}\n",
    }
    return put(root, files)


def flat_cliver(root):
    database(root / "sessions/sessions.db", sessions=[{"id": "s"}], turns=[turn(session_id="s")])
    task = f"name: Brief\nprompt: Hi\nschedule: {CRON}\n"
    return put(root, {"identity.md": SOUL, "memory.md": FACT, "tasks/brief.yaml": task})


def adjutant(root, vault):
    files = {
        "identity/soul.md": SOUL,
        "identity/heart.md": "Honey first.\n",
        "memory/facts/bees.md": FACT,
        "journal/2026-03-01.md": "Swarm.\n",
        "knowledge_bases/registry.yaml": f"""knowledge_bases:
  - name: "hives"
    description: "The "big" ones: C:\\hives"
    path: "{vault}"
    model: "anthropic/claude-sonnet-4-6"
    access: "read-write"
  - name: "everything"
    path: "{root.parent}"
""",
        "adjutant.yaml": f"""schedules:
  - {{name: fetch, schedule: "{CRON}", kb_name: hives, kb_operation: fetch}}
  - {{name: pulse, schedule: "{CRON}", script: scripts/lifecycle/pulse_cron.sh}}
  - {{name: news, schedule: "{CRON}", script: scripts/news/briefing.sh}}
""",
    }
    return put(root, files)
