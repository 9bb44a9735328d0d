"""Binding a handler to its method, so that mypy checks one against the other."""

from collections.abc import Awaitable, Callable
from typing import Any

from retinue.daemon.app import Call
from retinue.ipc.protocol.base import Method, P, R

Handler = Callable[[Call, P], Awaitable[R]]

HANDLERS: dict[str, Handler[Any, Any]] = {}


def serves(method: Method[P, R]) -> Callable[[Handler[P, R]], Handler[P, R]]:
    def register(handler: Handler[P, R]) -> Handler[P, R]:
        HANDLERS[method.name] = handler
        return handler

    return register
