"""The vocabulary of a turn: blocks, events, and the seams between its parts.

Standard library only, and no asyncio: the sandboxed worker imports this at every start.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from retinue.ipc.wire import Json

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager
    from pathlib import Path

DEFAULT_WINDOW = 200_000

Tier = Literal["cheap", "medium", "expensive"]
Role = Literal["user", "assistant"]
StopReason = Literal["end", "max_tokens", "max_steps", "refusal"]


@dataclass(frozen=True)
class Text:
    """The owner's or the model's own words. As an event, the next piece of them."""

    text: str


@dataclass(frozen=True)
class Context:
    """Text that travels with a message but that its author did not write."""

    text: str
    source: Literal["runtime", "memory", "attachment"] = "runtime"


@dataclass(frozen=True)
class Image:
    media_type: str
    data: str  # base64


@dataclass(frozen=True)
class Thinking:
    """The model's reasoning. As an event, the next piece of it."""

    text: str
    signature: str = ""
    redacted: bool = False  # then `signature` is all there is


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    input: Json


@dataclass(frozen=True)
class ToolResult:
    id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Notice:
    """A warning for the owner, which the model does not see."""

    text: str


@dataclass(frozen=True)
class Progress:
    """How far a long wait, such as a download, has come. A total of 0 is unknown."""

    text: str
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Started:
    """The owner's message is stored."""

    session: str


Block = Text | Context | Image | Thinking | ToolCall | ToolResult
Event = Started | Text | Thinking | ToolCall | ToolResult | Notice | Progress
Emit = Callable[[Event], None]

_BLOCKS: dict[str, Callable[..., Block]] = {
    "text": Text,
    "context": Context,
    "image": Image,
    "thinking": Thinking,
    "tool_call": ToolCall,
    "tool_result": ToolResult,
}
_TAGS = {kind: tag for tag, kind in _BLOCKS.items()}


def block_to_json(block: Block) -> Json:
    """The form in which blocks are stored, so it may only ever gain fields."""
    return {"type": _TAGS[type(block)], **vars(block)}


def block_from_json(data: Json) -> Block:
    fields = dict(data)
    return _BLOCKS[fields.pop("type")](**fields)


@dataclass(frozen=True)
class Message:
    role: Role
    blocks: tuple[Block, ...]

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if isinstance(block, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [block for block in self.blocks if isinstance(block, ToolCall)]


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


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()


@dataclass(frozen=True)
class Reply:
    blocks: tuple[Block, ...]
    stop: Literal["end", "tool_use", "max_tokens", "refusal"]
    usage: Usage = Usage()


@dataclass(frozen=True)
class ModelInfo:
    name: str
    window: int  # tokens
    small: bool = False  # reads slowly, so it gets a short prompt and few tools
    images: bool = True
    free: bool = False
    priced: bool = False  # its backend says what each call cost


class Model(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    async def respond(self, request: Request, emit: Emit) -> Reply:
        """Make one call, emitting `Text` and `Thinking` as they arrive.

        Raises `RetinueError`; its kind is `overflow` if the request does not fit the window.
        """


@dataclass(frozen=True)
class Tool:
    """`run` returns what the model reads. A `RetinueError` from it is shown to the model."""

    spec: ToolSpec
    run: Callable[[Json], Awaitable[str]]
    parallel: bool = False  # may run beside its neighbours in the same reply


class Conversation(Protocol):
    """What a turn reads from and adds to. The loop knows no other storage."""

    async def ask(self, emit: Emit) -> Reply:
        """Put the conversation so far to the model."""

    async def add(self, message: Message) -> None:
        """Keep a step. A message with no blocks is a reply that left nothing to keep."""


Gather = Callable[[Sequence[Callable[[], Awaitable[None]]]], Awaitable[None]]


@dataclass(frozen=True)
class Turn:
    conversation: Conversation
    tools: Sequence[Tool]
    emit: Emit
    max_steps: int


@dataclass(frozen=True)
class Capabilities:
    streaming: bool  # text arrives as it is written, not a step at a time
    images: bool
    cost: bool  # it says what each call cost
    listing: bool  # it can list its models


class Meter(Protocol):
    async def check(self, model: ModelInfo) -> None:
        """Raises if no more may be spent."""

    async def record(self, model: ModelInfo, used: Usage, cost: float | None) -> None: ...


@dataclass(frozen=True)
class Lease:
    """The terms on which one turn, query or summary uses a model."""

    tier: Tier
    emit: Emit  # making the model ready may emit `Progress`
    meter: Meter
    state: "Path | None" = None  # a folder for what a backend keeps between a session's turns


class Backend(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    def open(self, lease: Lease) -> "AbstractAsyncContextManager[Model]":
        """A metered model for one conversation. No process of its own outlives the block."""

    async def models(self) -> list[str]:
        """The names that it can be asked for. Only if its capabilities include `listing`."""
