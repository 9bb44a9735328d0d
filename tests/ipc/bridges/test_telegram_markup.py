import pytest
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
PARTS += ["\n\n|a|b|\n|-|-|\n|", "|", "\\", "__"]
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


@pytest.mark.parametrize(
    "text",
    [
        "pkg/__init__.py and __main__",
        "2*3*4, x**2 + y**2 and (a+b)*c*(d)",
        "src/**/tests/*.py, *.md,*.txt and lib/*",
        "SELECT *, count(*) and .*a.*",
        r"C:\tmp\*.txt, \\host\share and \d+\.\d+",
        "handlers[0](event) &amp; self._a or b_",
        "| a | b |\n|---|---|\n| x | y | z |",
    ],
)
def test_what_only_looks_like_markup_keeps_its_characters(text):
    assert messages(text) == [{"text": text, "entities": []}]


def test_emphasis_at_the_edge_of_a_word_is_still_a_style():
    (message,) = messages(r"**Yes**/**no**, (_so_) **.env**. 这是**重点**吗 a\_b __two words__")
    assert message["text"] == "Yes/no, (so) .env. 这是重点吗 a_b two words"
    assert len(message["entities"]) == 6


def test_a_narrow_table_is_in_columns_and_a_wide_one_in_rows():
    (narrow,) = messages("| Tea | £ |\n|---|--:|\n| 绿茶 | 2*3*4 |\n| | 1 |")
    assert styles_of(narrow) == [("pre", "Tea   £\n────  ─────\n绿茶  2*3*4\n      1")]
    (wide,) = messages(f"| Tea | Note |\n|---|---|\n| Green | {'x' * 40} |\n| Red | `y` |")
    assert wide["text"] == f"Tea: Green\nNote: {'x' * 40}\n\nTea: Red\nNote: y"


def test_code_does_not_cut_a_quotation_in_two():
    (message,) = messages("> Run `make` now")
    assert styles_of(message) == [("blockquote", "Run make now")]
