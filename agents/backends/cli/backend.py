"""A CLI as a `Model`, so that Retinue's own loop drives it like any other.

The CLI has a loop too, but it cannot get past a tool call until we answer that. So each `respond`
lets it go as far as its next calls, and the next `respond` brings their results. Storage, step
limits, approvals, compaction and sub-agents thus work as they do everywhere.
"""

import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace

from retinue.agents.backends import resume
from retinue.agents.backends.cli import handover
from retinue.agents.backends.cli.dialect import Dialect, Login
from retinue.agents.backends.cli.process import Order, Process
from retinue.agents.backends.cli.program import Program
from retinue.agents.core.messages import (
    DEFAULT_WINDOW,
    Block,
    Capabilities,
    Emit,
    Lease,
    Message,
    Model,
    ModelInfo,
    Notice,
    Reply,
    Request,
    Text,
    Thinking,
    Tier,
    ToolResult,
)
from retinue.agents.sandbox.supervisor import Supervisor
from retinue.agents.settings.schema import Settings
from retinue.ipc.wire import RetinueError


@dataclass(frozen=True, repr=False)
class CliBackend:
    dialect: Dialect
    supervisor: Supervisor
    settings: Settings
    secrets: Mapping[str, str]

    @property
    def capabilities(self) -> Capabilities:
        return self.dialect.capabilities

    @contextlib.asynccontextmanager
    async def open(self, lease: Lease) -> AsyncIterator[Model]:
        program, name = self.program(), self._name(lease.tier)
        window, able = self.settings.model.window or DEFAULT_WINDOW, self.capabilities
        info = ModelInfo(name, window, images=able.images, priced=able.cost)
        model = _CliModel(program, info, self.login(lease.tier), lease)
        try:
            yield model
        finally:
            await model.end_run()

    async def models(self) -> list[str]:
        program, tier = self.program(), self.settings.model.tier
        with program.folders() as (given, state):
            command = self.dialect.listing(self._name(tier), self.login(tier), given)
            lines = (await program.output(command, given, state)).splitlines()
        return [line for line in lines if len(line.split()) == 1]

    def program(self) -> Program:
        return Program.find(self.dialect, self.settings, self.supervisor)

    def login(self, tier: Tier) -> Login:
        return self.dialect.login(self._name(tier), self.secrets)

    def _name(self, tier: Tier) -> str:
        return str(getattr(self.settings.model, tier))


class _CliModel:
    def __init__(self, program: Program, info: ModelInfo, login: Login, lease: Lease) -> None:
        self.info = info
        self._program = program
        self._login = login
        self._meter = lease.meter
        self._state = resume.State(lease.state) if lease.state else None
        self._process: Process | None = None
        self._held = ""  # the fingerprint of what the running CLI holds

    async def respond(self, request: Request, emit: Emit) -> Reply:
        try:
            await self._meter.check(self.info)
            process, reply = await self._go_on(request, emit) or await self._begin(request, emit)
            said = Message("assistant", _storable(reply.blocks))
            self._held = self._fingerprint(replace(request, messages=[*request.messages, said]))
            if said.calls:
                await self._record(process)
            else:
                whole = reply.stop == "end" and bool(said.blocks) and await process.finish()
                await self.end_run(keep=whole)
        except BaseException:
            await self.end_run()
            raise
        return replace(reply, blocks=said.blocks)

    async def end_run(self, keep: bool = False) -> None:
        if not (process := self._process):
            return
        self._process = None
        try:
            await process.close()
        finally:
            if self._state and keep and process.reader.session:
                self._state.keep(process.reader.session, self._held)
            elif self._state:
                self._state.discard()
            await self._record(process)

    async def _go_on(self, request: Request, emit: Emit) -> tuple[Process, Reply] | None:
        """None unless all that is new is results for the running CLI."""
        earlier, results = list(request.messages), list[ToolResult]()
        while earlier and all(isinstance(block, ToolResult) for block in earlier[-1].blocks):
            results += [block for block in earlier.pop().blocks if isinstance(block, ToolResult)]
        process = self._process
        if not process or self._fingerprint(replace(request, messages=earlier)) != self._held:
            return None
        process.answer(results)
        return process, await process.step(emit)

    async def _begin(self, request: Request, emit: Emit) -> tuple[Process, Reply]:
        await self.end_run()
        earlier, waiting = handover.split(request.messages)
        files = resumed = None
        if state := self._state:
            resumed = state.begin(self._fingerprint(replace(request, messages=earlier)))
            files = state.files
        prompt = handover.prompt(() if resumed else earlier, waiting)
        order = Order(self.info.name, self._login, request, prompt, files, resumed)
        self._process = process = Process(self._program, order)
        try:
            return process, await process.step(emit)
        except RetinueError as error:
            if not resumed or process.has_spoken or error.kind != "crashed":
                raise
        name = self._program.dialect.program
        emit(Notice(f"{name} could not resume, so it gets the stored history. Nothing is lost."))
        return await self._begin(request, emit)

    async def _record(self, process: Process) -> None:
        while charges := process.reader.charges:
            charge = charges.pop(0)
            await self._meter.record(self.info, charge.usage, charge.cost)

    def _fingerprint(self, request: Request) -> str:
        # With the folder, since a CLI files its sessions by path, and an agent can be renamed.
        program = self._program.dialect.program
        return resume.fingerprint(request, program, self.info.name, self._state)


def _storable(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
    """Just what will be stored, so that the next request can be recognised.

    A signature is bound to the CLI's own prompt, and would be refused anywhere else.
    """
    kept = [
        Thinking(block.text) if isinstance(block, Thinking) else block
        for block in blocks
        if not isinstance(block, Text | Thinking) or block.text.strip()
    ]
    while kept and isinstance(kept[-1], Thinking):
        kept.pop()
    return tuple(kept)
