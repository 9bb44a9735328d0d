"""Fitting a call to a small window, with no tokenizer."""

import json
import re

from retinue.agents.backends.abilities import Abilities
from retinue.agents.backends.failures import CallFailed
from retinue.agents.core.compaction import IMAGE_TOKENS
from retinue.agents.core.messages import Image, ToolCall
from retinue.agents.core.models import ModelInfo, Overflow, Request, Usage

# About a token each. Counting characters would miss that digits, CJK and emoji take one apiece, and
# that a space joins a word but not a number.
_PIECE = re.compile(
    r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[\u00c0-\u07ff]{1,2}|[!-/:-@\[-`{-~]{1,2}|\s{2,8}| (?=\d)|[^ ]"
)
_PER_MESSAGE = 8
_TEMPLATE = 120  # what a chat template says of how to call tools
_FULL = 0.92  # of the window, since the count is a guess and the reply needs room


def tokens_in(request: Request) -> int:
    texts = [request.system, *(tool.as_json for tool in request.tools)]
    tokens = _TEMPLATE * bool(request.tools) + _PER_MESSAGE * len(request.messages)
    for block in (block for message in request.messages for block in message.blocks):
        if isinstance(block, Image):
            tokens += IMAGE_TOKENS
        elif isinstance(block, ToolCall):
            texts += block.name, json.dumps(block.input, ensure_ascii=False)
        else:
            texts.append(block.text)
    return tokens + sum(_PIECE.subn("", text)[1] for text in texts)


def room_to_reply(request: Request, model: ModelInfo, able: Abilities, wanted: int) -> int:
    """The longest reply to ask for, since some servers count that against the window at once.

    Raises `Overflow` in place of a server that would cut the prompt in silence.
    """
    if wanted <= model.window // 5 and not able.truncates:  # compaction leaves that much
        return wanted
    tokens = tokens_in(request)
    if able.truncates and tokens > model.window * _FULL:
        raise overflow(model, able)
    return min(wanted, max(int(model.window * _FULL) - tokens, model.window // 16))


def was_cut(used: Usage, able: Abilities) -> bool:
    """Where the estimate was too low, a prompt that fills the window was cut to fit it."""
    read = used.total - used.output_tokens
    return able.truncates and able.window is not None and read >= able.window - 1


def is_crowded_out(overflow: CallFailed, request: Request, able: Abilities) -> bool:
    """Whether other calls filled the window: llama.cpp's slots share one, and all fail with it."""
    if overflow.status != 500 or overflow.window or not (able.self_hosted and able.window):
        return False
    return tokens_in(request) < able.window // 2


def overflow(model: ModelInfo, able: Abilities) -> Overflow:
    return Overflow(
        "overflow",
        f"The conversation does not fit the window of {model.name}, which is {model.window:,} "
        f"tokens. {able.enlarge} Or start a new session, or send less.",
    )
