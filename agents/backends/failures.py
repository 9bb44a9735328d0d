"""Which failures of a model call are worth another try, and what to say about the rest."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

from retinue.agents.backends import wordings
from retinue.agents.core.models import (
    Garbled,
    Overflow,
    Oversized,
    Rejected,
    Transient,
    Unavailable,
)
from retinue.ipc.wire import Json, Kind, RetinueError

_MAX_DETAIL = 400
_YEAR = 365 * 86_400
# An error inside a stream has a type, but its status was already sent as 200.
_STATUS_OF = {
    "invalid_request_error": 400,
    "exceed_context_size_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "context_length_exceeded": 400,
    "invalid_prompt": 400,
    "invalid_image": 400,
}


@dataclass(frozen=True)
class Advice:
    """What to tell the owner to look at, for one provider."""

    remedy: str  # when the server is at fault
    who: str = "The API"
    key: str = "Check ANTHROPIC_API_KEY in secrets.env and in the daemon's environment."
    names: str = "Check model.cheap, model.medium, model.expensive and ANTHROPIC_BASE_URL."
    enlarge: str = ""


@dataclass
class CallFailed(Exception):
    """One attempt failed. Without a status, the connection or the stream broke."""

    detail: str
    status: int | None = None
    retry_after: float = 0
    codes: str = ""  # the error's type and code, as the server names them
    should_retry: bool | None = None  # if the server says

    @classmethod
    def from_body(
        cls, body: object, status: int | None = None, headers: Mapping[str, str] = {}
    ) -> "CallFailed":
        error = body[0] if isinstance(body, list) and body else body  # as Gemini wraps it
        if isinstance(error, dict) and error.get("error"):
            error = error["error"] if "message" not in error or _has_message(error) else error
        fields = error if isinstance(error, dict) else {}
        detail = str(fields.get("message") or fields.get("detail") or error or "no reason given")
        if isinstance(more := fields.get("metadata"), dict) and more.get("raw"):
            detail += f": {more['raw']}"  # what OpenRouter was told by the model's maker
        named = [fields.get(key) for key in ("code", "type", "status")]
        codes = " ".join(str(each) for each in named if each)
        if "n_ctx" in fields:
            codes += f" n_ctx={fields['n_ctx']}"
        if status is None:
            known = (_STATUS_OF.get(str(each)) or _as_status(each) for each in named)
            status = next(filter(None, known), 500)
        status = _as_meant(status, cls(detail, codes=codes).said)
        should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
        return cls(detail, status, _wait(headers, fields), codes, should_retry)

    @property
    def said(self) -> str:
        """The server's own words, without what it quotes of the conversation."""
        quote = wordings.QUOTE.search(self.detail)
        return f"{self.detail[: quote.end() if quote else None][:2000]} {self.codes}"

    @property
    def is_overflow(self) -> bool:
        if self.status not in (400, 413, 422, 500) or wordings.RATE.search(self.said):
            return False
        return bool(wordings.OVERFLOW.search(self.said))

    @property
    def window(self) -> int | None:
        """The real window, if this is an overflow that gives it."""
        sizes = wordings.WINDOW.findall(self.said) if self.is_overflow else []
        return min((int(size.replace(",", "")) for size in sizes), default=None)

    @property
    def blames_thinking(self) -> bool:
        refused = self.status in (400, 404, 422) and not self.is_overflow
        return refused and bool(wordings.THINKING.search(self.said))

    @property
    def lacks_tools(self) -> bool:
        return bool(wordings.NO_TOOLS.search(self.said))

    @property
    def lacks_memory(self) -> bool:
        return bool(wordings.NO_MEMORY.search(self.said))

    @property
    def is_garbled(self) -> bool:
        return bool(wordings.GARBLED.search(self.said))

    @property
    def exceeds_allowance(self) -> bool:
        """Whether this one request has more tokens than the account may use in a minute."""
        return self.status == 413 and bool(wordings.RATE.search(self.said))

    @property
    def is_outage(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def transient(self) -> bool:
        if self.is_overflow or self.lacks_tools or self.status == 402:
            return self.status == 402 and bool(self.retry_after) and "quota" not in self.codes
        if self.lacks_memory:
            return False
        return self.is_outage if self.should_retry is None else self.should_retry

    @property
    def summary(self) -> str:
        return " ".join(self.detail.split())[:_MAX_DETAIL].rstrip(".")

    def explain(self, model: str, advice: Advice) -> RetinueError:
        """The error to raise."""
        when = f"Try again {_when(self.retry_after)}." if self.retry_after else ""
        kind: Kind
        match self.status:
            case _ if self.is_overflow:
                kind, what = "overflow", f"The conversation does not fit the window of {model}"
                remedy = f"Start a new session, or send less. {advice.enlarge}".strip()
            case _ if self.lacks_tools:
                kind, what = "model", f"{model} cannot call tools, which an agent needs"
                remedy = "Choose another model, or turn tool calls on at its server."
            case _ if self.is_garbled:
                kind, what = "model", f"{model} wrote a tool call that could not be read"
                remedy = "Try again, or choose another model."
            case _ if self.lacks_memory:
                kind, what = "model", f"{model} does not fit in its server's memory"
                remedy = "Free some, or choose a smaller model or window."
            case _ if self.exceeds_allowance:
                kind, what = "rate_limited", f"{advice.who} does not allow so large a request"
                remedy = "Lower model.max_tokens, which may count, or start a new session."
            case 401 | 403:
                kind, what, remedy = "auth", f"{advice.who} refused the key", advice.key
            case 402:
                kind, what = "auth", f"{advice.who} wants payment"
                lower = ", or lower model.max_tokens" * ("max_tokens" in self.detail)
                remedy = f"Check the account's billing{lower}."
            case 404:
                kind, what = "model", f"{advice.who} does not know the model {model}"
                remedy = advice.names
            case 429:
                kind, what = "rate_limited", f"{advice.who} is limiting requests"
                remedy = when or "Try again in a minute."
            case 400 | 413 | 422:
                kind, what = "rejected", f"The request to {model} was refused"
                remedy = "Change the message or the model settings, or start a new session."
            case _:
                kind, what, remedy = "model", f"The call to {model} failed", when or advice.remedy
        error = self._type(kind)(kind, f"{what} ({self.summary}). {remedy}")
        if isinstance(error, Unavailable):
            error.retry_after = self.retry_after
        return error

    def _type(self, kind: Kind) -> type[RetinueError]:
        if self.is_garbled:
            return Garbled
        if self.transient:
            return Transient
        if kind == "overflow":
            return Overflow
        if kind == "rejected":
            is_too_much = self.status == 413 or wordings.MANY_IMAGES.search(self.said)
            return Oversized if is_too_much else Rejected
        passes = (self.is_outage or self.status in (402, 413)) and not self.lacks_tools
        return Unavailable if passes else RetinueError


def _as_meant(status: int, said: str) -> int:
    """The status that most servers would have sent with these words."""
    if wordings.UNPAID.search(said):  # sent as a 400, 403 or 429, but no retry helps
        return 402
    if wordings.BAD_KEY.search(said):  # Gemini sends it as a 400
        return 401
    if status == 403 and wordings.MODERATED.search(said):
        return 400
    return 404 if status == 400 and wordings.NO_MODEL.search(said) else status


def _has_message(outer: Json) -> bool:
    return isinstance(outer["error"], dict) and "message" in outer["error"]


def _as_status(code: object) -> int | None:
    return int(str(code)) if re.fullmatch("[45][0-9][0-9]", str(code)) else None


def _wait(headers: Mapping[str, str], error: Json) -> float:
    """The seconds that the server asks for: in a header, or as Gemini does, in the error."""
    asked = [(headers.get("retry-after-ms"), 0.001), (headers.get("retry-after"), 1)]
    if isinstance(details := error.get("details"), list):
        asked += [(each.get("retryDelay"), 1) for each in details if isinstance(each, dict)]
    for value, seconds in asked:
        if found := re.fullmatch(r"([0-9]+(\.[0-9]+)?)s?", str(value)):
            return min(float(found[1]) * seconds, _YEAR)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after")):
            return min(max(mktime_tz(date) - time.time(), 0), _YEAR)
    return 0


def _when(seconds: float) -> str:
    if seconds < 120:
        return f"in {max(seconds, 1):.0f} s"
    wait = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
    moment = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + seconds))
    return f"in {wait}, after {moment}"
