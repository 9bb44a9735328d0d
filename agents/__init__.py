"""Agents as a library: no daemon and no socket.

The names load on first use, because the sandboxed worker imports this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.agents.agent import Agent as Agent
    from retinue.agents.attachments import Attachment as Attachment
    from retinue.agents.exchange import Answer as Answer
    from retinue.agents.messages import Notice as Notice
    from retinue.agents.messages import Progress as Progress
    from retinue.agents.messages import Started as Started
    from retinue.agents.messages import Text as Text
    from retinue.agents.messages import Thinking as Thinking
    from retinue.agents.messages import ToolCall as ToolCall
    from retinue.agents.messages import ToolResult as ToolResult
    from retinue.agents.profile.profile import Profile as Profile
    from retinue.agents.profile.profile import open_profile as open_profile
    from retinue.ipc.wire import RetinueError as RetinueError

_MODULES = {
    "Agent": "agents.agent",
    "Answer": "agents.exchange",
    "Attachment": "agents.attachments",
    "Notice": "agents.messages",
    "Profile": "agents.profile.profile",
    "Progress": "agents.messages",
    "RetinueError": "ipc.wire",
    "Started": "agents.messages",
    "Text": "agents.messages",
    "Thinking": "agents.messages",
    "ToolCall": "agents.messages",
    "ToolResult": "agents.messages",
    "open_profile": "agents.profile.profile",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"retinue.{_MODULES[name]}"), name)
