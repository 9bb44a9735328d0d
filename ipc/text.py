"""Text as people save and type it, which the daemon and its clients must read alike."""

import codecs
import re
import unicodedata
from dataclasses import dataclass
from math import inf

from charset_normalizer import from_bytes

from retinue.ipc.wire import RetinueError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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


@dataclass(frozen=True)
class Document:
    """A file's text, with LF line endings, and what it takes to save it as it was saved."""

    text: str = ""
    encoding: str = "utf_8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        """Other text, saved the same way; as UTF-8 if this encoding cannot hold it."""
        text = text.replace("\r\n", "\n").replace("\n", self.newline)
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError:
            return text.encode()


def decode(data: bytes, name: str) -> Document:
    # Take the first that fits. By its own scores, the library misreads UTF-8 that is short or has
    # many emoji or invisible characters.
    fits = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    match = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise RetinueError("invalid", f"{name} is not text. If it should be, save it as UTF-8.")
    mark = next(filter(data.startswith, _MARKS), b"")
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    return Document(text.replace(newline, "\n"), _MARKS.get(mark, match.encoding), mark, newline)


class Phrase:
    """Whole words to look for: `cat` is in `a Cat's toy`, and not in `education`."""

    def __init__(self, text: str) -> None:
        words = _SPACE.join(map(re.escape, _plain(text).split()))
        self._pattern = re.compile(f"{_EDGE}{words}{_EDGE}", re.IGNORECASE)

    def is_in(self, text: str | None) -> bool:
        return bool(text and self._pattern.search(_plain(text)))


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN_QUOTES)
