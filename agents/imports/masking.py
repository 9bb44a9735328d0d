"""Taking keys out of imported text.

This goes further than the check on an agent's own writes: years of transcripts hold keys of every
make, and a wrong guess here costs one word, which the source still has.
"""

import re

from retinue.agents.base import secrets

_KEY_BLOCK = re.compile(
    r"-----BEGIN[A-Z ]{0,30} PRIVATE KEY[A-Z ]{0,30}-----(?:(?!-----).){0,20000}-----END[A-Z ]+-+",
    re.DOTALL,
)
_LABELLED = re.compile(
    r"""
    ( (?:api[ _-]?key|access_key|secret(?:_key)?|token|password) ["'*`]{0,3}
      (?:\ ?[:=]|\ is) [ "'*`]{0,4}
    | bearer\ )
    (?=[\w+/.=-]{0,200}\d) [\w+=-][\w+/.=-]{18,}+ (?![(\[])
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_IN_URL = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/@$<{]{1,200}(?=@)")


def mask(text: str) -> str:
    text = secrets.mask(_KEY_BLOCK.sub("[secret]", text))
    return _IN_URL.sub(r"\1[secret]", _LABELLED.sub(r"\1[secret]", text))


def storable(text: str) -> str:
    """The text without what JSON and file names can hold but a text file cannot."""
    return text.replace("\0", "").encode(errors="replace").decode()
