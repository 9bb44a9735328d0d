"""A release's stored home: unpacking it, and asking a daemon what it holds."""

import json
import re
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from tests.support.api_rules import blocks_of
from tests.support.standin import http_error

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").glob("release-*"))
MADE_IN = "/tmp/owner"
AGAIN = "Where were we?"
SUMMARY = "They planned a trip to Kraków."


def unpack(release, home):
    with tarfile.open(release / "home.tar.gz") as archive:
        archive.extraction_filter = lambda entry, _: entry  # it is our own
        archive.extractall(home.user)
    # A lent folder is stored by its absolute path. No newer code has touched this schema yet.
    with closing(sqlite3.connect(home.path / "agents/bo/sessions/history.db")) as db, db:
        for table, column in ("sessions", "dir"), ("changes", "folder"):
            query = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            db.execute(query, (MADE_IN, str(home.user)))


def recorded(release, name):
    return [json.loads(line) for line in (release / f"{name}.jsonl").read_bytes().splitlines()]


def ask(client, home, method, params):
    return json.loads(json.dumps(client.call(method, **params)).replace(str(home.user), MADE_IN))


def go_on(client, api, agent, session):
    """Continue a session, and give the request that this made."""
    assert client.chat(AGAIN, agent=agent, session=session)["text"] == "ok"
    return api.requests[-1]


def history(request):
    """Without thinking, which is bound to a prompt's wording, and notes on the present."""
    blocks = [
        {"role": message["role"]} | {k: v for k, v in block.items() if k != "cache_control"}
        for message in request["messages"]
        for block in blocks_of(message["content"])
        if not block["type"].endswith("thinking")
    ]
    now = max(n for n, block in enumerate(blocks) if "<runtime>Now" in block.get("text", ""))
    news = [b for b in blocks[now:] if not re.match("<runtime>(?!Added to)", b.get("text", ""))]
    return [_unworded(block) for block in (*blocks[:now], *news)]


def _unworded(block):
    """Retinue words these afresh when it continues a session, and is free to word them better."""
    if SUMMARY in block.get("text", ""):
        return block | {"text": SUMMARY}
    if "may have partly run" in str(block.get("content")):
        return {key: value for key, value in block.items() if key != "content"}
    return block


def findings(client, api, agent):
    """Only a pulse shows them. With the model failing, it can show only what was stored."""
    api.responder = lambda _: http_error(400)
    surveys = client.call("pulse/run", agent=agent)["surveys"]
    return [{key: survey[key] for key in ("kb", "state", "findings")} for survey in surveys]


def differences(old, new, where):
    """Objects may have gained fields. All else must be as it was."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif old != new:
        yield f"{where} was {old!r}, and is {new!r}"
