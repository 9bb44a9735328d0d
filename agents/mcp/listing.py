"""The tools that a server last listed, kept on disk so that offering them needs no server."""

import hashlib
import re
from pathlib import Path

import pydantic

from retinue.agents.base import disk
from retinue.agents.core.models import ToolSpec
from retinue.agents.mcp.entry import Entry


class ToolListing(pydantic.BaseModel, defer_build=True):
    fingerprint: str
    tools: list[ToolSpec]  # under the server's own names, in their order
    warnings: list[str]


def load(entry: Entry) -> ToolListing | None:
    try:
        listing = ToolListing.model_validate_json(disk.read(_file(entry)) or b"")
    except pydantic.ValidationError:
        return None
    return listing if listing.fingerprint == entry.fingerprint else None


def save(entry: Entry, listing: ToolListing) -> None:
    with disk.locked(entry.state):
        old, new = disk.read(_file(entry)), listing.model_dump_json().encode()
        if new != old:
            with disk.replacing(_file(entry), old, new):
                pass


def offered_name(server: str, tool: str) -> str:
    """A name that the API takes, that no other pair has, and that depends on nothing else."""
    plain = f"mcp__{server}__{tool}"
    if "__" not in f"{server}_" and re.fullmatch(r"[\w-]{1,64}", plain, re.ASCII):
        return plain
    digest = hashlib.sha256(f"{server} {tool}".encode()).hexdigest()[:12]
    readable = re.sub(r"[^\w-]", "_", f"{server[:16]}_{tool}", flags=re.ASCII)
    return f"mcp_{digest}_{readable}"[:64]


def _file(entry: Entry) -> Path:
    return entry.state / "tools.json"
