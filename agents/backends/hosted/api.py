"""A `Model` on any of the three APIs. Importing this is slow: see `backend.connect`."""

import asyncio
import math
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

import httpx2

from retinue.agents.backends.anthropic import encoding as messages
from retinue.agents.backends.anthropic.stream import MessagesAssembler
from retinue.agents.backends.base import Charge
from retinue.agents.backends.chat import encoding as chat
from retinue.agents.backends.chat.stream import ChatAssembler
from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.hosted import sizes
from retinue.agents.backends.hosted.catalog import Catalog
from retinue.agents.backends.hosted.client import Client, content_of
from retinue.agents.backends.hosted.facts import Facts
from retinue.agents.backends.hosted.providers import Provider
from retinue.agents.backends.receiving import Assembler
from retinue.agents.backends.responses import encoding as responses
from retinue.agents.backends.responses.stream import ResponsesAssembler
from retinue.agents.backends.sending import Options
from retinue.agents.base import secrets
from retinue.agents.core.messages import Image, Notice, Thinking
from retinue.agents.core.models import (
    Listener,
    Misjudged,
    ModelInfo,
    Rejected,
    Reply,
    Request,
    Restart,
    StaleThinking,
    Transient,
)
from retinue.agents.settings.models import ApiName, ModelSettings
from retinue.ipc import wire
from retinue.ipc.wire import Json, RetinueError, scrub

LINGER_SECONDS = 2  # for the usage, which may follow a whole reply, and for the stream's end
_LEEWAY_SECONDS = 0.25  # on a wait, so that its timer need not be set anew for every word
_HEARTBEATS = 4  # times the silence; they are all that comes of a model that thinks unseen

_APIS: dict[ApiName, tuple[str, Callable[[Request, Options], Json], type[Assembler]]] = {
    "anthropic": (messages.PATH, messages.body, MessagesAssembler),
    "openai-chat": (chat.PATH, chat.body, ChatAssembler),
    "openai-responses": (responses.PATH, responses.body, ResponsesAssembler),
}


class Api:
    """One provider, and what is known of its models. Making it is slow, so do that in a thread."""

    def __init__(self, provider: Provider, socket: str | None = None) -> None:
        self.provider = provider
        self._client = Client(provider, socket)
        self._catalog = Catalog(provider, self._client)
        self._facts: dict[str, Facts] = {}

    async def close(self) -> None:
        for facts in self._facts.values():
            facts.close()
        await self._client.close()

    def facts(self, model: str) -> Facts:
        if model not in self._facts:
            self._facts[model] = Facts(self._catalog, model, self.provider.quirks)
        return self._facts[model]

    def fixed_model(self, info: ModelInfo, max_tokens: int, charges: list[Charge]) -> "ApiModel":
        """The only model of our own server, which may take any time."""
        settings = ModelSettings(max_tokens=max_tokens, silence_seconds=math.inf)
        return ApiModel(self, lambda: info, self.facts(info.name), settings, charges)

    async def models(self) -> list[str]:
        try:
            return await self._catalog.names()
        except CallFailed as error:
            failure = self._without_secrets(error)
        if failure.status == 404:
            advice = (
                f"The server at {self.provider.url} does not list its models. Ask its operator."
            )
            raise RetinueError("model", advice)
        raise failure.explain("its list of models", self.provider.advice)

    async def stream(self, path: str, body: bytes, assembler: Assembler, silence: float) -> Reply:
        """One attempt. Reads the raw events, which costs a fraction of the SDK's typed ones."""
        try:
            try:
                async with (
                    asyncio.timeout(silence + _LEEWAY_SECONDS) as waiting,
                    aclosing(await self._client.post(path, body)) as response,
                ):
                    await _read(response, assembler, waiting, silence)
            except self._client.broken as error:  # of which `TimeoutError` is one
                if not assembler.complete:
                    raise self._client.failure(error) from None
            return assembler.finish()
        except CallFailed as failure:
            raise self._without_secrets(failure) from None

    def _without_secrets(self, failure: CallFailed) -> CallFailed:
        detail = secrets.hide(failure.detail, self.provider.secrets, shortest=4, mark="…")
        return replace(failure, detail=scrub(detail))


