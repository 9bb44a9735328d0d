"""Finding the profiles in a home. The default one comes first."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from retinue.agents.imports import preferences, records
from retinue.agents.imports.draft import SourceProfile
from retinue.agents.imports.source import SourceHome

ELSEWHERE = "Read from outside the folder, as its settings say"
OPENCLAW_SETTINGS = ("openclaw.json", "clawdbot.json", "moltbot.json")  # it was renamed twice

_HOMES = (".openclaw", ".clawdbot", ".moltbot", ".nanobot")


def single(source: SourceHome, name: str) -> list[SourceProfile]:
    return [SourceProfile(name, source.root)]


def workspace(source: SourceHome, name: str) -> list[SourceProfile]:
    """The one profile of a folder of identity files, named after the folder."""
    own = source.root.name.lstrip(".").removeprefix("workspace").lstrip("-")
    return [SourceProfile(own or source.root.parent.name.lstrip(".") or name, source.root)]


def hermes(source: SourceHome, name: str) -> list[SourceProfile]:
    if source.root.parent.name == "profiles":
        name = source.root.name
    return [
        replace(site, preferences=preferences.hermes(source, site.folder or source.root))
        for site in (SourceProfile(name, source.root), *_each(source, "profiles/[!.]*/"))
    ]


def cliver(source: SourceHome, name: str) -> list[SourceProfile]:
    agents = _each(source, "agents/[!.]*/")
    own = ("identity.md", "sessions/*", "tasks/*")
    is_flat = not agents or any(source.find(source.root, pattern) for pattern in own)
    return [SourceProfile(name, source.root), *agents] if is_flat else agents


def nanobot(source: SourceHome, name: str) -> list[SourceProfile]:
    settings = preferences.load(source, source.root, "config.json")
    folder = _workspace(source, records.text(settings, "agents.defaults.workspace"), "workspace")
    return [SourceProfile(name, folder, preferences=preferences.nanobot(settings))]


def openclaw(source: SourceHome, name: str) -> list[SourceProfile]:
    settings = preferences.load(source, source.root, *OPENCLAW_SETTINGS)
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

    folders: dict[str, Path | None] = {}
    for id in dict.fromkeys([default, *agents, *on_disk]):
        folder = _openclaw_workspace(source, settings, agents.get(id), id, id == default)
        if id in agents or folder is None or folder not in folders.values():
            folders[id] = folder
    for folder in source.find(source.root, "workspace-*/"):  # an agent's second workspace
        if folder not in folders.values() and _is_lived_in(source, folder):
            folders.setdefault(folder.name, folder)
    keys, everyone = tuple(("", id) for id in folders), frozenset(folders.values())
    return [
        SourceProfile(
            id,
            folder,
            ("", id),
            keys,
            preferences.openclaw(source, settings, agents.get(id)),
            everyone,
        )
        for id, folder in folders.items()
    ]


def _openclaw_workspace(
    source: SourceHome, settings: object, entry: object, id: str, is_default: bool
) -> Path | None:
    """An agent's workspace. Releases differ on whether the default one's is named after it."""
    shared = records.text(settings, "agents.defaults.workspace")
    usual, own = f"workspace-{id}", _inside(source, [f"workspace-{id}"])
    if is_default and (own is None or _inside(source, ["workspace"])):
        usual = "workspace"
    path = records.text(entry, "workspace")
    if not path and shared and (is_default or own is None):
        path = shared if is_default else f"{shared}/{id}"
    folder = _workspace(source, path, usual)
    if folder and shared and path == shared:
        own = next((each for each in source.find(folder, "*/") if each.name == id), own)
    if own is None or (folder and _is_lived_in(source, folder)):
        return folder
    has_text = folder and source.find(folder, "*.md")
    return folder if has_text and not _is_lived_in(source, own) else own


def _is_lived_in(source: SourceHome, folder: Path) -> bool:
    return any(source.find(folder, sign) for sign in ("SOUL.md", "MEMORY.md", "memory/*.md"))


def _each(source: SourceHome, pattern: str) -> list[SourceProfile]:
    return [SourceProfile(folder.name, folder) for folder in source.find(source.root, pattern)]


def _workspace(source: SourceHome, path: str, usual: str) -> Path | None:
    """Find a workspace. Settings say where it was, and the home may have been copied since."""
    named = Path(os.path.normpath(source.root / os.path.expanduser(path or usual)))
    homes = [n for n, part in enumerate(named.parts) if part.startswith(_HOMES)]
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
