"""What is known of one model at one provider: what its server says, and what its refusals show."""

import asyncio
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from retinue.agents.backends import wordings
from retinue.agents.backends.abilities import Abilities, Quirk
from retinue.agents.backends.failures import CallFailed
from retinue.agents.settings.models import ApiName

if TYPE_CHECKING:
    from retinue.agents.backends.hosted.catalog import Catalog

FRESH_SECONDS = 60  # for a server that its owner may restart with another window
_COUNT = re.compile(r"(?<![\w.-])[1-9]\d{3,5}(?![\w-])")  # and no part of a name or an id


@dataclass(frozen=True)
class Lesson:
    """A refusal that names a field of the request, and so says how to send the next."""

    quirk: Quirk
    said: str
    apis: tuple[ApiName, ...] = ("openai-chat",)
    notice: str = ""  # if the owner does not get what they asked for


_ALL: tuple[ApiName, ...] = ("anthropic", "openai-chat", "openai-responses")
_REFUSED = "(not support|unsupported|unknown|unrecogni[sz]ed|not permitted|invalid)"
_EFFORT = r"(reasoning[_.](effort|summary)|'reasoning'|effort param|adaptive thinking)"
_LESSONS = (
    Lesson(
        "blind",
        r"image input is not supported|support (image|vision|multimodal)|variant `image_url`"
        r"|not a multimodal|image_url is only supported",
        _ALL,
    ),
    Lesson("completion_tokens", r"use 'max_completion_tokens'"),
    Lesson("no_limit", wordings.LONG_REPLY.pattern, ("openai-chat", "openai-responses")),
    Lesson("no_stream_options", "stream_options"),
    Lesson(
        "thinks_or_calls",
        "reasoning_effort.*/v1/responses",
        notice='cannot both think and call tools on this API. Set api = "openai-responses" for it',
    ),
    Lesson(
        "no_effort",
        f"{_REFUSED}.{{0,60}}{_EFFORT}|{_EFFORT}.{{0,60}}{_REFUSED}|does not support thinking",
        _ALL,
        "does not take model.effort or model.thinking as they are set, so it goes without",
    ),
    Lesson(
        "pads_reasoning", "reasoning_content.{0,60}(passed back|missing)|missing.{0,9}reasoning_c"
    ),
    Lesson("signs_calls", "missing.{0,9}thought.?signature"),
    Lesson("short_ids", "tool.call.id.{0,120}length of 9|tool call ids.{0,60}length 9"),
    Lesson("alternates", "role .user. after role .tool|roles must alternate"),
)


class Facts:
    def __init__(self, catalog: "Catalog | None", model: str, quirks: frozenset[Quirk]) -> None:
        self.abilities = Abilities()
        self.quirks = quirks
        self.warned = False  # of a small window
        self._catalog = catalog
        self._model = model
        self._overflowed_at: int | None = None
        self._longest_reply: int | None = None
        self._asking: asyncio.Task[None] | None = None
        self._fresh_until = 0.0

    @property
    def window(self) -> int | None:
        return min(filter(None, [self.abilities.window, self._overflowed_at]), default=None)

    def longest_reply(self, wanted: int) -> int:
        return min(filter(None, [wanted, self.abilities.max_tokens, self._longest_reply]))

    @property
    def is_stale(self) -> bool:
        return time.monotonic() >= self._fresh_until

    async def refresh(self) -> None:
        """Ask the server, once for all who wait. If it is failing, the call will say how."""
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask())
        await asyncio.shield(self._asking)

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    def learn_longest_reply(self, failure: CallFailed, asked: int) -> bool:
        """Take in a failure. True if it names a shorter reply than `asked` as the limit."""
        refused = failure.status in (400, 422) and not failure.is_overflow
        if not (refused and wordings.LONG_REPLY.search(failure.said)):
            return False
        limits = [count for count in map(int, _COUNT.findall(failure.said)) if count < asked]
        self._longest_reply = max(limits, default=self._longest_reply)
        return bool(limits)

    def learn(self, failure: CallFailed, api: ApiName, used: frozenset[Quirk]) -> Lesson | None:
        """Take in a failure. Gives a lesson if a call that was made with `used` can do better."""
        if failure.is_overflow:
            self._overflowed_at = failure.window or self._overflowed_at
            if self.abilities.window:  # it may have been restarted with another, so ask again
                self._fresh_until = 0
        elif failure.status in (400, 404, 422, 500):
            for lesson in _LESSONS:
                is_new = api in lesson.apis and lesson.quirk not in used
                if is_new and re.search(lesson.said, failure.said, re.IGNORECASE | re.DOTALL):
                    self.quirks |= {lesson.quirk}
                    return lesson
        return None

    async def _ask(self) -> None:
        if not (catalog := self._catalog):
            return
        try:
            known = self.abilities.truncates and await catalog.of_ollama(self._model)
            found = known or await catalog.abilities(self._model)
        except CallFailed:
            return
        if found != self.abilities:  # it may be another model under the same name
            self.abilities, self.quirks = found, catalog.provider.quirks
            self.warned, self._longest_reply = False, None
        if found.window:  # a router's overflow may have been that of one of its many servers
            self._overflowed_at = None
        # A server that cuts prompts in silence, or has yet to load the model, is always asked.
        if not (found.truncates or (found.self_hosted and not found.window)):
            lasts = float("inf") if catalog.provider.is_well_known else FRESH_SECONDS
            self._fresh_until = time.monotonic() + lasts
