"""Models that wrap a model, to add what every backend needs."""

import asyncio
import random
import time
from dataclasses import dataclass
from typing import Protocol

from retinue.agents.backends.base import Adapter, Charge
from retinue.agents.core.messages import Progress
from retinue.agents.core.models import (
    Listener,
    Model,
    ModelInfo,
    Reply,
    Request,
    Restart,
    Transient,
)

FIRST_WAIT, LONGEST_WAIT = 0.25, 8.0


class Meter(Protocol):
    async def check(self, model: ModelInfo) -> None:
        """Raises if no more may be spent."""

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
        await self.meter.check(self.info)
        try:
            return await self.adapter.respond(request, listener)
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

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def respond(self, request: Request, listener: Listener) -> Reply:
        deadline, backoff = None, FIRST_WAIT
        while True:
            try:
                return await self.model.respond(request, listener)
            except Transient as failure:
                # Counted from the first failure, so that a long reply gets its retries too.
                deadline = deadline or time.monotonic() + self.seconds
                wait = max(failure.retry_after, backoff * random.uniform(0.5, 1))
                if not self.info.retried or time.monotonic() + wait > deadline:
                    raise
            if wait >= 1:
                listener(Progress(f"{self.info.name} did not answer; trying again in {wait:.0f} s"))
            await asyncio.sleep(wait)
            backoff = min(backoff * 2, LONGEST_WAIT)
            listener(Restart())
