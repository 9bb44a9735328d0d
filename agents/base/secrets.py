"""Recognising API keys and private keys, to keep them out of memory, identity and logs."""

import re
from collections.abc import Iterable

MASK = "[secret]"

_SECRET = re.compile(
    r"""
    (?=[-\dAghnrsx]) (?:  # the first letter of each kind below, which halves the time of a search
    -----BEGIN[A-Z\ ]{0,30}\ PRIVATE\ KEY[A-Z\ ]{0,30}-----[\w\s+/=\\]*
    | (?<![A-Za-z0-9]) (?:
        sk-(?:ant|proj|or|svcacct)-[\w-]{12,}
        | sk-[A-Za-z0-9]{32,}
        | [sr]k_live_[A-Za-z0-9]{20,}
        | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
        | (?:AKIA|ASIA)[A-Z0-9]{16}\b
        | AIza[\w-]{35}
        | xox[abprs]-[\w-]{20,}
        | (?:hf|npm)_[A-Za-z0-9]{30,}
        | AGE-SECRET-KEY-1[A-Z0-9]{50,}
    )
    | \d{8,10}:AA[\w-]{33}
    )
    """,
    re.VERBOSE | re.ASCII,
)


def find(text: str) -> set[str]:
    return set(_SECRET.findall(text))


def mask(text: str) -> str:
    return _SECRET.sub(MASK, text)


def hide(text: str, known: Iterable[str], shortest: int, mark: str = MASK) -> str:
    """Mask secrets that are known. Masking one under `shortest` would garble ordinary text."""
    for secret in sorted(known, key=len, reverse=True):  # one may hold another
        if len(secret) >= shortest:
            text = text.replace(secret, mark)
    return text
