"""A tool's input as a type: described to the model in few words, and checked when it comes."""

from collections.abc import Iterable
from functools import cache
from typing import ClassVar, Self

import pydantic

from retinue.agents.base.validation import explain
from retinue.agents.core.models import ToolSpec
from retinue.ipc.wire import Json, RetinueError


class Arguments(pydantic.BaseModel):
    """The input of the tool named `tool`. A subclass's docstring is what the model is told."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, defer_build=True)
    tool: ClassVar[str]

    @classmethod
    @cache
    def spec(cls) -> ToolSpec:
        full = cls.model_json_schema()
        properties = {name: _brief(field) for name, field in full["properties"].items()}
        schema = {"type": "object", "properties": properties, "required": full.get("required", [])}
        return ToolSpec(cls.tool, " ".join(full["description"].split()), schema)

    @classmethod
    def check(cls, input: Json) -> Self:
        given = {name: value for name, value in input.items() if value is not None}  # "not given"
        try:
            return cls.model_validate(given)
        except pydantic.ValidationError as error:
            raise misused(cls.tool, cls.model_fields, error) from None


def misused(tool: str, arguments: Iterable[str], error: pydantic.ValidationError) -> RetinueError:
    known = ", ".join(arguments) or "none"
    return RetinueError("invalid", f"{tool} did not run: {explain(error)}. Its arguments: {known}.")


def no_such_tool(name: str, tools: Iterable[str]) -> RetinueError:
    return RetinueError(
        "not_found", f"There is no tool {name}. Tools: {', '.join(tools) or 'none'}."
    )


def _brief(field: Json) -> Json:
    """A property in the few keywords that every server takes. Each word costs every prompt."""
    field = field | field.get("anyOf", [{}])[0]
    return {key: field[key] for key in ("type", "description", "enum") if key in field}
