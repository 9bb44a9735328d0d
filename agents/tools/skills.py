"""`skill`: a skill's instructions, which stay out of the prompt until they are needed."""

from retinue.agents.base import names
from retinue.agents.core.messages import Tool
from retinue.agents.profile.skills import Skill
from retinue.agents.tools.schema import bind, field, spec

LOAD = spec(
    "skill",
    "Load a skill's instructions, or a file that they refer to.",
    ["name"],
    name=field(),
    file=field(),
)


def tools(skills: dict[str, Skill]) -> list[Tool]:
    async def load(name: str, file: str | None = None) -> str:
        if name not in skills:
            raise names.unknown("skill", name, skills)
        return skills[name].read(file)

    return [bind(LOAD, load)] if skills else []
