"""Where the home's private files really are, if the owner has linked them to somewhere else.

Only the places where Retinue follows a link are looked at. It refuses a link any deeper.
"""

import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from retinue.agents.base.names import AGENT_FOLDERS, HOME_ENTRIES

_IN_AGENT = {"agent.toml", *AGENT_FOLDERS}
_CLOCK_TICK_NS = 2 * 10**9  # of the coarsest file system


def linked_places(home: Path, unless: list[Path]) -> set[str]:
    """Where each link ends, and the links on its way: whoever can replace one can redirect it."""
    places: set[str] = set()
    resolved: dict[str, str] = {}

    def follow(path: str) -> str:
        parent, name = os.path.split(path)
        if path not in resolved and parent != path:
            place = resolved[path] = os.path.normpath(os.path.join(follow(parent), name))
            if os.path.islink(place):
                places.add(place)
                resolved[path] = follow(os.path.join(os.path.dirname(place), os.readlink(place)))
        return resolved.get(path, path)

    exempt = set(map(str, unless))
    for link in _links(str(home)):
        folder, name = os.path.split(link)
        if f"{follow(folder)}/{name}" not in exempt:
            places.add(follow(link))
    return places


def _links(home: str) -> Iterator[str]:
    yield from (f"{home}/{name}" for name in _links_in(home) if name in HOME_ENTRIES)
    yield from (f"{home}/agents/{name}" for name in _links_in(f"{home}/agents"))
    for agent in _entries(f"{home}/agents"):
        yield from (f"{agent.path}/{name}" for name in _links_in(agent.path) if name in _IN_AGENT)
        for folder in (f"{agent.path}/skills", f"{agent.path}/sessions"):
            yield from (f"{folder}/{name}" for name in _links_in(folder))


def _links_in(folder: str) -> list[str]:
    """The links in a folder. It is listed again only if it changed, or is too recent to tell."""
    try:
        status = os.stat(folder)
    except OSError:
        return []
    settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
    return (_listed if settled else _listed.__wrapped__)(folder, status.st_ino, status.st_ctime_ns)


@lru_cache(maxsize=16_384)
def _listed(folder: str, *version: int) -> list[str]:
    return [entry.name for entry in _entries(folder) if entry.is_symlink()]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
