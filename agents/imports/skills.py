"""The reader of skills. Of those with one name, the first that is read is kept."""

import re
import stat
import tempfile
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.imports.draft import Draft
from retinue.agents.imports.masking import mask, storable
from retinue.agents.imports.report import CREDENTIALS
from retinue.agents.imports.source import is_settings
from retinue.agents.profile.skills import discover
from retinue.ipc.credentials import holds_private_key
from retinue.ipc.wire import RetinueError

SAME_NAME = "Skills with the name of another"
SWITCHED_OFF = "Skills that were switched off, or kept from the model"

_KEY = re.compile(r"""\bskillKey["']?\s*:\s*["']?([\w.-]+)""")  # its name in OpenClaw's settings
_HIDDEN = re.compile(r"""(?im)^disable-model-invocation:\s*["']?true""")


def read(draft: Draft, folder: Path) -> None:
    """Read each folder with a `SKILL.md`, however deep among categories it lies."""
    source, found = draft.source, set[Path]()
    for file in source.find(folder, "**/SKILL.md"):
        if found.isdisjoint(file.parents):  # or it is an example inside another skill
            found.add(file.parent)
            with source.report.attempt(source.label(file)):
                _skill(draft, file)


def _skill(draft: Draft, main: Path) -> None:
    source, text, folder = draft.source, draft.source.text(main), main.parent
    label, front = source.label(folder), text.partition("\n---")[0]
    declared, problems = _as_loaded(folder.name, text)
    known_as = {declared, folder.name, *_KEY.findall(front)}
    if not draft.site.preferences.has_on(known_as) or _HIDDEN.search(front):
        source.take(folder)
        source.report.left.add(SWITCHED_OFF, f"{label}: for {draft.name}")
        return
    if other := draft.skill_origins.get(declared):
        source.take(folder)
        source.report.left.add(SAME_NAME, f"{label}: {other} is named {declared} too")
        return
    # A skill that declares no name goes by its folder's, so that may not be a declared one either.
    name = draft.new_name("skill", folder.name, [*draft.skills, *draft.skill_origins])
    draft.write(f"skills/{name}/SKILL.md", text, source.label(main))
    draft.skills.append(name)
    draft.skill_origins[declared] = label
    if name != folder.name:
        draft.skill_origins[_as_loaded(name, text)[0]] = label
    for problem in problems:
        source.report.notes.add("Skills that need mending", f"{label}: {problem}")
    for file in source.find(folder, "**/*"):
        if file != main and not is_settings(file.name):
            with source.report.attempt(source.label(file)):
                _attachment(draft, file, f"skills/{name}/{file.relative_to(folder)}")


def _as_loaded(folder: str, text: str) -> tuple[str, list[str]]:
    """A skill's name and its problems, according to the loader that the agent will use."""
    with tempfile.TemporaryDirectory(prefix="retinue-import-") as scratch:
        Path(scratch, folder).mkdir()
        Path(scratch, folder, "SKILL.md").write_bytes(storable(text).encode())
        loaded, problems = discover(Path(scratch))
    return next(iter(loaded), folder), problems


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
