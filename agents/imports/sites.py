"""Finding the profiles in a home. The default one comes first."""

import os
from collections.abc import Sequence
from pathlib import Path

from retinue.agents.imports import records
from retinue.agents.imports.draft import SourceProfile
from retinue.agents.imports.source import SourceHome

ELSEWHERE = "Read from outside the folder, as its settings say"


def single(source: SourceHome, name: str) -> list[SourceProfile]:
    return [SourceProfile(name, source.root)]


def workspace(source: SourceHome, name: str) -> list[SourceProfile]:
    """The one profile of a folder of identity files, named after the folder."""
    own = source.root.name.lstrip(".").removeprefix("workspace").lstrip("-")
    return [SourceProfile(own or source.root.parent.name.lstrip(".") or name, source.root)]


def hermes(source: SourceHome, name: str) -> list[SourceProfile]:
    if source.root.parent.name == "profiles":
        name = source.root.name
    return [SourceProfile(name, source.root), *_each(source, "profiles/[!.]*/")]


def cliver(source: SourceHome, name: str) -> list[SourceProfile]:
    agents = _each(source, "agents/[!.]*/")
    own = ("identity.md", "sessions/*", "tasks/*")
    is_flat = not agents or any(source.find(source.root, pattern) for pattern in own)
    return [SourceProfile(name, source.root), *agents] if is_flat else agents


def nanobot(source: SourceHome, name: str) -> list[SourceProfile]:
    path = records.text(_settings(source, "config.json"), "agents.defaults.workspace")
    return [SourceProfile(name, _workspace(source, path, "workspace"))]


def openclaw(source: SourceHome, name: str) -> list[SourceProfile]:
    settings = _settings(source, "openclaw.json")
    agents: dict[str, object] = {}
    if isinstance(listed := records.get(settings, "agents.list"), list):  # earlier releases
        agents = {id: entry for entry in listed if (id := records.text(entry, "id"))}
    if isinstance(entries := records.get(settings, "agents.entries"), dict):
        agents |= entries
    marked = [id for id, entry in agents.items() if records.get(entry, "default")]
    default = next(iter(marked or (["main"] if "main" in agents else agents)), "main")
    found = [*source.find(source.root, "agents/*/"), *source.find(source.root, "workspace-*/")]
    on_disk = [
        folder.name.removeprefix("workspace-")
        for folder in found
        if any(source.find(folder, sign) for sign in ("*.md", "sessions/*", "agent/*.sqlite"))
    ]

    shared = records.text(settings, "agents.defaults.workspace")
    folders: dict[str, Path | None] = {}
    for id in dict.fromkeys([default, *agents, *on_disk]):
        usual = "workspace" if id == default else f"workspace-{id}"
        path = records.text(agents.get(id), "workspace")
        if not path and shared and (id == default or not _inside(source, [usual])):
            path = shared if id == default else f"{shared}/{id}"
        folder = _workspace(source, path, usual)
        if id in agents or folder is None or folder not in folders.values():
            folders[id] = folder
    keys = tuple(("", id) for id in folders)
    return [SourceProfile(id, folder, ("", id), keys) for id, folder in folders.items()]


def _each(source: SourceHome, pattern: str) -> list[SourceProfile]:
    return [SourceProfile(folder.name, folder) for folder in source.find(source.root, pattern)]


def _settings(source: SourceHome, name: str) -> object:
    for file in source.find(source.root, name):
        with source.report.attempt(source.label(file)):
            return records.load(source, file)
    return None


def _workspace(source: SourceHome, path: str, usual: str) -> Path | None:
    """Find a workspace. Settings say where it was, and the home may have been copied since."""
    named = Path(os.path.normpath(source.root / os.path.expanduser(path or usual)))
    homes = [n for n, part in enumerate(named.parts) if part.startswith((".openclaw", ".nanobot"))]
    if named.is_relative_to(source.root):
        folder = _inside(source, named.relative_to(source.root).parts)
    else:
        folder = _inside(source, named.parts[homes[-1] + 1 :]) if homes else None
        if folder is None:
            with source.report.attempt(path, "Workspaces"):
                folder = source.include(named)
                source.report.notes.add(ELSEWHERE, str(folder))
            return folder or _inside(source, [usual])
    if folder is None:
        source.report.left.add("Workspaces", f"{path or usual}: it is missing, or is a link")
    return folder


def _inside(source: SourceHome, parts: Sequence[str]) -> Path | None:
    folder = source.root.joinpath(*parts)
    return folder if os.path.realpath(folder) == str(folder) and os.path.isdir(folder) else None
