"""The worker's end of its pipe to the daemon: blocking JSON-RPC lines on stdin and stdout."""

import binascii
import itertools
import sys
from typing import Any

from retinue.ipc import wire
from retinue.ipc.wire import Json

_ids = itertools.count(1)


def send(message: Json) -> None:
    sys.stdout.buffer.write(wire.encode(message))
    sys.stdout.buffer.flush()


def receive() -> Any:
    if not (line := sys.stdin.buffer.readline()):
        sys.exit("The daemon has gone.")
    return wire.decode(line)


def call(method: str, params: Json) -> Any:
    send(wire.request(next(_ids), method, params))
    return wire.result_of(receive())


def pack(data: bytes | None) -> str | None:
    return None if data is None else binascii.b2a_base64(data, newline=False).decode()


def unpack(text: str | None) -> bytes | None:
    return None if text is None else binascii.a2b_base64(text, strict_mode=True)
