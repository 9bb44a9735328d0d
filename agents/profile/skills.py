"""Skills: `skills/<name>/SKILL.md`, with a name and a description in YAML front matter."""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.base.screening import without_hidden
from retinue.ipc.wire import RetinueError

MAX_DESCRIPTION = 1024

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path

    def read(self, name: str | None = None) -> str:
        """Its instructions, or another file that lies in its folder."""
        folder = self.folder.resolve()
        file = Path(os.path.realpath(folder / (name or "SKILL.md").replace("\0", "")))
        if not file.is_relative_to(folder) or not os.path.isfile(file):
            raise RetinueError("not_found", f"The skill {self.name} has no file {name}.")
        text = without_hidden(disk.read_text(file))
        front = None if name else _FRONT_MATTER.match(text)
        return text[front.end() :] if front else text


def discover(folder: Path) -> tuple[dict[str, Skill], list[str]]:
    """The skills by name, and a warning for each that cannot be read."""
    skills: dict[str, Skill] = {}
    warnings = []
    for entry in disk.listing(folder):
        try:
            if text := disk.read_text(folder / entry / "SKILL.md"):
                name, description = _describe(without_hidden(text))
                if (name := name or entry) in skills:
                    other = skills[name].folder.name
                    raise RetinueError("exists", f"{other} is named {name} too. Rename one.")
                skills[name] = Skill(name, description, folder / entry)
        except RetinueError as error:
            warnings.append(f"The skill {entry} was not loaded: {error}")
    return skills, warnings


@lru_cache(maxsize=128)
def _describe(text: str) -> tuple[str, str]:
    if not (front := _FRONT_MATTER.match(text)):
        return "", text.strip().partition("\n")[0].lstrip("# ")[:MAX_DESCRIPTION]
    import yaml  # slow to import, and most agents have no skills

    try:
        fields = yaml.load(front[1], yaml.BaseLoader)  # strings, lists and maps only
    except (yaml.YAMLError, RecursionError):
        # The usual slip is an unquoted colon in the description.
        fields = dict(re.findall(r"^(name|description):(.*)$", front[1], re.MULTILINE))
    match fields:
        case {"description": str(description), **rest} if isinstance(rest.get("name", ""), str):
            name = " ".join(str(rest.get("name", "")).split())[:64]
            return name, " ".join(description.split())[:MAX_DESCRIPTION]
    raise RetinueError("invalid", "its front matter has no `description`. Add one.")
