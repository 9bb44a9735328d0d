"""JSON-RPC 2.0 framing and envelopes, with no I/O.

Every string that leaves `decode` is valid Unicode, so nothing downstream (SQLite, the model's
API, a terminal) can meet a lone surrogate. Only LF ends a line: U+2028 is ordinary text.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, cast

Json = dict[str, Any]
RequestId = str | int | float | None
Kind = Literal[
    "protocol", "invalid", "usage", "not_found", "exists", "busy", "conflict", "confirm", "refused",
    "too_large", "budget", "max_steps", "timeout", "auth", "rate_limited", "model", "overflow",
    "rejected", "sandbox", "crashed", "settings", "storage", "unreachable", "failed", "internal",
    "binary", "cancelled", "tool",
]  # fmt: skip

LET_THROUGH = "agent, let through as"  # begins the origin of a change that needed no review

MAX_LINE = 16 * 1024 * 1024
MAX_DEPTH = 100

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
FAILED = -32000

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class RetinueError(Exception):
    """A failure that someone can act on. `kind` is for programs; the message says what to do."""

    def __init__(self, kind: Kind, message: str, code: int = FAILED) -> None:
        super().__init__(message)
        self.kind = kind
        self.code = code

    def to_json(self) -> Json:
        return {"code": self.code, "message": str(self), "data": {"kind": self.kind}}

    @classmethod
    def from_json(cls, error: object) -> "RetinueError":
        match error:
            case {"code": int(code), "message": str(message), "data": {"kind": str(kind)}}:
                return cls(cast(Kind, kind), message, code)  # a later version may know more
            case {"code": int(code), "message": str(message)}:
                return cls("failed", message, code)
        return cls("protocol", "The other side sent a malformed error.")


class Framer:
    """Cuts bytes into lines. A line past the limit is dropped as it arrives, never held."""

    def __init__(self, limit: int = MAX_LINE) -> None:
        self._limit = limit
        self._line = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> Iterator[bytes | RetinueError]:
        for index, piece in enumerate(data.split(b"\n")):
            if index:
                line, self._dropping = bytes(self._line), False
                self._line.clear()
                if line.strip():
                    yield self._weighed(line)
            if self._dropping:
                continue
            self._line += piece
            if len(self._line) > self._limit:
                self._line.clear()
                self._dropping = True
                yield RetinueError(
                    "too_large",
                    f"One protocol line may hold {self._limit:,} bytes (limits.line_bytes). "
                    "Send less at once, or raise that setting.",
                    INVALID_REQUEST,
                )

    def _weighed(self, line: bytes) -> bytes | RetinueError:
        """Once parsed, a line of many tiny values would take thirty times its size."""
        most = max(self._limit // 16, 100_000)
        if len(line) <= most or not _has_more_values(line, most):
            return line
        advice = f"One protocol line may hold {most:,} values. Send less at once."
        return RetinueError("too_large", advice, INVALID_REQUEST)


def _has_more_values(line: bytes, most: int) -> bool:
    unescaped = line.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 2 * most:
        return True
    structure = bytearray()
    for between_strings in unescaped.split(b'"')[::2]:
        structure += between_strings
    return sum(map(structure.count, b",[{")) > most


def scrub(value: Any, depth: int = 0) -> Any:
    """Replace the lone surrogates in a JSON value with U+FFFD, and refuse absurd nesting."""
    if depth > MAX_DEPTH:
        raise RecursionError(f"nested more than {MAX_DEPTH} deep")
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [scrub(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {scrub(key): scrub(item, depth + 1) for key, item in value.items()}
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


# `loads` and `dumps` make one of these at each call that has options.
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


def decode(line: bytes) -> Any:
    try:
        value = _DECODER.decode(line.decode())
        may_be_deep = line.count(b"[") + line.count(b"{") > MAX_DEPTH
        return scrub(value) if may_be_deep or _ESCAPED_SURROGATE.search(line) else value
    except (ValueError, RecursionError) as error:
        raise RetinueError(
            "protocol", f"Send one UTF-8 JSON value per line ({error}).", PARSE_ERROR
        ) from None


def encode(message: Json | list[Json]) -> bytes:
    return f"{scrub(_ENCODER.encode(message))}\n".encode()


def request(id: RequestId, method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def success(id: RequestId, result: object) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": result}


def failure(id: RequestId, error: RetinueError) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": error.to_json()}


def is_response(message: object) -> bool:
    return (
        isinstance(message, dict)
        and "method" not in message
        and ("result" in message or "error" in message)
    )


def result_of(response: Json) -> Any:
    if "error" in response:
        raise RetinueError.from_json(response["error"])
    return response["result"]


def _is_id(value: object) -> bool:
    if type(value) is float:
        return abs(value) != float("inf")
    return value is None or type(value) in (str, int)


def id_of(message: object) -> RequestId:
    """The id to answer with: null where the message has no usable one."""
    found = message.get("id") if isinstance(message, dict) else None
    return found if _is_id(found) else None


def parse_call(message: object) -> tuple[str, Json | list[Any]]:
    """The method and parameters of a request or notification."""
    match message:
        case {"jsonrpc": "2.0", "method": str(method), **rest} if _is_id(rest.get("id")):
            params = rest.get("params", {})
            if isinstance(params, dict | list):
                return method, params
    raise RetinueError(
        "protocol",
        'A request is {"jsonrpc": "2.0", "id": 1, "method": "noun/verb", "params": {}}.',
        INVALID_REQUEST,
    )
