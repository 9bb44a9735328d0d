"""An agent's MCP servers as its tools."""

import asyncio
import json
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

from retinue.agents.base.screening import without_hidden
from retinue.agents.core.messages import Notice
from retinue.agents.core.models import ToolSpec
from retinue.agents.mcp.entry import Entry
from retinue.agents.mcp.listing import offered_name
from retinue.agents.policy.scope import Scope
from retinue.agents.tools.tool import Consent, Effects, Tool
from retinue.ipc.wire import Json, RetinueError, scrub

MAX_OUTPUT_CHARS = 50_000
MAX_WARNING_CHARS = 2500


class _Call(NamedTuple):
    server: str
    entry: Entry
    tool: str
    input: Json


async def tools(scope: Scope) -> list[Tool[Any]]:
    scope.runtime.mcp.prune()
    served = await asyncio.gather(*(_tools_of(scope, name) for name in sorted(scope.settings.mcp)))
    return [tool for tools in served for tool in tools]


async def _tools_of(scope: Scope, server: str) -> list[Tool[Any]]:
    entry = None
    try:
        entry = _entry(scope, server)
        listing = await scope.runtime.mcp.listing(entry, scope.settings)
    except RetinueError as error:
        _warn(scope, entry.without_secrets(str(error)) if entry else str(error))
        return []
    for warning in listing.warnings:
        _warn(scope, warning)
    return [_tool(scope, server, spec) for spec in listing.tools]


def _tool(scope: Scope, server: str, spec: ToolSpec) -> Tool[_Call]:
    return Tool(
        replace(spec, name=offered_name(server, spec.name)),
        lambda input: _Call(server, _entry(scope, server), spec.name, input),
        _effects,
        partial(_run, scope),
    )


def _effects(call: _Call) -> Effects:
    server, entry, tool, input = call
    summary = f"Call {tool} of the MCP server {server}: {json.dumps(input, ensure_ascii=False)}"
    consent = Consent(f"mcp:{server}:{entry.fingerprint}:{tool}", summary)
    return Effects(
        reads=f"the output of the MCP server {server}",
        changes=True,  # only its server could say otherwise
        sends=bool(entry.server.url or entry.server.network),
        consent=None if any(fnmatchcase(tool, name) for name in entry.server.allow) else consent,
    )


async def _run(scope: Scope, call: _Call) -> str:
    _, entry, tool, input = call
    if not entry.is_current():  # an approval was for the server as it was
        raise RetinueError("conflict", f"{entry.label} was changed meanwhile. Try again.")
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
