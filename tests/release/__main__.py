"""`python -m tests.release`, run at a release's commit, records it for later ones to be held to."""

import json
import shutil
import tarfile
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import yaml

from retinue.ipc.version import VERSION
from tests.release import stored, story
from tests.release.surface import ROOT, surface
from tests.support.home import AgentUnderTest, Home
from tests.support.standin import StandIn


class Sharing(yaml.SafeDumper):
    """Writes a small shape on one line, and a large one only once."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._seen = {}

    def ignore_aliases(self, data):
        return not (isinstance(data, dict) and len(json.dumps(data)) > 60)

    def represent_data(self, data):
        node = super().represent_data(self._seen.setdefault(text := json.dumps(data), data))
        node.flow_style = len(text) <= 110
        return node


def record_surface(release, home, api):
    found = surface(AgentUnderTest(home, "ada"), api)
    text = yaml.dump(found, Dumper=Sharing, sort_keys=False, width=200)
    (release / "surface.yaml").write_text(text)


def record_home(release, api):
    def anonymous(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name in ("retinue/logs", "retinue/run") else entry

    (user := Path(stored.MADE_IN)).mkdir(mode=0o700)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, user)
        story.live(stack.enter_context(Home(user, api)), api)
        with tarfile.open(release / "home.tar.gz", "w:gz") as archive:
            for name in "retinue", "project":
                archive.add(user / name, name, filter=anonymous)


def record_answers(release, home, api):
    stored.unpack(release, home)
    opened = datetime.now(UTC)
    client, reads, sessions = home.connect(), [], []

    def read(method, **params):
        reads.append([method, params, result := stored.ask(client, home, method, params)])
        return result

    agents = [each["name"] for each in read("agent/list")["agents"]]
    read("usage/show", days=36_600, all=True)
    for agent in agents:
        for method in "agent/show", "model/show", "identity/show", "inbox/list", "kb/list":
            read(method, agent=agent)
        read("audit/list", agent=agent, limit=1000)
        read("session/list", agent=agent)
        for each in read("session/list", agent=agent, all=True)["sessions"]:
            for message in read("session/show", agent=agent, session=each["id"])["messages"]:
                if datetime.fromisoformat(message["at"]) > opened:  # a killed turn's last words
                    del message["at"]
            sessions.append({"agent": agent, "session": each["id"]})
        for each in read("role/list", agent=agent)["roles"]:
            read("role/show", agent=agent, id=each["id"])
        for each in read("changes/list", agent=agent)["changes"]:
            read("changes/show", agent=agent, id=each["id"])
        for each in read("task/list", agent=agent)["tasks"]:
            read("task/history", agent=agent, name=each["name"])
            read("task/next", agent=agent, name=each["name"], after="2100-01-01", count=2)
        for note in read("memory/show", agent=agent)["notes"]:
            read("memory/show", agent=agent, target=note)
        for query in story.QUERIES:
            read("memory/search", agent=agent, query=query)
    for each in sessions:
        parts = client.call("prompt/show", **each)["parts"]
        own = [p for p in parts if p["name"].endswith((".md", "emory"))]
        each["system"] = [part["text"].partition("\n\n")[2] for part in own]
        each["history"] = stored.history(stored.go_on(client, api, each["agent"], each["session"]))
    parts = {"reads": reads, "sessions": sessions, "findings": stored.findings(client, api, "ada")}
    for name, rows in parts.items():
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        (release / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    (release := ROOT / f"tests/fixtures/release-{VERSION}").mkdir()  # never a second time
    with StandIn() as api:
        record_home(release, api)
        for step in record_surface, record_answers:
            assert not api.rejected
            api.reset()
            with tempfile.TemporaryDirectory() as folder, Home(folder, api) as home:
                step(release, home, api)
        assert not api.rejected
