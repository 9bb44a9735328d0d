from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.agents.backends.anthropic.stream import Display
from retinue.agents.core.messages import Text


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("ab \n", max_size=20), st.lists(st.tuples(st.integers(0, 20), st.integers(1, 5))))
def test_attempts_at_the_same_text_show_it_once_however_they_are_cut(text, attempts):
    events = []
    display = Display(Text, events.append)
    for length, step in [*attempts, (len(text), 3)]:
        display.rewind()
        for start in range(0, length, step):
            display.add(text[:length][start : start + step])
    display.settle()
    assert "".join(event.text for event in events) == text
