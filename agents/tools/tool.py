"""What a tool is: its description, the effects of a call, and the work itself."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from retinue.agents.core.arguments import Arguments
from retinue.agents.core.messages import Pictured
from retinue.agents.core.models import ToolSpec
from retinue.ipc.wire import Json

T = TypeVar("T")
A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Consent:
    """What the owner is asked before a call changes or sends anything."""

    key: str  # what an approval for the session covers
    summary: str
    only_if_marked: bool = False
    diff: Callable[[], str] | None = None  # of the edit, for the owner; it may read a file
    unless: Callable[[], Awaitable[bool]] | None = None  # true if this call needs no asking
    on_approval: Callable[[], None] | None = None  # if the owner saw this very call, and agreed


class Effects(NamedTuple):
    """What one call does. From this alone the toolbox marks, asks, and knows what may have run."""

    reads: str | None = None  # the outside text in its result, in its errors too
    changes: bool = False
    sends: bool = False  # something may leave the machine
    consent: Consent | None = None  # None where the owner has no need to be asked


@dataclass(frozen=True)
class OutsideText:
    """A result that turned out to hold outside text, from a tool that mostly reads none."""

    text: str
    source: str


@dataclass(frozen=True)
class Onward(Generic[T]):
    """In place of a result: a next step, whose effects are weighed as those of a new call."""

    given: T


class Tool(NamedTuple, Generic[T]):
    """Any of its functions may raise `RetinueError`, which is shown to the model."""

    spec: ToolSpec
    check: Callable[[Json], T]
    effects: Callable[[T], Effects]
    run: Callable[[T], Awaitable[str | OutsideText | Pictured | Onward[T]]]
    parallel: bool = False  # may run beside its neighbours in the same reply


def typed(
    arguments: type[A],
    run: Callable[[A], Awaitable[str | OutsideText | Pictured]],
    effects: Effects | Callable[[A], Effects],
    parallel: bool = False,
) -> Tool[A]:
    declare = effects if callable(effects) else lambda _: effects
    return Tool(arguments.spec(), arguments.check, declare, run, parallel)
