"""The tools for an agent's own memory and identity."""

from typing import Any

from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.tools.memory_read import Read, Reader
from retinue.agents.tools.memory_search import Search, Searcher
from retinue.agents.tools.memory_write import SimpleWrite, UpdateIdentity, Write, Writer
from retinue.agents.tools.tool import Effects, Tool, typed


def tools(scope: Scope, permissions: Permissions, small: bool) -> list[Tool[Any]]:
    writer, changes = Writer(scope, permissions), Effects(changes=True)
    offered: list[Tool[Any]] = [
        typed(Read, Reader(scope).read, Effects()),
        typed(Write, writer.write, changes),
        typed(Search, Searcher(scope).search, Effects()),
        typed(UpdateIdentity, writer.update_identity, changes),
    ]
    if small:
        offered = [typed(SimpleWrite, writer.write_simply, changes)]
    if scope.profile.temporary:
        return [tool._replace(run=_not_available) for tool in offered]
    return offered


async def _not_available(_: object) -> str:
    return "Memory and identity are not available: this agent has no profile. Go on without them."
