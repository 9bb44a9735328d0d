"""Other people's text inside a reply."""

import re


def escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#|~&]", r"\\\g<0>", " ".join(text.split()))


def quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.strip().split("\n"))
