"""Bytes to text and back, keeping the way a file was saved."""

import codecs
from dataclasses import dataclass

from charset_normalizer import from_bytes

from retinue.ipc.wire import RetinueError

_MARKS = {
    codecs.BOM_UTF8: "utf_8",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
}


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
    # The library's defaults misread short and emoji-heavy files.
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None or "\0" in (text := str(match)):
        raise RetinueError("invalid", f"{name} is not text. If it should be, save it as UTF-8.")
    mark = next(filter(data.startswith, _MARKS), b"")
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    return Document(text.replace(newline, "\n"), _MARKS.get(mark, match.encoding), mark, newline)
