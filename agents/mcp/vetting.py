"""Which of a server's tools can be offered. The API refuses a whole request for one bad schema.

Its SDK asks for an object in JSON Schema 2020-12. Its errors add two rules, both for the top level
alone: no union, and a pattern for the names of properties. The limits and `$ref` rule are ours.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jsonschema import Draft202012Validator, SchemaError
from mcp import types

from retinue.agents.base.screening import screen, without_hidden
from retinue.agents.core.models import ToolSpec
from retinue.agents.mcp.entry import Entry
from retinue.agents.mcp.listing import ToolListing
from retinue.ipc.wire import Json, scrub

MAX_TOOLS = 128
MAX_DESCRIPTION = 2000
MAX_SCHEMA_CHARS = 20_000
MAX_SERVER_CHARS = 150_000
MAX_DEPTH = 24


def vet(entry: Entry, listed: Sequence[types.Tool], instructions: str) -> ToolListing:
    tools: list[ToolSpec] = []
    left_out, room = [], MAX_SERVER_CHARS
    for name, tool in sorted({tool.name: tool for tool in listed}.items()):
        try:
            spec = _spec(entry, tool)
            size = len(spec.description) + len(json.dumps(spec.schema))
            if size > room or len(tools) == MAX_TOOLS:
                raise ValueError("there are too many")
        except ValueError as reason:
            left_out.append(f"{name[:64]!r} ({reason})")
        else:
            tools.append(spec)
            room -= size
    if tools and (about := _prose(entry, instructions)):  # said once, for all of its tools
        described = f"{tools[0].description}\n\nOf all its tools, this server says: {about}"
        tools[0] = replace(tools[0], description=described)
    named = ", ".join(left_out[:5]) + (f" and {len(left_out) - 5} more" if left_out[5:] else "")
    warnings = [f"{entry.label} has tools that are left out: {named}."] if left_out else []
    return ToolListing(fingerprint=entry.fingerprint, tools=tools, warnings=warnings)


def _spec(entry: Entry, tool: types.Tool) -> ToolSpec:
    """A tool as the prompt gets it, less the secrets that a server may quote, say as a default."""
    if not (0 < len(tool.name) <= 128 and tool.name.isprintable()):
        raise ValueError("its name is not usable")
    description = _prose(entry, tool.description or tool.title or "")
    return ToolSpec(tool.name, description or tool.name, _schema(entry, tool.input_schema))


def _prose(entry: Entry, text: str) -> str:
    text = entry.without_secrets(scrub(text))
    return screen(text[:MAX_DESCRIPTION]).text.strip() + " [cut]" * (len(text) > MAX_DESCRIPTION)


def _schema(entry: Entry, given: Json) -> Json:
    if any(not reference.startswith("#") for reference in _references(given)):
        raise ValueError("its schema refers to another")
    if len(json.dumps(given)) > MAX_SCHEMA_CHARS:
        raise ValueError("its schema is too large")
    try:
        text = json.dumps(scrub({"properties": {}, **given}), ensure_ascii=False, allow_nan=False)
        schema: Json = json.loads(entry.without_secrets(without_hidden(text)))
        # Most servers declare an older draft, in which an ordinary schema means the same.
        schema.pop("$schema", None)
        Draft202012Validator.check_schema(schema, format_checker=None)
    except (SchemaError, ValueError, RecursionError):
        raise ValueError("its schema is not valid JSON Schema 2020-12") from None
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
        raise ValueError("its input is not a plain object")
    if not all(re.fullmatch(r"[\w.-]{1,64}", key, re.ASCII) for key in schema["properties"]):
        raise ValueError("the API does not take the name of one of its inputs")
    return schema


def _references(value: object, depth: int = 0) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise ValueError("its schema is nested too deeply")
    if isinstance(value, dict):
        if isinstance(reference := value.get("$ref"), str):
            yield reference
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item, depth + 1)
