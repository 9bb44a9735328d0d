"""A tool's result as text for the model. Whatever cannot be text is named in it."""

import base64
import contextlib
import json

from mcp import types

from retinue.ipc.text import decode
from retinue.ipc.wire import RetinueError


def as_text(result: types.CallToolResult) -> str:
    parts = list(map(_block, result.content))
    data = result.structured_content
    if data is not None and not any(_repeats(part, data) for part in parts):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(filter(None, parts))


def _repeats(text: str, data: object) -> bool:
    """Whether the text is that data already. The official SDK wraps a plain value in `result`."""
    forms = [text]
    with contextlib.suppress(ValueError, RecursionError):
        forms.append(json.loads(text))
    return any(data in (form, {"result": form}) for form in forms)


def _block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            about = filter(None, (block.title, block.description, block.mime_type))
            return "\n".join([f"[{block.name}: {block.uri}]", *about])
        case types.EmbeddedResource():
            return f"[{block.resource.uri}]\n{_resource(block.resource)}"
    return _left_out(block.type, block.mime_type)


def _resource(resource: types.TextResourceContents | types.BlobResourceContents) -> str:
    if isinstance(resource, types.TextResourceContents):
        return resource.text
    with contextlib.suppress(ValueError, RetinueError):
        if not (data := base64.b64decode(resource.blob)).startswith(b"%PDF-"):
            return decode(data, resource.uri).text
    return _left_out("resource", resource.mime_type)


def _left_out(kind: str, media_type: str | None) -> str:
    return f"[{kind} left out ({media_type or 'binary'}): only text is passed on]"
