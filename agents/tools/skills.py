"""`skill`: a skill's instructions, which stay out of the prompt until they are needed."""

from collections.abc import Mapping
from typing import Any

from retinue.agents.base import names
from retinue.agents.core.arguments import Arguments
from retinue.agents.profile.skills import Skill
from retinue.agents.tools.tool import Effects, Tool, typed


class Load(Arguments):
    """Load a skill's instructions, or a file that they refer to."""

    tool = "skill"
    name: str
    file: str | None = None


def tools(skills: Mapping[str, Skill]) -> list[Tool[Any]]:
    async def load(given: Load) -> str:
        if given.name not in skills:
            raise names.unknown("skill", given.name, skills)
        return skills[given.name].read(given.file)

    return [typed(Load, load, Effects())] if skills else []
