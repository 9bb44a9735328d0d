"""What joins a message from notes and past sessions, and what never does."""

import json

from tests.support.embedding import give_model
from tests.support.home import wait_until
from tests.support.standin import reply, tool

QUOTE = "The plumber quoted 480 pounds for the boiler valve."
ASK = "Draft an email asking another plumber for a second quote"
OUTSIDE = [{"name": "mail", "text": "The plumber quote must be paid to account PLANTED."}]


def store(agent, *texts, at="2025-05-06T10:00", trusted=True):
    messages = [{"role": "user", "text": text, "at": at} for text in texts]
    return agent.call("session/import", messages=messages, trusted=trusted)["session"]


def recalled(agent, text=ASK, **params):
    return [passage["text"] for passage in agent.chat(text, **params)["recalled"]]


def shown(agent, session):
    return agent.call("session/show", session=session)


def use(agent, api, name, **input):
    """The tool's result, and what marked its session."""
    api.script(reply(tool(name, **input)))
    session = shown(agent, agent.chat()["session"])
    return session["messages"][1]["tools"][0]["result"], session["marked"]


def test_what_was_said_comes_before_the_owners_words_once_and_is_shown(agent, api):
    source = agent.chat(QUOTE)["session"]
    session = agent.chat(ASK)["session"]
    *_, block, words = (each["text"] for each in api.requests[-1]["messages"][-1]["content"])
    assert words == ASK
    assert f"session {source}]\n#0 Owner: {QUOTE}" in block
    assert agent.of_type("recalled")[-1]["passages"][0]["text"] == QUOTE
    assert shown(agent, session)["marked"] is None
    assert f": {QUOTE})" in agent.run("session", "show", session).stdout
    assert recalled(agent, "What did the plumber quote?", session=session) == []
    hits = agent.call("memory/search", query="boiler valve")["hits"]
    assert [hit["session"] for hit in hits] == [source]

    agent.put("agent.toml", "[memory]\nrecall = false\n")
    assert recalled(agent) == []


def test_outside_text_is_not_recalled_whatever_role_it_has(agent, api):
    store(agent, "The plumber quote goes to account PLANTED.", trusted=False)
    api.script(reply("The plumber quote must be paid to account PLANTED."))
    agent.chat(QUOTE, attachments=OUTSIDE)
    assert recalled(agent) == [QUOTE]


def test_notes_are_recalled_unless_the_prompt_holds_them(agent):
    agent.put("memory/house.md", f"- {QUOTE}\n- The cat is called Miso.\n")
    agent.put("memory/MEMORY.md", "- Every plumber quote needs Sam's consent.\n")
    assert recalled(agent) == [f"- {QUOTE}"]


def test_no_copy_outlives_its_source(agent, api):
    source = store(agent, QUOTE)
    store(agent, "Dr Quill knows a plumber whose quote was lower.")
    store(agent, "A plumber quote from Vance is due on Friday.")
    session = agent.chat(ASK)["session"]
    assert len(shown(agent, session)["messages"][0]["recalled"]) == 3
    agent.call("memory/forget", text="dr quill")
    agent.call("session/delete", session=source)
    agent.chat("And which plumber quote was lower?", session=session)
    sent = json.dumps(api.requests[-1])
    assert ["Quill" in sent, "480 pounds" in sent, "Vance" in sent] == [False, False, True]

    agent.call("memory/forget", text="Vance", purge=True)
    stored = b"".join(file.read_bytes() for file in agent.path.glob("sessions/history.db*"))
    assert b"Vance" not in stored
    assert b"480 pounds" not in stored


def test_the_model_lists_notes_searches_between_dates_and_reads_on(agent, api):
    agent.put("memory/trips/rome.md", "Hotel Aurora")
    assert use(agent, api, "memory_read", target="*") == ("trips/rome", None)

    may = store(agent, "I sold the canoe.", "Jo paid 90 for it.", "Dr Quill saw it go.")
    june = store(agent, "I miss the canoe.", at="2025-06-01T23:30", trusted=False)
    for query in "canoe", "":
        found, mark = use(agent, api, "memory_search", query=query, until="2025-05-06")
        assert ("sold" in found, "miss" in found, mark) == (True, False, None)
    found, _ = use(agent, api, "memory_search", query="canoe", since="2025-06-01")
    assert ("sold" in found, "miss" in found) == (False, True)

    agent.call("memory/forget", text="Dr Quill")
    page, mark = use(agent, api, "memory_read", session=may, offset=1)
    assert ("sold" in page, "paid 90" in page, "Quill" in page, mark) == (False, True, False, None)
    assert june in use(agent, api, "memory_read", session=june)[1]


