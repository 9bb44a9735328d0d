"""The official client, speaking Retinue's types and errors. Slow to import."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator

import pydantic
from mcp import Client, MCPError, types
from mcp.client import Transport

from retinue.agents.mcp import transports, vetting
from retinue.agents.mcp.entry import Endpoint, Entry
from retinue.agents.mcp.listing import ToolListing
from retinue.agents.sandbox.supervisor import Launch, Supervisor
from retinue.ipc.wire import Json, RetinueError

MAX_PAGES = 20

# The SDK logs what it cannot parse, and our logs hold no message text.
for _name in ("mcp.client", "mcp.shared", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


@contextlib.asynccontextmanager
async def connect(
    entry: Entry, target: Launch | Endpoint, supervisor: Supervisor, fail: transports.Fail
) -> AsyncIterator["Connection"]:
    """A connection for the length of a block. Enter and leave it in one task."""
    opening = (
        transports.stdio(target, supervisor, fail)
        if isinstance(target, Launch)
        else transports.http(target, entry.label, fail)
    )
    try:
        async with opening as transport:
            connection = Connection(entry, transport)
            async with connection.client:
                yield connection
    except Exception as error:  # noqa: BLE001 (whatever a server provokes in the SDK ends here)
        raise _explain(entry, error) from None


class Connection:
    def __init__(self, entry: Entry, transport: Transport) -> None:
        self.tools_changed = asyncio.Event()
        self.client = Client(
            transport,
            client_info=types.Implementation(name="retinue", version="1"),
            message_handler=self._on_message,
            cache=None,
            validate_tool_results=False,  # it would run the server's own patterns on our loop
        )
        self._entry = entry

    async def list_tools(self) -> ToolListing:
        self.tools_changed.clear()
        tools, cursor = [], None
        for _ in range(MAX_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        return await asyncio.to_thread(vetting.vet, self._entry, tools)

    async def call(self, tool: str, input: Json) -> str:
        try:
            result = await self.client.call_tool(tool, input)
        except Exception as error:  # noqa: BLE001 (as in `connect`)
            raise _explain(self._entry, error) from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise RetinueError("tool", text or f"{tool} failed, and gave no reason.")
        return text

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tools_changed.set()


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return f"[{uri}]\n{text}"
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{block.type} left out: only text is passed on]"


def _explain(entry: Entry, error: BaseException) -> RetinueError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    match error:
        case RetinueError():
            return error
        case MCPError():
            return RetinueError("failed", f"{entry.label} failed: {error}")
        case pydantic.ValidationError():
            cause = "sent a reply that is not valid MCP"
        case _:
            cause = f"could not be used ({str(error) or type(error).__name__})"
    return RetinueError("failed", f"{entry.label} {cause}. Check it, and its entry in agent.toml.")
