"""Models that wrap a model, to add what every backend needs."""

import asyncio
import random
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from retinue.agents.backends.base import Adapter, Charge
from retinue.agents.backends.receiving import new_call_id
from retinue.agents.core.messages import Block, Emit, Notice, Progress, ToolCall
from retinue.agents.core.models import (
    Garbled,
    Listener,
    Misjudged,
    Model,
    ModelInfo,
    Reply,
    Request,
    Restart,
    Transient,
    Usage,
)

FIRST_WAIT, LONGEST_WAIT = 0.25, 8.0
HASTE = 1.0  # seconds
MOST_GARBLED = 3  # since each is a whole reply, and paid for


class Meter(Protocol):
    def admit(
        self, model: ModelInfo, request: Request, listener: Listener
    ) -> AbstractAsyncContextManager[None]:
        """Entered for one call, once the caps have room for it. Raises if they are reached."""

    def owe(self, model: ModelInfo, usage: Usage) -> None:
        """Count against the caps what a backend will only charge when its run ends."""

    async def record(self, model: ModelInfo, charge: Charge) -> None: ...


@dataclass(frozen=True)
class Metered:
    """A model whose every attempt is checked against the caps, and counted however it ends."""

    adapter: Adapter
    meter: Meter

    @property
    def info(self) -> ModelInfo:
        return self.adapter.info

    async def respond(self, request: Request, listener: Listener) -> Reply:
        async with self.meter.admit(self.info, request, listener):
            try:
                reply = await self.adapter.respond(request, listener)
                if not self.adapter.charges:
                    self.meter.owe(self.info, reply.usage)
                return reply
            finally:
                await self._record()

    async def close(self) -> None:
        try:
            await self.adapter.close()
        finally:
            await self._record()

    async def _record(self) -> None:
        while self.adapter.charges:
            await self.meter.record(self.info, self.adapter.charges.pop(0))


@dataclass(frozen=True)
class Retrying:
    """A model that is asked again after a transient failure, for up to `seconds`."""

    model: Model
    seconds: float
    in_haste: bool = False  # another model could answer, so the first attempt's time counts too

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def respond(self, request: Request, listener: Listener) -> Reply:
        deadline = time.monotonic() + min(self.seconds, HASTE) if self.in_haste else None
        backoff, garbled = FIRST_WAIT, 0
        while True:
            try:
                return await self.model.respond(request, listener)
            except Misjudged:  # each lesson is learned once, so this ends
                listener(Restart())
                request = await request.refitted()
                continue
            except Transient as failure:
                # Counted from the first failure, so that a long reply gets its retries too.
                deadline = deadline or time.monotonic() + self.seconds
                wait = max(failure.retry_after, backoff * random.uniform(0.5, 1))
                garbled += isinstance(failure, Garbled)
                is_late = time.monotonic() + wait > deadline
                if not self.info.retried or is_late or garbled == MOST_GARBLED:
                    raise
            if wait >= 1:
                listener(Progress(f"{self.info.name} did not answer; trying again in {wait:.0f} s"))
            await asyncio.sleep(wait)
            backoff = min(backoff * 2, LONGEST_WAIT)
            listener(Restart())


@dataclass(frozen=True)
class Telling:
    """A model whose warnings reach the owner, also where nobody listens to the reply."""

    model: Model
    emit: Emit

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def respond(self, request: Request, listener: Listener) -> Reply:
        return await self.model.respond(
            request,
            lambda event: self.emit(event) if isinstance(event, Notice) else listener(event),
        )


@dataclass(frozen=True)
class DistinctCalls:
    """A model whose calls have ids of their own. Some servers reuse one, or repeat a call."""

    model: Model

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def respond(self, request: Request, listener: Listener) -> Reply:
        reply = await self.model.respond(request, listener)
        if not any(isinstance(block, ToolCall) for block in reply.blocks):
            return reply
        taken = {call.id for message in request.messages for call in message.calls}
        blocks, invalid = list[Block](), dict[str, str]()
        for position, block in enumerate(reply.blocks):
            if isinstance(block, ToolCall):
                if block in reply.blocks[:position]:
                    continue
                id = new_call_id() if block.id in taken else block.id
                if block.id in reply.invalid:
                    invalid[id] = reply.invalid[block.id]
                taken.add(id)
                block = replace(block, id=id)
            blocks.append(block)
        return replace(reply, blocks=tuple(blocks), invalid=invalid)
