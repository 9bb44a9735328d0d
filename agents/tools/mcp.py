"""An agent's MCP servers as its tools: approved, marked and capped."""

import asyncio
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

from retinue.agents.base.screening import without_hidden
from retinue.agents.core.messages import Notice, Tool
from retinue.agents.mcp.entry import Entry
from retinue.agents.mcp.listing import offered_name
from retinue.agents.policy.scope import ApprovalRequest, Scope
from retinue.ipc.wire import Json, RetinueError, scrub

MAX_OUTPUT_CHARS = 50_000
MAX_WARNING_CHARS = 2500


async def tools(scope: Scope) -> list[Tool]:
    scope.runtime.mcp.prune()
    served = await asyncio.gather(*(_tools_of(scope, name) for name in sorted(scope.settings.mcp)))
    return [tool for tools in served for tool in tools]


async def _tools_of(scope: Scope, server: str) -> list[Tool]:
    entry = None
    try:
        entry = _entry(scope, server)
        listing = await scope.runtime.mcp.listing(entry, scope.settings)
    except RetinueError as error:
        _warn(scope, entry.without_secrets(str(error)) if entry else str(error))
        return []
    for warning in listing.warnings:
        _warn(scope, warning)
    return [
        Tool(
            replace(spec, name=offered_name(server, spec.name)),
            partial(_call, scope, server, spec.name),
        )
        for spec in listing.tools
    ]


async def _call(scope: Scope, server: str, tool: str, input: Json) -> str:
    entry = _entry(scope, server)
    if not any(fnmatchcase(tool, pattern) for pattern in entry.server.allow):
        summary = f"Call {tool} of the MCP server {server}: {json.dumps(input, ensure_ascii=False)}"
        request = ApprovalRequest(offered_name(server, tool), input, summary)
        await scope.permit(f"mcp:{server}:{entry.fingerprint}:{tool}", request)
        if not entry.is_current():
            raise RetinueError("conflict", f"{entry.label} was changed meanwhile. Try again.")
    await scope.mark(f"the output of the MCP server {server}")  # an error is its words too
    try:
        output = await scope.runtime.mcp.call(entry, scope.settings, tool, input)
    except RetinueError as error:
        message = _fit(entry, str(error))
        if error.kind != "tool":  # a tool's own complaint is for the model alone
            _warn(scope, message)
        raise RetinueError(error.kind, message) from None
    return _fit(entry, output)


def _entry(scope: Scope, server: str) -> Entry:
    return Entry.read(scope.profile.home, scope.profile.folder, server)


def _fit(entry: Entry, text: str) -> str:
    text = entry.without_secrets(text)
    kept = without_hidden(scrub(text[:MAX_OUTPUT_CHARS]))
    if len(text) > MAX_OUTPUT_CHARS:
        kept += f"\n[Cut at {MAX_OUTPUT_CHARS:,} of {len(text):,} characters. Ask for less.]"
    return kept


def _warn(scope: Scope, text: str) -> None:
    scope.emit(Notice(scrub(text[:MAX_WARNING_CHARS])))
