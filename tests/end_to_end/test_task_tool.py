"""What the model is told by the `task` tool."""

import pytest

from tests.support.standin import reply, tool

FAR = "2999-01-01T09:00"


def told(agent, api, **input):
    api.script(reply(tool("task", **input)))
    agent.chat()
    return [event["text"] for event in agent.events if event["type"] == "tool_result"][-1]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"at": FAR}, "remind or prompt is missing. Send the whole call again"),
        ({"remind": "x"}, "at or every or cron is missing"),
        ({"remind": "x", "every": "0 7 * * MON"}, "with it in cron"),
        ({"remind": "x", "prompt": "y", "at": FAR}, "remind and prompt do not go together"),
    ],
)
def test_an_error_says_how_to_mend_the_call(agent, api, given, advice):
    assert advice in told(agent, api, action="add", **given)


def test_results_say_what_happened_and_a_slip_gets_the_nearest_name(agent, api):
    added = told(agent, api, action="add", name="dentist", at=FAR, remind="Go")
    assert added == "Added dentist, due Tuesday 2999-01-01 09:00."
    agent.call("task/add", name="bins", at=FAR, remind="Out")
    assert "mean dentist?" in told(agent, api, action="remove", name="Dentist-visit")
    assert told(agent, api, action="remove", name="dentist") == "Removed dentist."


def test_a_name_in_ordinary_words_is_spelled_as_a_file_and_told(agent, api):
    spelled = {"dentist call": "dentist-call", "Müll": "mull", "歯医者": "cafe-at-nine"}
    for given, name in spelled.items():
        result = told(agent, api, action="add", name=given, at=FAR, remind="Café at nine")
        assert result.startswith(f"Added {name},")
    assert "not a valid" in told(agent, api, action="add", name="../x", at=FAR, remind="Go")
