"""Finding a run of whole words, however it was typed."""

import re
import unicodedata

from retinue.agents.history.words import UNSPACED

_LETTER = rf"[^\W_{UNSPACED}]"
_EDGE = rf"(?!(?<={_LETTER})(?<!\\[nrt]){_LETTER})"  # in JSON, a line starts after `\n`
_SPACE = r"[*_`]{0,3}[^\S\n]+[*_`]{0,3}"  # with Markdown's emphasis on either side
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Phrase:
    """`cat` is in `a Cat's toy`, and not in `education`."""

    def __init__(self, text: str) -> None:
        words = _SPACE.join(map(re.escape, _plain(text).split()))
        self._pattern = re.compile(f"{_EDGE}{words}{_EDGE}", re.IGNORECASE)

    def is_in(self, text: str | None) -> bool:
        return bool(text and self._pattern.search(_plain(text)))


def _plain(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_PLAIN_QUOTES)
