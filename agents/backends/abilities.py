"""What a model can do, and how its server departs from the API that it speaks."""

from dataclasses import dataclass
from typing import Literal

Quirk = Literal[
    "blind",  # it refuses images
    "completion_tokens",  # the longest reply goes by the name `max_completion_tokens`
    "no_limit",  # its longest reply is shorter than ours, so none is asked for
    "no_stream_options",
    "no_effort",  # it cannot be told how hard to think
    "thinks_or_calls",  # it takes tools only with reasoning off
    "pads_reasoning",  # every reply in the history needs a `reasoning_content`
    "unsigned_thinking",  # on Messages, it signs no thinking, and takes it back all the same
    "signs_calls",  # every reply with calls needs a thought signature
    "short_ids",  # a call's id is nine letters and digits
    "alternates",  # a reply must stand between a tool's result and the owner's next message
    "cache_key",  # it takes `prompt_cache_key`
    "router",  # OpenRouter's own fields for reasoning and caching, and its figure for the cost
]


@dataclass(frozen=True)
class Abilities:
    """The defaults stand in where the server says nothing."""

    window: int | None = None
    max_tokens: int | None = None
    images: bool = True
    can_think: bool = False
    can_stop_thinking: bool = False
    self_hosted: bool = False  # its server runs the model itself
    relayed: bool = False  # its server passes calls on to a paid service
    truncates: bool = False  # it cuts a prompt that is too long, and does not say so
    enlarge: str = ""  # how its owner gives it a larger window
