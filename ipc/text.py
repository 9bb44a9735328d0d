"""Text as people save and type it, which the daemon and its clients must read alike."""

import codecs
import contextlib
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

from retinue.ipc.wire import RetinueError

_ENCODINGS = "utf-8 utf-8-sig utf-16 cp1252 cp1251 gb18030 cp932 big5 cp949"
_MARKS = {
    codecs.BOM_UTF8: "utf_8",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
}

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Words in these are not set apart by spaces (in
# Korean, from their particles).
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af"
)
_LETTER = rf"[^\W_{UNSPACED}]"
_EDGE = rf"(?!(?<={_LETTER})(?<!\\[nrt]){_LETTER})"  # in JSON, a line starts after `\n`
_SPACE = r"[*_`]{0,3}[^\S\n]+[*_`]{0,3}"  # with Markdown's emphasis on either side
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_STRAY_BYTE = "[\udc80-\udcff]"  # as `surrogateescape` leaves it
_WORD_IN_ANOTHER_SCRIPT = rf"(?<![A-Za-z])[\u0400-\u04ff{UNSPACED}]{{2}}(?![A-Za-z])"


@dataclass(frozen=True)
class Document:
    """A file's text, with LF line endings, and what it takes to save it as it was saved."""

    text: str = ""
    encoding: str = "utf_8"
    mark: bytes = b""
    newline: str = "\n"
    name: str = "The file"
    body: bytes = field(default=b"", repr=False)  # as saved, after the mark
    stray_line: int | None = None  # the first line of a UTF-8 file that is not UTF-8

    @property
    def warning(self) -> str | None:
        if self.stray_line is None:
            return None
        return (
            f"{self.name} is not UTF-8 throughout, so line {self.stray_line} may be misread. "
            "Retype that line, and save the file as UTF-8."
        )

    def encode(self, text: str) -> bytes:
        """Other text, saved the same way. Each line that it keeps has the bytes that it had.

        Text that the encoding cannot hold is saved as UTF-8, unless that would change such a line.
        """
        text = text.replace("\r\n", "\n")
        try:
            return self.mark + self._encode(text, self.encoding)
        except UnicodeEncodeError as error:
            kept = set(self.text.split("\n")).intersection(text.split("\n"))
            if all(map(str.isascii, kept)):
                return self._encode(text, "utf_8")
            raise RetinueError(
                "invalid",
                f"{self.name} is saved as {self.encoding}, which has no "
                f"{error.object[error.start]!r}, so it was not changed. "
                "Leave that character out, or save the file as UTF-8 first.",
            ) from None

    def _encode(self, text: str, encoding: str) -> bytes:
        resaved = self.text.replace("\n", self.newline).encode(encoding, "replace")
        if resaved == self.body and "\r" not in self.text:
            return text.replace("\n", self.newline).encode(encoding)
        saved, lines = self._saved_lines(), text.split("\n")
        newline = self.newline.encode(encoding)
        pieces: list[bytes] = []
        for line, origin in zip(lines, _origins(self.text.split("\n"), lines), strict=True):
            content, ending = (line.encode(encoding), b"") if origin is None else saved[origin]
            pieces += content, ending or newline
        return b"".join(pieces[:-1])

    def _saved_lines(self) -> list[tuple[bytes, bytes]]:
        """Each line's bytes, and its ending's."""
        # Only in UTF-16 can a line ending's byte be a part of another character.
        codec = self.encoding if self.encoding.startswith("utf_16") else "latin_1"
        parts = re.split("(\r)" if self.newline == "\r" else "(\r?\n)", self.body.decode(codec))
        saved = [part.encode(codec) for part in parts]
        return list(zip(saved[::2], [*saved[1::2], b""], strict=True))


def _origins(old: list[str], new: list[str]) -> list[int | None]:
    """Where each new line was among the old ones, if it was."""
    old, new = ([line.rstrip("\r") for line in lines] for lines in (old, new))
    head = sum(takewhile(bool, map(eq, old, new)))
    tail = sum(takewhile(bool, map(eq, old[head:][::-1], new[head:][::-1])))
    places: dict[str, list[int]] = {}
    for number in reversed(range(head, len(old) - tail)):
        places.setdefault(old[number], []).append(number)
    between = new[head : len(new) - tail]
    moved = (places[line].pop() if places.get(line) else None for line in between)
    return [*range(head), *moved, *range(len(old) - tail, len(old))]


def decode(data: bytes, name: str) -> Document:
    mark = next(filter(data.startswith, _MARKS), b"")
    body, encoding = data[len(mark) :], _MARKS.get(mark, "utf_8")
    try:
        text, stray = body.decode(encoding), False
    except UnicodeDecodeError:
        encoding = encoding if mark else _detect(body)
        stray = encoding == "utf_8"
        try:
            text = body.decode(encoding, "surrogateescape" if stray else "strict")
        except UnicodeDecodeError:
            raise _not_text(name) from None
    if "\0" in text:
        raise _not_text(name)
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    text, stray_line = text.replace(newline, "\n"), None
    if stray and (first := re.search(_STRAY_BYTE, text)):
        stray_line = text.count("\n", 0, first.start()) + 1
        text = re.sub(_STRAY_BYTE, _as_windows_1252, text)
    return Document(text, encoding, mark, newline, name, body, stray_line)


def _detect(data: bytes) -> str:
    """The encoding of bytes that are not clean UTF-8."""
    valid = data.decode(errors="ignore")
    beyond_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    # UTF-8 but for a few bytes. Much of a short GBK text can be valid UTF-8 by chance.
    if beyond_ascii >= 2 * (len(data) - len(valid.encode())):
        return "utf_8"
    import chardet  # with its models, 38 MB

    guess = chardet.detect(
        data, max_bytes=len(data), include_encodings=_ENCODINGS.split(), compat_names=False
    )["encoding"]
    # It takes many a short Western text, such as `£250` or `déjà vu`, for Cyrillic.
    with contextlib.suppress(UnicodeDecodeError):
        if guess and re.search(_WORD_IN_ANOTHER_SCRIPT, data.decode(guess)):
            return guess
    return "utf_8" if re.search(rb"\xc3[\x80-\xbf]", data) else "cp1252"  # an accent in UTF-8


def _as_windows_1252(stray: re.Match[str]) -> str:
    return stray[0].encode(errors="surrogateescape").decode("cp1252", "replace")


def _not_text(name: str) -> RetinueError:
    return RetinueError("invalid", f"{name} is not text. If it should be, save it as UTF-8.")


class Phrase:
    """Whole words to look for: `cat` is in `a Cat's toy`, and not in `education`."""

    def __init__(self, text: str) -> None:
        words = _SPACE.join(map(re.escape, _plain(text).split()))
        self._pattern = re.compile(f"{_EDGE}{words}{_EDGE}", re.IGNORECASE)
        self._telltale = max(filter(str.isascii, text.split()), key=len, default="").lower()

    def is_in(self, text: str | None) -> bool:
        if not text or (text.isascii() and self._telltale not in text.lower()):
            return False  # many times quicker than the pattern
        return bool(self._pattern.search(_plain(text)))


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN_QUOTES)
