"""What the backends that make single model calls have in common."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import dataclass

from retinue.agents.backends import resume
from retinue.agents.core.messages import Emit, Lease, Meter, Model, ModelInfo, Reply, Request, Tier


class CallBackend(ABC):
    @abstractmethod
    async def model(self, tier: Tier, emit: Emit) -> Model: ...

    @contextlib.asynccontextmanager
    async def open(self, lease: Lease) -> AsyncIterator[Model]:
        if lease.state:  # what a CLI kept of this session is about to be out of date
            resume.State(lease.state).discard()
        yield _Metered(await self.model(lease.tier, lease.emit), lease.meter)


@dataclass(frozen=True)
class _Metered:
    model: Model
    meter: Meter

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def respond(self, request: Request, emit: Emit) -> Reply:
        await self.meter.check(info := self.info)
        reply = await self.model.respond(request, emit)
        await self.meter.record(info, reply.usage, 0.0 if info.free else None)
        return reply
