"""A Python function as a tool. Its name, docstring and annotations describe it to the model."""

import asyncio
import inspect
import json
import logging
import re
from collections.abc import Callable

import pydantic

from retinue.agents.core.arguments import misused
from retinue.agents.core.models import ToolSpec
from retinue.agents.tools.tool import Effects, Tool
from retinue.ipc.wire import Json, RetinueError, scrub

log = logging.getLogger(__name__)


def function_tool(function: Callable[..., object]) -> Tool[Json]:
    name = getattr(function, "__name__", repr(function))
    if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
        raise RetinueError(
            "invalid",
            f"{name} cannot be a tool's name. Use `def`, with up to 64 ASCII letters, digits or _.",
        )
    call = pydantic.TypeAdapter[object](function)  # type: ignore[arg-type]
    spec = ToolSpec(name, inspect.getdoc(function) or name, call.json_schema())
    effects = Effects(reads=f"the output of {name}", changes=True, sends=True)  # it may do anything

    async def run(input: Json) -> str:
        try:
            # Validating calls the function, which may block.
            result = await asyncio.to_thread(call.validate_python, input)
            result = await result if inspect.isawaitable(result) else result
            text = result if isinstance(result, str) else _as_json(result)
        except pydantic.ValidationError as error:
            raise misused(name, spec.schema["properties"], error) from None
        except Exception as error:  # the caller's code may fail in any way; the chat goes on
            log.debug("the tool %s failed", name, exc_info=True)
            raise RetinueError("failed", f"{name} raised {error!r}") from error
        return str(scrub(text))

    return Tool(spec, dict, lambda _: effects, run)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
