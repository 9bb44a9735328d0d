"""The tools that one turn is offered. Every call of each is audited."""

import json
from collections.abc import Sequence
from dataclasses import replace

from retinue.agents.core.messages import Tool
from retinue.agents.history import audit
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.prompt import Sources
from retinue.agents.tools import knowledge, mcp, memory, skills, tasks, workspace
from retinue.ipc.wire import Json


async def offer(
    scope: Scope, sources: Sources, small: bool, extra: Sequence[Tool] = ()
) -> list[Tool]:
    tools = [*memory.tools(scope, small), *knowledge.tools(scope, small)]
    if not small:
        tools += skills.tools(sources.skills)
    if not (small or scope.throwaway):
        tools += tasks.tools(scope)
    if scope.lent or not (small or scope.throwaway):
        tools += workspace.tools(scope)
    if scope.settings.mcp and not small:
        tools += await mcp.tools(scope)
    tools += [_from_outside(scope, tool) for tool in extra]
    return [_audited(scope, tool) for tool in {tool.spec.name: tool for tool in tools}.values()]


def _from_outside(scope: Scope, tool: Tool) -> Tool:
    async def run(input: Json) -> str:
        await scope.mark(f"the output of {tool.spec.name}")
        return await tool.run(input)

    return replace(tool, run=run)


def _audited(scope: Scope, tool: Tool) -> Tool:
    async def run(input: Json) -> str:
        detail = json.dumps(input, ensure_ascii=False)
        async with audit.recording(scope.profile.db, scope.session, "tool", tool.spec.name, detail):
            return await tool.run(input)

    return Tool(tool.spec, run, tool.parallel)
