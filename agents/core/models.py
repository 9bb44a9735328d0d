"""What a model is: one call from a `Request` to a `Reply`, and how that can fail."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

from retinue.agents.core.messages import Block, Event, Message
from retinue.ipc.wire import Json, RetinueError

DEFAULT_WINDOW = 200_000

Tier = Literal["cheap", "medium", "expensive"]


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + vars(other)[name] for name, count in vars(self).items()})

    @property
    def total(self) -> int:
        return sum(vars(self).values())

    def dumps(self) -> str:
        """The form in which a turn stores it."""
        return json.dumps([*vars(self).values()])

    @classmethod
    def loads(cls, text: str) -> "Usage":
        return cls(*json.loads(text))


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json

    @cached_property  # every request measures and hashes the same tools
    def as_json(self) -> str:
        whole = {"name": self.name, "description": self.description, "schema": self.schema}
        return json.dumps(whole, ensure_ascii=False)

    def with_choices(self, argument: str, choices: Iterable[str]) -> "ToolSpec":
        properties = self.schema["properties"]
        narrowed = properties | {argument: properties[argument] | {"enum": list(choices)}}
        return replace(self, schema=self.schema | {"properties": narrowed})


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    # Builds it anew, for when the model has changed since: another window, or no images.
    rebuild: Callable[[], Awaitable["Request"]] | None = field(default=None, compare=False)

    async def refitted(self) -> "Request":
        return await self.rebuild() if self.rebuild else self


@dataclass(frozen=True)
class Reply:
    """What one call gave. It holds a tool call only if the model got to the end of it."""

    blocks: tuple[Block, ...]
    stop: Literal["end", "max_tokens", "refusal"] = "end"
    usage: Usage = Usage()
    reason: str = ""  # for a refusal, if one was given
    invalid: Mapping[str, str] = field(default_factory=dict)  # why a call cannot run, by its id


@dataclass(frozen=True)
class ModelInfo:
    name: str
    window: int  # tokens
    small: bool = False  # reads slowly, so it gets a short prompt and few tools
    images: bool = True
    free: bool = False
    priced: bool = False  # its backend says what each call cost
    retried: bool = True  # false where that cannot help, or has been done already
    provider: str = ""  # the owner's name for it: a provider's or a backend's
    url: str = ""  # its server, if it has one that the owner named

    @property
    def id(self) -> str:
        return f"{self.provider}:{self.name}"


class Restart:
    """The news that a reply broke off, and that its text will come again from the start."""


Listener = Callable[[Event | Restart], None]


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    async def respond(self, request: Request, listener: Listener) -> Reply:
        """Make one call, passing on `Text` and `Thinking` as they arrive."""


class Unavailable(RetinueError):
    """A model that cannot answer for now, whatever it is asked: down, or out of credit."""

    retry_after: float = 0


class Transient(Unavailable):
    """A failed call that may work if it is made again."""


class Misjudged(Transient):
    """A refusal that showed what the model is really like. The next call allows for that."""


class Garbled(Transient):
    """A reply with a tool call that its own server could not read."""


class Rejected(RetinueError):
    """A request that will never be accepted as it is."""


class Overflow(Rejected):
    """A request with more tokens than the model's window."""


class Oversized(Rejected):
    """A request with more bytes or images than the server takes."""


class StaleThinking(Rejected):
    """A request with earlier reasoning that the server will no longer take back."""
