from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.ipc.bridges.telegram.markup import render, split
from tests.support.botapi import broken_rule, styles_of

PARTS = [
    "**",
    "*",
    "`",
    "\n```\n",
    "\n> ",
    "\n- ",
    "\n# ",
    "~~",
    "[a](b)",
    "<b>",
    "😀",
    " ",
    "\n\n",
]
PARTS += ["é", "😀" * 1100, "!" * 2500, "**a** " * 70]


def messages(markdown):
    keys = ("type", "offset", "length")
    return [
        {"text": piece.text, "entities": [dict(zip(keys, e, strict=True)) for e in piece.entities]}
        for piece in split(render(markdown))
    ]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join))
def test_any_reply_fits_the_limits_and_loses_nothing(markdown):
    sent = messages(markdown)
    assert not any(broken_rule(message["text"], message["entities"]) for message in sent)
    whole = "".join(span.text for span in render(markdown))
    assert "".join("".join(m["text"] for m in sent).split()) == "".join(whole.split())


def test_markup_in_a_reply_stays_text_and_a_link_shows_its_address():
    (message,) = messages("😀 **a** <b>x</b> & `c`\n\n3. [bank](https://e.example)\n4. z\n   - y")
    assert message["text"] == "😀 a <b>x</b> & c\n\n3. bank (https://e.example)\n4. z\n    • y"
    assert styles_of(message) == [("bold", "a"), ("code", "c")]


def test_a_long_code_block_is_cut_between_lines_and_stays_code():
    first, second = messages("```\n" + "print(1)\n" * 600 + "```")
    assert first["text"].endswith("print(1)\n")
    assert [styles_of(m) for m in (first, second)] == [
        [("pre", m["text"])] for m in (first, second)
    ]


def test_code_does_not_cut_a_quotation_in_two():
    (message,) = messages("> Run `make` now")
    assert styles_of(message) == [("blockquote", "Run make now")]
