"""One end of a two-way JSON-RPC connection.

Sending never waits, so a slow reader cannot slow a turn or another client. Instead, once a peer's
unread backlog passes a bound, its further calls wait until it has caught up. Notifications cannot
wait: if as much again piles up, the peer is disconnected.
"""

import asyncio
import contextlib
import itertools
import logging
import select
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from retinue.ipc import wire
from retinue.ipc.wire import Json, RetinueError

Handler = Callable[[str, Json], Awaitable[object]]

MAX_BACKLOG = 4 * 1024 * 1024
MAX_CALLS = 1024

log = logging.getLogger(__name__)


class Peer:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        handle: Handler,
        max_line: int = wire.MAX_LINE,
    ) -> None:
        self._reader = reader
        self._writer = writer
        self._handle = handle
        self._framer = wire.Framer(max_line)
        self._ids = itertools.count(1)
        self._awaited: dict[wire.RequestId, asyncio.Future[Json]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self._excess = 0
        self._heard_all = False
        self.hung_up = asyncio.Event()
        """Set when the other side has gone, as opposed to having no more to send."""

    @property
    def closed(self) -> bool:
        return self._writer.is_closing()

    async def serve(self) -> None:
        """Answer calls until the other side stops sending, then finish those it has sent.

        Cancelling this cancels the calls that are being answered.
        """
        try:
            await self._read()
            await self.settled()
        finally:
            for task in self._answering:
                task.cancel()
            await self.settled()
            self._writer.close()

    async def settled(self) -> None:
        """Wait until the calls received so far are answered."""
        if self._answering:
            await asyncio.wait(self._answering)

    async def finish(self) -> None:
        """Answer the calls received so far, and hang up once the answers have left."""
        await self.settled()
        self._writer.close()
        with contextlib.suppress(ConnectionError):
            await self._writer.wait_closed()

    async def call(self, method: str, params: Json) -> Any:
        if self._heard_all:
            raise _disconnected()
        id = next(self._ids)
        response = self._awaited[id] = asyncio.get_running_loop().create_future()
        try:
            self._send(wire.request(id, method, params))
            return wire.result_of(await response)
        finally:
            del self._awaited[id]

    def notify(self, method: str, params: Json) -> None:
        self._send(wire.notification(method, params))

    async def _read(self) -> None:
        try:
            with contextlib.suppress(ConnectionError):
                while data := await self._reader.read(256 * 1024):
                    for line in self._framer.feed(data):
                        self._receive(line)
                        if len(self._answering) >= MAX_CALLS:
                            await asyncio.wait(self._answering, return_when="FIRST_COMPLETED")
                for line in self._framer.feed(b"\n"):  # the last line may lack its own
                    self._receive(line)
        finally:
            self._heard_all = True
            if self.closed or _is_hung_up(self._writer):
                self.hung_up.set()
            for id in self._awaited:
                self._resolve(wire.failure(id, _disconnected()))

    def _receive(self, line: bytes | RetinueError) -> None:
        try:
            if isinstance(line, RetinueError):
                raise line
            message = wire.decode(line)
        except RetinueError as error:
            self._send(wire.failure(None, error))
            return
        if wire.is_response(message):
            self._resolve(message)
        elif isinstance(message, list) and message:
            self._spawn(self._answer_batch(message))
        else:
            self._spawn(self._answer_one(message))

    def _resolve(self, response: Json) -> None:
        awaited = self._awaited.get(wire.id_of(response))
        if awaited and not awaited.done():
            awaited.set_result(response)

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer_one(self, message: object) -> None:
        if response := await self._respond(message):
            self._write(wire.encode(response))

    async def _answer_batch(self, batch: list[object]) -> None:
        if len(batch) > MAX_CALLS:
            advice = f"A batch may hold {MAX_CALLS} calls. Split it."
            self._send(wire.failure(None, RetinueError("too_large", advice, wire.INVALID_REQUEST)))
        elif responses := list(filter(None, await asyncio.gather(*map(self._respond, batch)))):
            self._write(wire.encode(responses))

    async def _respond(self, message: Any) -> Json | None:
        if wire.is_response(message):
            self._resolve(message)
            return None
        with contextlib.suppress(ConnectionError):
            while self._is_behind:
                await self._writer.drain()
        id = wire.id_of(message)
        try:
            method, params = wire.parse_call(message)
        except RetinueError as error:
            return wire.failure(id, error)
        try:
            if params and isinstance(params, list):
                raise RetinueError("invalid", "Give parameters by name.", wire.INVALID_PARAMS)
            response = wire.success(id, await self._handle(method, dict(params)))
        except RetinueError as error:
            response = wire.failure(id, error)
        except Exception as error:
            log.exception("%s failed", method)
            advice = f"{method} hit a bug in Retinue ({type(error).__name__}). See the log."
            response = wire.failure(id, RetinueError("internal", advice, wire.INTERNAL_ERROR))
        return response if "id" in message else None

    @property
    def _is_behind(self) -> bool:
        return not self.closed and self._writer.transport.get_write_buffer_size() > MAX_BACKLOG

    def _send(self, message: Json) -> None:
        """For what `_respond` does not hold back, and so could pile up without end."""
        line = wire.encode(message)
        if not self._is_behind:
            self._excess = 0
        elif self._excess > MAX_BACKLOG:
            log.warning("disconnected a peer that stopped reading")
            self._writer.transport.abort()
        else:
            self._excess += len(line)
        self._write(line)

    def _write(self, line: bytes) -> None:
        if not self.closed:
            self._writer.write(line)


def _is_hung_up(writer: asyncio.StreamWriter) -> bool:
    poller = select.poll()
    poller.register(writer.get_extra_info("socket") or writer.get_extra_info("pipe"), 0)
    return bool(poller.poll(0))


def _disconnected() -> RetinueError:
    return RetinueError("unreachable", "The connection closed before the answer came. Try again.")
