import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from retinue.ipc.text import decode
from retinue.ipc.wire import RetinueError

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


@pytest.mark.parametrize("text", ["£250", "déjà vu", "à é", "ÀÉÎ", "élève", "ação", "„Spaß“", "…"])
def test_short_western_text_is_not_taken_for_another_script(text):
    assert decode(text.encode("cp1252"), "file").text == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("会议记录：明天下午三点开会。", "gbk"),
        ("目前没有可用的更新。", "gbk"),
        ("buy 牛奶和鸡蛋", "gbk"),
        ("明天下午三點開會", "big5"),
        ("明日は会議です", "cp932"),
        ("내일 회의가 있습니다", "cp949"),
        ("Купить молоко", "cp1251"),
    ],
)
def test_a_note_in_another_script_is_read_and_edited_in_its_encoding(text, encoding):
    document = decode(f"# A\r\n{text}\r\n".encode(encoding), "file")
    assert (document.text, document.warning) == (f"# A\n{text}\n", None)
    assert document.encode(f"{text}\n{text}") == f"{text}\r\n{text}".encode(encoding)


@pytest.mark.parametrize("good", ["Zoë", "Zoë’s café", "我喜欢茶", "\ufeffZoë"])
def test_a_stray_byte_spoils_no_other_line(good):
    document = decode(data := good.encode() + b"\ncaf\xe9\n", "file")
    assert document.text == good.lstrip("\ufeff") + "\ncafé\n"
    assert "not UTF-8" in document.warning and "line 2" in document.warning
    assert document.encode(f"{document.text}Noël →\n") == data + "Noël →\n".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_lines_between_two_edits_keep_their_endings(encoding):
    document = decode("a\r\né\nc\r\n\nd\ne".encode(encoding), "file")
    assert document.encode("A\né\nc\n\nD\ne\nf") == "A\r\né\nc\r\n\nD\r\ne\r\nf".encode(encoding)


def test_a_character_with_two_codes_keeps_the_one_that_it_had():
    data = "明日は会議です\n".encode("cp932") + b"\xfa\x5c\n"
    document = decode(data, "file")
    assert document.text.encode("cp932") != data
    assert document.encode(f"a\n{document.text}") == b"a\n" + data


def test_an_edit_that_would_convert_other_lines_is_refused():
    with pytest.raises(RetinueError, match=r"a\.md is saved as cp1252, which has no '→'"):
        decode(b"caf\xe9\n", "a.md").encode("café\n→\n")


@quick
@given(st.lists(st.sampled_from([b"\r", b"\n", b"a", b"\xe9", b"\xc3\xa9", b"\xbb\xe1\xd2\xe9"])))
def test_saving_what_was_read_changes_no_byte(pieces):
    document = decode(data := b"".join(pieces), "file")
    assert document.encode(document.text) == data
