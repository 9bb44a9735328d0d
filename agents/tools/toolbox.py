"""The tools of one turn, and the one place where their calls are audited, put to the owner, and
taken for outside text."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Any

from retinue.agents.core.arguments import no_such_tool
from retinue.agents.core.messages import Pictured, ToolCall
from retinue.agents.history import acts, audit, turns
from retinue.agents.history.acts import Act
from retinue.agents.policy.permissions import ApprovalRequest, Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.profile.skills import Skill
from retinue.agents.tools import (
    knowledge,
    mcp,
    memory,
    peers,
    sending,
    skills,
    tasks,
    web,
    workspace,
)
from retinue.agents.tools.tool import Effects, Onward, OutsideText, Tool
from retinue.ipc.wire import RetinueError

_OVERTAKEN = "This did not run: your owner has just said more. Call it again if it is still right."


class Toolbox:
    def __init__(self, scope: Scope, permissions: Permissions, tools: Sequence[Tool[Any]]) -> None:
        self._scope = scope
        self._permissions = permissions
        self._tools = {tool.spec.name: tool for tool in tools}
        self.specs = [tool.spec for tool in self._tools.values()]

    def is_parallel(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].parallel

    async def run(self, call: ToolCall) -> str | Pictured:
        if not (tool := self._tools.get(call.name)):
            raise no_such_tool(call.name, self._tools)
        scope, permissions = self._scope, self._permissions
        marked = permissions.marked  # now, since a call beside this one cannot have swayed it
        detail = json.dumps(call.input, ensure_ascii=False)
        changes_before = len(scope.changes)
        async with audit.recording(scope.profile.db, scope.session, "tool", call.name, detail):
            result: str | OutsideText | Pictured | Onward[Any] = Onward(tool.check(call.input))
            while isinstance(result, Onward):
                await self._clear(call, tool.effects(result.given), marked)
                result = await tool.run(result.given)
            for act in scope.acts if len(scope.changes) > changes_before else ():
                if (act.call, act.kind) == (call.id, "changed"):
                    act.kind = "recorded"
            if not isinstance(result, OutsideText):
                return result
            await permissions.mark(result.source)
            return result.text

    async def _clear(self, call: ToolCall, effects: Effects, marked: str | None) -> None:
        """Do all that must come before a step with these effects."""
        if effects.changes and self._scope.queued:
            raise RetinueError("busy", _OVERTAKEN)
        consent = effects.consent
        is_due = consent and (marked or not consent.only_if_marked)
        if consent and is_due and not (consent.unless and await consent.unless()):
            diff = await asyncio.to_thread(consent.diff) if consent.diff else None
            request = ApprovalRequest(call.name, call.input, consent.summary, call.id, diff or None)
            if await self._permissions.require(consent.key, request) and consent.on_approval:
                consent.on_approval()
        if effects.reads:
            await self._permissions.mark(effects.reads)
        if effects.changes or effects.sends:
            await self._note(Act(call.id, call.name, "changed" if effects.changes else "sent"))

    async def _note(self, act: Act) -> None:
        if act not in (scope := self._scope).acts:
            scope.acts.append(act)
            await scope.profile.db.run(turns.note, scope.turn or "", acts=acts.dumps(scope.acts))


async def offer(
    scope: Scope,
    permissions: Permissions,
    known_skills: Mapping[str, Skill],
    small: bool,
    extra: Sequence[Tool[Any]] = (),
) -> Toolbox:
    """The tools that suit this agent and its model."""
    tools = memory.tools(scope, permissions, small)
    is_full = not (small or scope.profile.temporary)
    if is_full:
        tools += tasks.tools(scope, permissions)
        tools.append(skills.proposing(scope.profile, permissions))
    if scope.private:
        tools = [_keeping_nothing(tool) for tool in tools]
    if is_full or permissions.lent:
        tools += workspace.tools(scope, permissions.lent)
        tools += sending.tools(scope, permissions.lent)
    # Those that only some agents have come last, so that agents share the start of a cached prompt.
    if is_full:
        tools += web.tools(scope)
    tools += knowledge.tools(scope, permissions, small)
    if not small:
        tools += skills.tools(scope.profile, known_skills)
    tools += peers.tools(scope)
    if scope.settings.mcp and not small:
        tools += await mcp.tools(scope)
    return Toolbox(scope, permissions, [*tools, *extra])


def _keeping_nothing(tool: Tool[Any]) -> Tool[Any]:
    """The tool for a private session, where it may read and not write."""

    def effects(given: object) -> Effects:
        if (declared := tool.effects(given)).changes:
            raise RetinueError("refused", "Nothing was saved: this session is private.")
        return declared

    return tool._replace(effects=effects)
