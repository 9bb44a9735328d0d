"""From a method's name and raw parameters to its result."""

import pydantic

from retinue.agents.base import disk
from retinue.agents.base.validation import explain
from retinue.daemon.app import Call
from retinue.daemon.methods import (  # noqa: F401 (importing registers their handlers)
    agent,
    backup,
    changes,
    chat,
    daemon,
    identity,
    imports,
    kb,
    memory,
    model,
    pulse,
    session,
    task,
    telegram,
    usage,
)
from retinue.daemon.methods.registry import HANDLERS
from retinue.ipc import wire
from retinue.ipc.protocol.table import METHODS
from retinue.ipc.wire import Json, RetinueError


async def dispatch(call: Call, name: str, raw: Json) -> Json:
    if name not in METHODS:
        advice = f"There is no method {name[:80]!r}. rpc.discover lists them."
        raise RetinueError("not_found", advice, wire.METHOD_NOT_FOUND)
    try:
        params = METHODS[name].params.model_validate(raw)
    except pydantic.ValidationError as error:
        advice = f"In {name}, {explain(error)}. rpc.discover describes its parameters."
        raise RetinueError("invalid", advice, wire.INVALID_PARAMS) from None
    try:
        result: pydantic.BaseModel = await HANDLERS[name](call, params)
    except OSError as error:
        raise disk.failure(error.filename or "a file", error) from error
    return result.model_dump(mode="json")
