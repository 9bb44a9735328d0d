"""Readers of identity, roles, memory and skills."""

import re
import stat
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.base.names import identity_name
from retinue.agents.imports import records
from retinue.agents.imports.draft import Draft
from retinue.agents.imports.masking import mask
from retinue.agents.imports.report import CREDENTIALS
from retinue.agents.imports.source import is_settings
from retinue.agents.profile.targets import DEFAULT_ROLE, MEMORY
from retinue.ipc.credentials import holds_private_key
from retinue.ipc.wire import RetinueError

DESTINATIONS = {"memory.md": MEMORY, "tools.md": "identity/AGENTS.md"}
"""Besides the identity files, whose names are the same here."""


def destination(name: str) -> str | None:
    known = identity_name(name)
    return f"identity/{known}" if known else DESTINATIONS.get(name.lower())


def document(draft: Draft, file: Path) -> None:
    _copy(draft, file, destination(file.name) or f"memory/{file.name}")


def entries(draft: Draft, file: Path) -> None:
    """Read a document whose entries are parted by `§` lines."""
    text = re.sub(r"(?m)^[ \t]*§[ \t]*$", "", draft.source.text(file))
    draft.write(destination(file.name) or f"memory/{file.name}", text, draft.source.label(file))


def notes(draft: Draft, folder: Path) -> None:
    """Read a folder of Markdown. One that is not `memory/` itself goes inside that."""
    base = folder if folder.name.lower() in ("memory", "memories") else folder.parent
    for file in draft.source.find(folder, "**/[!.]*.md"):
        with draft.source.report.attempt(draft.source.label(file)):
            _copy(draft, file, note_path(str(file.relative_to(base))))


def note_path(name: str) -> str:
    """Where a note goes. A day's note goes where the agent keeps its own."""
    if name.lower() == "memory.md":
        return MEMORY
    path = (
        f"memory/daily/{name}" if re.fullmatch(r"\d{4}-\d\d-\d\d\.md", name) else f"memory/{name}"
    )
    return path if path.lower().endswith(".md") else f"{path}.md"


def summaries(draft: Draft, file: Path) -> None:
    """Read a log of what earlier conversations came to."""
    text = "".join(
        f"## {records.text(line, 'timestamp')}\n\n{records.text(line, 'content')}\n\n"
        for line in records.lines(draft.source, file)
    )
    if text:
        draft.write("memory/history.md", text, draft.source.label(file))


def role(draft: Draft, file: Path) -> None:
    name = draft.new_name("role", file.parent.name, [DEFAULT_ROLE, *draft.roles])
    _copy(draft, file, f"identity/roles/{name}/SOUL.md")
    draft.roles.append(name)


def skills(draft: Draft, folder: Path) -> None:
    """Read each folder with a `SKILL.md`, however deep among categories it lies."""
    source, found = draft.source, set[Path]()
    for file in source.find(folder, "**/SKILL.md"):
        if not found.isdisjoint(file.parents):  # an example inside another skill
            continue
        found.add(file.parent)
        if file.parent.name in draft.skills:
            source.take(file.parent)
            source.report.left.add("Skills with the name of another", source.label(file.parent))
            continue
        with source.report.attempt(source.label(file)):
            _skill(draft, file)


def _skill(draft: Draft, main: Path) -> None:
    source, text = draft.source, draft.source.text(main)
    name = draft.new_name("skill", main.parent.name, draft.skills)
    draft.write(f"skills/{name}/SKILL.md", text, source.label(main))
    draft.skills.append(name)
    for file in source.find(main.parent, "**/*"):
        if file != main and not is_settings(file.name):
            with source.report.attempt(source.label(file)):
                _attachment(draft, file, f"skills/{name}/{file.relative_to(main.parent)}")


def _attachment(draft: Draft, file: Path, path: str) -> None:
    """Copy a skill's script or image byte for byte, unless it holds a key."""
    data, label = draft.source.read(file), draft.source.label(file)
    try:
        saved = disk.document(data, "it")
    except RetinueError:
        if holds_private_key(data) or mask(raw := data.decode("latin-1")) != raw:
            draft.source.report.left.add(CREDENTIALS, label)
            return
    else:
        if (text := draft.clean(saved.text, label)) != saved.text:
            data = saved.encode(text)
    draft.files[path] = data
    if file.lstat().st_mode & stat.S_IXUSR:
        draft.executables.add(path)


def _copy(draft: Draft, file: Path, path: str) -> None:
    draft.write(path, draft.source.text(file), draft.source.label(file))
