"""Describing a tool in few words, and checking what the model gives it."""

from collections.abc import Awaitable, Callable

from retinue.agents.core.messages import Tool, ToolSpec
from retinue.ipc.wire import Json, RetinueError

_TYPES = {"string": str, "integer": int, "boolean": bool}


def field(type: str = "string", about: str = "", choices: tuple[str, ...] = ()) -> Json:
    described: Json = {"type": type, "description": about, "enum": list(choices)}
    return {key: value for key, value in described.items() if value}


def spec(name: str, description: str, required: list[str], /, **properties: Json) -> ToolSpec:
    schema = {"type": "object", "properties": properties, "required": required}
    return ToolSpec(name, description, schema)


def bind(described: ToolSpec, run: Callable[..., Awaitable[str]], parallel: bool = False) -> Tool:
    """A tool that calls `run` with its checked input as keywords."""
    return Tool(described, lambda input: run(**_checked(described, input)), parallel)


def _checked(described: ToolSpec, input: Json) -> Json:
    properties = described.schema["properties"]
    given = {key: value for key, value in input.items() if key in properties and value is not None}
    for key in described.schema["required"]:
        if key not in given:
            raise RetinueError("invalid", f"{described.name} needs `{key}`.")
    for key, value in given.items():
        if type(value) is not _TYPES[kind := properties[key]["type"]]:
            raise RetinueError("invalid", f"`{key}` must be of type {kind}.")
        if (choices := properties[key].get("enum")) and value not in choices:
            raise RetinueError("invalid", f"`{key}` must be one of: {', '.join(choices)}.")
    return given
