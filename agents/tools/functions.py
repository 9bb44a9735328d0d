"""A Python function as a tool. Its name, docstring and annotations describe it to the model."""

import asyncio
import inspect
import json
import logging
from collections.abc import Callable

import pydantic

from retinue.agents.messages import Tool, ToolSpec
from retinue.agents.profile.config import explain
from retinue.ipc.wire import Json, RetinueError, scrub

log = logging.getLogger(__name__)


def function_tool(function: Callable[..., object]) -> Tool:
    name = function.__name__
    call = pydantic.TypeAdapter[object](function)  # type: ignore[arg-type]

    async def run(input: Json) -> str:
        try:
            # Validating calls the function, which may block.
            result = await asyncio.to_thread(call.validate_python, input)
            result = await result if inspect.isawaitable(result) else result
        except pydantic.ValidationError as error:
            raise RetinueError("invalid", explain(error)) from None
        except Exception as error:  # the caller's code may fail in any way; the chat goes on
            log.debug("the tool %s failed", name, exc_info=True)
            raise RetinueError("failed", f"{name} raised {error!r}") from error
        return str(scrub(result if isinstance(result, str) else json.dumps(result, default=str)))

    return Tool(ToolSpec(name, inspect.getdoc(function) or name, call.json_schema()), run)
