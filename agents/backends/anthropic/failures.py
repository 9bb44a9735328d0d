"""Which failures of a model call are worth another try, and what to say about the rest."""

import re
import time
from dataclasses import dataclass

from retinue.agents.core.models import Overflow, Oversized, Rejected, Transient
from retinue.ipc.wire import Kind, RetinueError

_MAX_DETAIL = 400
_YEAR = 365 * 86_400
_OVERFLOW = re.compile("prompt is too long|exceeds? (the )?(available )?context", re.IGNORECASE)
_UNPAID = re.compile("credit balance|reached your .{0,40}usage limits", re.IGNORECASE)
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
}


@dataclass
class CallFailed(Exception):
    """One attempt failed. Without a status, the connection or the stream broke."""

    detail: str
    status: int | None = None
    retry_after: float = 0

    @classmethod
    def from_body(
        cls, body: object, status: int | None = None, retry_after: str = ""
    ) -> "CallFailed":
        match body:
            case {"error": {"type": str(kind), "message": str(detail)}} | {
                "type": str(kind),
                "message": str(detail),
            }:
                status = status or _STATUS_OF.get(kind, 500)
            case _:
                detail = str(body or "no reason given")
        if _UNPAID.search(detail):  # sent as a 400 or a 429, but no rewording or retry helps
            status = 402
        is_seconds = re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after)
        return cls(detail, status, min(float(retry_after), _YEAR) if is_seconds else 0)

    @property
    def transient(self) -> bool:
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def summary(self) -> str:
        return " ".join(self.detail.split())[:_MAX_DETAIL].rstrip(".")

    def explain(self, model: str, remedy: str) -> RetinueError:
        """The error to raise. `remedy` is what to do when the server is at fault."""
        when = f"Try again {_when(self.retry_after)}." if self.retry_after else ""
        kind: Kind
        match self.status:
            case 401 | 403:
                kind, what = "auth", "The API refused the key"
                remedy = "Check ANTHROPIC_API_KEY in secrets.env and in the daemon's environment."
            case 402:
                kind, what, remedy = "auth", "The API wants payment", "Check the account's billing."
            case 404:
                kind, what = "model", f"The API does not know the model {model}"
                remedy = "Check model.cheap, model.medium, model.expensive and ANTHROPIC_BASE_URL."
            case 429:
                kind, what = "rate_limited", "The API is limiting requests"
                remedy = when or "Try again in a minute."
            case 400 | 413 if _OVERFLOW.search(self.summary):
                kind, what = "overflow", f"The conversation does not fit the window of {model}"
                remedy = "Start a new session, or send less."
            case 400 | 413 | 422:
                kind, what = "rejected", f"The request to {model} was refused"
                remedy = "Change the message or the model settings, or start a new session."
            case _:
                kind, what, remedy = "model", f"The call to {model} failed", when or remedy
        message = f"{what} ({self.summary}). {remedy}"
        if self.transient:
            error = Transient(kind, message)
            error.retry_after = self.retry_after
            return error
        rejected = Oversized if self.status == 413 else Rejected
        return {"overflow": Overflow, "rejected": rejected}.get(kind, RetinueError)(kind, message)


def _when(seconds: float) -> str:
    if seconds < 120:
        return f"in {max(seconds, 1):.0f} s"
    wait = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
    moment = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + seconds))
    return f"in {wait}, after {moment}"