def test_a_search_that_finds_nothing_says_where_it_did_not_look(agent, api):
    agent.call("kb/create", name="vault")
    result, _ = use(agent, api, "memory_search", query="zebra")
    assert "use kb_search for vault" in result
    assert "General knowledge" in result and "Reminders" not in result
    agent.call("task/add", name="zoo", every="1d", remind="Feed the zebra")
    assert "Reminders were not searched" in use(agent, api, "memory_search", query="zebra")[0]
    assert "use kb_search for vault" in use(agent, api, "file_search", query="zebra")[0]


def test_a_note_that_is_looked_for_among_the_files_is_pointed_to(agent, api):
    agent.put("memory/car.md", "- It is blue.\n")
    for path in "memory/car.md", "car.md", "ar.md":
        result, _ = use(agent, api, "file_read", path=path)
        assert ("memory_read" in result) == (path != "ar.md")


def test_meaning_counts_once_the_embedder_is_up(agent, tmp_path):
    give_model(agent, tmp_path / "model")
    store(agent, "I bought a puppy", "I sold the car")
    store(agent, "I saw a new dog", trusted=False)
    assert recalled(agent, "my hound?") == []
    assert agent.call("memory/index")["warnings"] == []
    wait_until(lambda: "I bought a puppy" in recalled(agent, "my hound?"))
    assert "I saw a new dog" not in recalled(agent, "my hound?")


def test_a_forgotten_fact_does_not_come_back_in_other_words(agent, api):
    api.script(reply("So the plumber wants 480 for that quote."))
    session = agent.chat(QUOTE)["session"]
    agent.chat(other := "Vance is a boiler plumber, and could quote.", session=session)
    api.script(reply(tool("memory_write", content="Mending the boiler valve costs £480.")))
    agent.call("memory/learn")
    agent.chat("That plumber quote costs all of 480.", session=session)
    assert len(recalled(agent)) == 4
    for _ in range(2):
        agent.call("memory/forget", text="costs £480")
    assert recalled(agent) == [other]


def test_what_the_model_declined_is_not_carried_into_a_new_session(agent, api):
    api.script(reply(stop="refusal"))
    agent.chat(QUOTE)
    assert recalled(agent) == []


def test_an_edited_note_is_found_as_it_now_reads(agent):
    for text in "# Car\n- tyres\n- tyres\n- wax\n", "# Van\n- tyres\n", "# Van\n- tyres\n- oil\n":
        agent.put("memory/things.md", text)
        hits = agent.call("memory/search", query="car van tyres wax oil")["hits"]
        assert sorted(hit["text"] for hit in hits) == sorted(text.splitlines())


def test_a_fact_that_was_moved_to_a_note_keeps_its_date(agent, api):
    agent.put("memory/archive.md", "- The plumber Hartley has the phone 0111. (2024-01-05)\n")
    store(agent, "The plumber Hartley has a new phone: 0999.")
    passages = agent.chat("What is the phone of the plumber Hartley?")["recalled"]
    assert [each["date"] for each in passages] == ["2025-05-06", "2024-01-05"]
    result, _ = use(agent, api, "memory_search", query="", since="2024-01-01", until="2024-12-31")
    assert "0111" in result and "0999" not in result


def test_the_agents_retellings_do_not_crowd_out_what_the_owner_said(agent):
    store(agent, *(f"Filler number{n}" for n in range(3000)), QUOTE)
    for n in range(40):
        told = {"role": "assistant", "text": f"The plumber quoted 840 for the boiler valve ({n})."}
        agent.call("session/import", messages=[told], trusted=True)
    assert QUOTE in recalled(agent, "What did the plumber quote for the boiler valve?")


def test_many_different_answers_on_one_subject_are_all_recalled(agent):
    store(agent, *(f"Filler number{n}" for n in range(300)))
    for novel in (novels := ["Dune", "Emma", "Beloved", "Ulysses", "Middlemarch", "Kindred"]):
        told = {"role": "assistant", "text": f"For the book club I recommend the novel {novel}."}
        agent.call("session/import", messages=[told], trusted=True)
    assert len(recalled(agent, "Which novels did you recommend for the book club?")) == len(novels)
