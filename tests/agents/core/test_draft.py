from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.agents.core.draft import Draft
from retinue.agents.core.messages import Text
from retinue.agents.core.models import Restart


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("ab \n", max_size=20), st.lists(st.tuples(st.integers(0, 20), st.integers(1, 5))))
def test_attempts_at_the_same_text_show_it_once_however_they_are_cut(text, attempts):
    events = []
    draft = Draft(events.append)
    for length, step in [*attempts, (len(text), 3)]:
        draft.hear(Restart())
        for start in range(0, length, step):
            draft.hear(Text(text[:length][start : start + step]))
    assert draft.text == text
    draft.end()
    assert "".join(event.text for event in events) == text
