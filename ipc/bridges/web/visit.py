"""What every page is handed: the request, the daemon, and the ways to answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.web.display import TEMPLATES
from retinue.ipc.wire import RetinueError

PAGE_SIZE = 50
MAX_FORM = 80 * 1024 * 1024  # three versions of the largest file, percent-encoded

_STATUS_OF_KIND = {
    "invalid": 400,
    "refused": 400,
    "exists": 409,
    "not_found": 404,
    "busy": 409,
    "conflict": 409,
    "too_large": 413,
    "unreachable": 503,
}


@dataclass(frozen=True)
class Page:
    """One page of a list."""

    rows: Sequence[Any]
    number: int
    has_more: bool


class Visit:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.path = request.path_params
        self.query = request.query_params
        self.agent: str | None = self.path.get("agent")
        # Looking at a page must not start a daemon that its owner has stopped.
        self.client = AsyncClient(agent=self.agent, name="web", start=False)
        self.call = self.client.call

    async def form(self, *required: str) -> dict[str, str]:
        """The form's fields, with the LF that a browser sends as CRLF."""
        form = await self._request.form(max_files=0, max_fields=10, max_part_size=MAX_FORM)
        if missing := [name for name in required if name not in form]:
            raise RetinueError("invalid", f"The form lacks `{missing[0]}`. Open the page again.")
        return {name: str(value).replace("\r\n", "\n") for name, value in form.items()}

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name, str(default))
        if not (text.isdecimal() and len(text) < 10):
            raise RetinueError("invalid", f"`{name}` in the address must be a whole number.")
        return int(text)

    @property
    def limit(self) -> int:
        """How many rows to ask for, to fill this page and to know whether another follows."""
        return max(self.number("page", 1), 1) * PAGE_SIZE + 1

    def page_of(self, rows: Sequence[Any], default: int = 1) -> Page:
        number = max(self.number("page", default), 1)
        end = number * PAGE_SIZE
        return Page(rows[end - PAGE_SIZE : end], number, len(rows) > end)

    def url(self, *parts: object, **query: object) -> str:
        """The address of one of this agent's pages."""
        path = "/".join(quote(str(part), safe="") for part in (self.agent, *(parts or [""])))
        return f"{self._request.scope['root_path']}/agents/{path}{_query(query)}"

    def render(self, template: str, status: int = 200, /, **values: object) -> Response:
        common = {
            "root": self._request.scope["root_path"],
            "agent": self.agent,
            "url": self.url,
            "url_of_page": lambda number: _query({**self.query, "page": number}),
            "error": None,
            "warnings": [],
        }
        page = TEMPLATES.get_template(f"{template}.html")
        return HTMLResponse(page.render(common | values), status)

    def refuse(self, template: str, error: RetinueError, /, **values: object) -> Response:
        return self.render(template, _STATUS_OF_KIND.get(error.kind, 500), error=error, **values)

    def redirect(self, *parts: object, **query: object) -> Response:
        return RedirectResponse(self.url(*parts, **query), 303)


Handler = Callable[[Visit], Awaitable[Response]]


class Routes(list[Route]):
    """`@routes.get(path)` for what only reads, `@routes.post(path)` for what changes."""

    def get(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self._add("GET", path, handler)

    def post(self, path: str) -> Callable[[Handler], Handler]:
        return lambda handler: self._add("POST", path, handler)

    def _add(self, method: str, path: str, handler: Handler) -> Handler:
        async def endpoint(request: Request) -> Response:
            visit = Visit(request)
            try:
                return await handler(visit)
            except RetinueError as error:
                down = error.kind == "unreachable"
                heading = "The daemon is not answering" if down else "That did not work"
                return visit.refuse("problem", error, heading=heading)
            finally:
                await visit.client.close()

        self.append(Route(path, endpoint, methods=[method]))
        return handler


def _query(values: dict[str, object]) -> str:
    given = {name: value for name, value in values.items() if value is not None}
    return f"?{urlencode(given)}" if given else ""
