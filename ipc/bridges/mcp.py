"""One agent's memory and knowledge bases, served to an MCP client. It can only propose writes."""

import asyncio
import json
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.version import VERSION
from retinue.ipc.wire import RetinueError

Target = Annotated[str, Field(description="memory, shared, daily or a note's name")]

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_PROPOSES = ToolAnnotations(destructive_hint=False, open_world_hint=False)


def serve(agent: str) -> None:
    """Serve on stdio, until the client closes stdin."""
    server = MCPServer(
        "retinue",
        instructions=f"The memory and knowledge bases of {agent}, the user's personal agent.",
        version=VERSION,
        log_level="WARNING",
    )
    tools = _Tools(agent)
    for tool in (tools.memory_read, tools.memory_search, tools.kb_list, tools.kb_query):
        server.add_tool(tool, annotations=_READS, structured_output=False)
    server.add_tool(tools.memory_propose, annotations=_PROPOSES, structured_output=False)
    asyncio.run(server.run_stdio_async())


class _Tools:
    """The tools on offer. The client's model reads these names and docstrings."""

    def __init__(self, agent: str) -> None:
        self._agent = agent

    async def memory_read(self, target: Target = "memory") -> str:
        """Read one of the agent's memory files, and list its notes."""
        memory = await self._call("memory/show", target=target)
        return _json({key: memory[key] for key in ("path", "text", "notes")})

    async def memory_search(
        self, query: str, limit: Annotated[int, Field(ge=1, le=50)] = 10
    ) -> str:
        """Search the agent's notes and past conversations with plain words."""
        return _json((await self._call("memory/search", query=query, limit=limit))["hits"])

    async def memory_propose(
        self,
        context: Context,
        content: str,
        target: Target = "memory",
        old: Annotated[str, Field(description="The exact text to replace. Else it appends.")] = "",
        comment: Annotated[str, Field(description="Why, for the user")] = "",
    ) -> str:
        """Propose a change to the agent's memory. It applies once the user approves it."""
        hello = context.session.client_params
        origin = f"MCP client {hello.client_info.name[:80]}" if hello else "an MCP client"
        written = await self._call(
            "memory/propose",
            target=target,
            text=content,
            old=old or None,
            comment=comment or None,
            origin=origin,
        )
        if not (change := written["change"]):
            return f"{written['path']} already reads so."
        return (
            f"Proposed as change {change['id']}. It applies once the user runs "
            f"`retinue changes approve {change['id']} -a {self._agent}`."
        )

    async def kb_list(self) -> str:
        """List the agent's knowledge bases."""
        bases = (await self._call("kb/list"))["knowledge_bases"]
        return _json([{key: kb[key] for key in ("name", "description", "problem")} for kb in bases])

    async def kb_query(self, kb: str, question: str) -> str:
        """Ask a knowledge base a question. A sub-agent reads its files, and changes none."""
        answer = await self._call("kb/query", name=kb, question=question, write=False)
        return _json({key: answer[key] for key in ("text", "sources")})

    async def _call(self, method: str, /, **params: object) -> Any:
        # A connection to each call, since hanging up is what cancels a query.
        try:
            async with AsyncClient(agent=self._agent, name="retinue mcp") as daemon:
                return await daemon.call(method, **params)
        except RetinueError as error:
            raise ToolError(str(error)) from None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
