from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.ipc.text import decode

quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)
unicode = st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), min_size=1)


@quick
@given(unicode, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("pay in\u200b advance\n", "utf-8")
@example("charset=windows-1252 is é", "utf-8")
@example("日本語😀" * 3000, "utf-8")
def test_unicode_is_read_as_written_and_saved_as_it_was(text, encoding):
    document = decode(data := text.encode(encoding), "file")
    assert document.text == text
    assert document.encode(text) == data


@quick
@given(st.lists(st.sampled_from(["é", "Müller", "5 €", "“so”", "…", "ß", "ÿ"]), min_size=1))
def test_windows_1252_is_read_as_written(words):
    assert decode((text := " ".join(words)).encode("cp1252"), "file").text == text
