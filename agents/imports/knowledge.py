"""The reader of Adjutant's knowledge bases. Their folders stay where they are."""

import os
import re
from pathlib import Path

from retinue.agents.core.models import Tier
from retinue.agents.imports.draft import Draft
from retinue.agents.sandbox.grants import check_grant
from retinue.agents.settings.schema import KnowledgeBase

_FIELD = re.compile(r"^[ \t]*(-[ \t]+)?(\w+):(.*)$", re.MULTILINE)
_TIERS: dict[Tier, str] = {"medium": "medium|sonnet", "expensive": "expensive|opus"}


def registry(draft: Draft, file: Path) -> None:
    source = draft.source
    for entry in _entries(source.text(file)):
        wanted, model = entry.get("name", ""), entry.get("model", "")
        with source.report.attempt(wanted, "Knowledge bases that cannot be given to the agent"):
            folder = _granted(draft, entry.get("path", ""))
            name = draft.new_name("knowledge base", wanted, draft.knowledge)
            draft.knowledge[name] = KnowledgeBase(
                path=str(folder),
                description=draft.clean(entry.get("description", ""), source.label(file)),
                write=entry.get("access") == "read-write",
                tier=next((tier for tier in _TIERS if re.search(_TIERS[tier], model)), "cheap"),
            )
            draft.knowledge_names.setdefault(wanted, name)
            source.take(folder)
            access = "writable" if draft.knowledge[name].write else "read-only"
            source.report.notes.add(
                "Knowledge bases are not copied, so keep their folders",
                f"{name}: {folder} ({access})",
            )


def _entries(text: str) -> list[dict[str, str]]:
    """Parse the registry by line: it looks like YAML, but quotes in a value are not escaped."""
    entries: list[dict[str, str]] = []
    for starts_entry, key, written in _FIELD.findall(text):
        value = written.strip()
        if starts_entry:
            entries.append({})
        if entries:
            quoted = re.fullmatch(r"""(["'])(.*)\1(?:\s+#.*)?""", value)
            entries[-1][key] = quoted[2] if quoted else value.partition(" #")[0].rstrip()
    if not entries and not re.search(r"(?m)^knowledge_bases:\s*(\[\s*\]|#.*)?\s*$", text):
        raise ValueError("it has no list of knowledge bases")
    return entries


def _granted(draft: Draft, path: str) -> Path:
    if not path:
        raise ValueError("it has no path")
    named = Path(os.path.normpath(draft.source.root / os.path.expanduser(path)))
    home = draft.source.home
    real = check_grant(named, home.path, home.agents / draft.name)
    if named.is_relative_to(draft.source.root) and real != named:
        raise ValueError(f"{named} is a link. Add its target with `retinue kb add`")
    if draft.source.root.is_relative_to(real):
        raise ValueError(f"{real} holds the old home, with its credentials")
    return real