async def _read(
    response: httpx2.Response, assembler: Assembler, waiting: asyncio.Timeout, silence: float
) -> None:
    """A gateway sends filler while the model behind it hangs. So comments do not break the
    silence, and events that add nothing to the reply do so only for a while."""
    now = asyncio.get_running_loop().time
    written, written_at = 0, now()

    def wait_anew() -> None:
        until = min(now() + silence, written_at + silence * _HEARTBEATS)
        if (waiting.when() or 0) < until:
            waiting.reschedule(until + _LEEWAY_SECONDS)

    wait_anew()
    kind, response.encoding = response.headers.get("content-type", ""), "utf-8"
    if "json" in kind or "html" in kind:  # an error, or a whole reply, under the status 200
        await response.aread()
        if isinstance(whole := content_of(response), dict | list):
            assembler.feed(response.text)
        if assembler.complete:
            return
        if not response.text.lstrip().startswith(("data:", "event:", ":")):
            raise CallFailed(f"it answered with no stream, but {whole}", 200)
    response.headers["content-type"] = "text/event-stream"
    async for event in httpx2.EventSource(response, max_event_size=wire.MAX_LINE):
        if event.data:
            was_complete = assembler.complete
            assembler.feed(event.data)
            if assembler.written > written:
                written, written_at = assembler.written, now()
            if not assembler.complete:
                wait_anew()
            elif not was_complete:
                waiting.reschedule(now() + LINGER_SECONDS)


@dataclass(frozen=True)
class ApiModel:
    api: Api
    describe: Callable[[], ModelInfo]  # afresh, since a refusal can correct it
    facts: Facts
    settings: ModelSettings
    charges: list[Charge] = field(default_factory=list)

    @property
    def info(self) -> ModelInfo:
        return self.describe()

    async def close(self) -> None:
        """Its connections are shared, and stay open."""

    async def respond(self, request: Request, listener: Listener) -> Reply:
        info, settings, able = self.info, self.settings, self.facts.abilities
        if not info.images and _holds(request, Image):
            advice = "Leave the image out, or choose another model."
            raise Rejected("rejected", f"{info.name} cannot see images. {advice}")
        path, encode, assemble = _APIS[self.api.provider.api]
        quirks = self.facts.quirks
        longest = self.facts.longest_reply(settings.max_tokens)
        if able.self_hosted or self.api.provider.api != "anthropic":
            longest = sizes.room_to_reply(request, info, able, longest)
        options = Options(
            info.name, info.id, longest, settings.thinking, settings.effort, able, quirks
        )
        assembler = assemble(listener, info.id, longest)
        body = wire.encode(encode(request, options))
        try:
            reply = await self.api.stream(path, body, assembler, settings.silence_seconds)
        except CallFailed as failure:
            raise self._explain(failure, request, options, listener) from None
        finally:
            usage = assembler.usage
            if assembler.begun and usage.total == usage.output_tokens:  # the server counted none
                usage = replace(usage, input_tokens=sizes.tokens_in(request))
            if usage.total:
                self.charges.append(Charge(usage, 0.0 if info.free else assembler.cost))
        if sizes.was_cut(usage, able):
            listener(Restart())
            raise sizes.overflow(info, able)
        return replace(reply, usage=usage)

    def _explain(
        self, failure: CallFailed, request: Request, options: Options, listener: Listener
    ) -> RetinueError:
        provider, name = self.api.provider, options.model
        if at_fault := re.search(r"\btools[.\[](\d{1,4})", failure.detail):
            for tool in request.tools[int(at_fault[1]) :][:1]:
                failure = replace(failure, detail=f"the tool {tool.name}: {failure.detail}")
        if failure.is_overflow and sizes.is_crowded_out(failure, request, options.abilities):
            advice = "Try again, or start it with a larger window or fewer slots."
            return Transient("model", f"The server of {name} is full ({failure.summary}). {advice}")
        error = failure.explain(name, replace(provider.advice, enlarge=options.abilities.enlarge))
        if self.facts.learn_longest_reply(failure, options.max_tokens):
            return Misjudged("model", str(error))
        if lesson := self.facts.learn(failure, provider.api, frozenset(options.quirks)):
            if lesson.notice:
                listener(Notice(f"{name} {lesson.notice}."))
            return Misjudged("model", str(error))
        if failure.blames_thinking and _holds(request, Thinking):
            return StaleThinking("rejected", str(error))
        return error


def _holds(request: Request, kind: type) -> bool:
    return any(isinstance(block, kind) for message in request.messages for block in message.blocks)
