"""A home that a release wrote opens, whole, in every later one. Never regenerate a fixture."""

import tarfile
from pathlib import Path

from tests.support.home import sent, system_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_home_from_0_1_0_is_whole_and_goes_on(home, api):
    with tarfile.open(FIXTURES / "home-0.1.0.tar.gz") as archive:
        archive.extraction_filter = lambda entry, _: entry  # it is our own
        archive.extractall(home.path)
    client, agent = home.connect(), home.path / "agents/ada"
    sessions = {each["title"]: each["id"] for each in client.call("session/list")["sessions"]}
    assert sessions.keys() == {"My cat is Miso", "Read this", "Old"}

    messages = client.call("session/show", session=sessions["My cat is Miso"])["messages"]
    assert [message["text"] for message in messages] == ["My cat is Miso", "Saving.", "Saved."]
    assert messages[1]["tools"][0]["result"] == "Saved to memory/MEMORY.md."
    assert client.call("memory/search", query="gnome")["hits"][0]["author"] == "Ada"
    assert [each["text"] for each in client.call("inbox/list")["notifications"]] == ["Call Ana"]
    assert [run["outcome"] for run in client.call("task/history", name="call")["runs"]] == [
        "reported"
    ]
    assert [task["next"] for task in client.call("task/list")["tasks"]] == [None, None]
    assert client.call("usage/show", days=36_600)["usage"]["output_tokens"] == 80
    assert client.call("role/show", id="coach")["display_name"] == "The Coach"

    for title, kept in (
        ("Read this", "Bins: Tuesday"),
        ("Old", "of a gnome"),
        ("My cat is Miso", "Saved."),
    ):
        client.chat(session=sessions[title])
        assert kept in sent(api.requests[-1])
    for kept in ("Push me.", "Zürich", "Allergic to nuts", "Brew tea", "garden: The garden"):
        assert kept in system_of(api.requests[-1])

    changes = client.call("changes/list")["changes"]
    client.call("changes/undo", id=next(each["id"] for each in changes if each["folder"]))
    assert not (agent / "knowledge/garden/beds").exists()
    client.call("changes/approve", all=True)
    assert (agent / "memory/MEMORY.md").read_text() == "The cat is Miso.\nBins go out on Tuesday.\n"
