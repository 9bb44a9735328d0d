"""The protocol, and everything that speaks it from outside the daemon."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.ipc.async_client import AsyncClient
    from retinue.ipc.client import Client
    from retinue.ipc.wire import RetinueError

__all__ = ["AsyncClient", "Client", "RetinueError"]

# Loaded on first use: the command line and the sandbox cannot afford asyncio.
_MODULES = {"AsyncClient": "async_client", "Client": "client", "RetinueError": "wire"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
