"""An SDK's client for one provider. Making one imports that SDK and loads certificates."""

import importlib
from typing import Any

import anyio
import httpx2
from socksio import SOCKSError

from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.hosted.providers import Provider
from retinue.agents.base import proxies
from retinue.ipc import wire
from retinue.ipc.wire import RetinueError

CONNECT_SECONDS = 10

# People take longer than the default five seconds to answer, and a new connection costs time.
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100, keepalive_expiry=60)
_OF_THE_BODY = (b"content-type", b"content-length")
_NO_KEY = "replaced by _sign"
_TO_CONNECT = httpx2.Timeout(None, connect=CONNECT_SECONDS)


class Client:
    def __init__(self, provider: Provider, socket: str | None = None) -> None:
        is_anthropic = provider.api == "anthropic"
        # One generator writes both SDKs, so all that is used here is spelled alike in them.
        self._sdk: Any = importlib.import_module("anthropic" if is_anthropic else "openai")
        self.broken = (self._sdk.APIError, httpx2.HTTPError, SOCKSError, OSError)
        options: Any = {"trust_env": False}
        if socket:
            # llama.cpp hangs up on connections that it offered to keep. There is no TLS to verify.
            once = httpx2.Limits(max_keepalive_connections=0)
            options["transport"] = httpx2.AsyncHTTPTransport(uds=socket, limits=once, verify=False)
        else:
            options = {
                "limits": _LIMITS,
                **proxies.client_options(provider.url, provider.is_direct),
            }
        self._http: httpx2.AsyncClient = self._sdk.DefaultAsyncHttpxClient(
            event_hooks={"request": [self._sign]}, **options
        )
        self._http.headers.clear()
        try:
            self.url = httpx2.URL(provider.url)
        except httpx2.InvalidURL as error:
            raise RetinueError("settings", f"{provider.url} is not a URL: {error}") from None
        self._base = provider.url.partition("?")[0]
        kind = self._sdk.AsyncAnthropic if is_anthropic else self._sdk.AsyncOpenAI
        self._client = _without_headers(kind)(
            api_key=_NO_KEY,
            base_url=self._base,
            default_query=dict(self.url.params),
            max_retries=0,
            http_client=self._http,
        )
        self._route = "" if socket or provider.is_direct else proxies.route(provider.url)
        headers = {
            "host": self.url.netloc.decode(),
            "accept": "application/json",
            "user-agent": f"Retinue ({kind.__name__} {self._sdk.__version__})",
            **({"anthropic-version": "2023-06-01"} if is_anthropic else {}),
            **dict(provider.headers),
        }
        self._headers = [
            pair for pair in httpx2.Headers(headers).raw if pair[0] not in _OF_THE_BODY
        ]

    async def close(self) -> None:
        await self._client.close()

    async def post(self, path: str, body: bytes) -> httpx2.Response:
        """A response whose body has yet to be read. The caller limits the wait, and closes it."""
        try:
            response: httpx2.Response = await self._client.post(
                self._base + path,
                content=body,  # given a dictionary, the SDK would copy the whole conversation
                cast_to=httpx2.Response,
                options={"timeout": _TO_CONNECT},
                stream=True,
            )
        except self._sdk.APIStatusError as error:
            raise _refusal(error.response) from None
        return response

    async def look_up(self, path: str, body: object = None, seconds: float = 0) -> object:
        """What the server says at a path from its root. Some such paths are outside any SDK."""
        path, _, query = path.partition("?")
        url = self.url.copy_with(path=path).copy_merge_params(query)
        timeout = httpx2.Timeout(seconds or CONNECT_SECONDS, connect=CONNECT_SECONDS)
        try:
            method = "GET" if body is None else "POST"
            response = await self._http.request(method, url, json=body, timeout=timeout)
        except self.broken as error:
            raise self.failure(error) from None
        if not response.is_success:
            raise _refusal(response)
        return content_of(response)

    def failure(self, error: BaseException) -> CallFailed:
        """A connection's failure."""
        cause = error.__cause__ or error
        if isinstance(cause, CallFailed):
            return cause
        if isinstance(error, self._sdk.APITimeoutError | httpx2.TimeoutException | TimeoutError):
            return CallFailed(f"the server sent nothing{self._route} for too long")
        return CallFailed(
            f"the connection{self._route} failed: {str(cause) or type(cause).__name__}"
        )

    async def _sign(self, request: httpx2.Request) -> None:
        """Give a request this provider's headers and no others, on its way to this provider alone.

        The SDKs add keys and headers from the environment, whatever server they are talking to.
        """
        own, to = self.url, request.url
        is_upgrade = own.port is None and to.scheme == "https"
        if (to.host, to.port) != (own.host, own.port) or not (
            is_upgrade or to.scheme == own.scheme
        ):
            where = f"{to.scheme}://{to.netloc.decode()}"
            raise CallFailed(f"it redirects to {where}, which was not named and gets nothing", 307)
        kept = [pair for pair in request.headers.raw if pair[0].lower() in _OF_THE_BODY]
        request.headers = httpx2.Headers(self._headers + kept)


def _without_headers(client: type) -> Any:
    """A client class that does not build headers for each call, only for `_sign` to drop them."""
    needed = {"Content-Type": "application/json", "Authorization": _NO_KEY}
    return type(client.__name__, (client,), {"default_headers": needed})


def load_sockets() -> None:
    """Import what anyio leaves until the first connection. Call it in a thread with no loop."""
    anyio.run(anyio.sleep, 0)
    _ = anyio.connect_tcp, anyio.create_memory_object_stream


def content_of(response: httpx2.Response) -> object:
    """The body: as JSON if it is that, else in words."""
    try:
        return wire.decode(response.content)
    except RetinueError:
        is_page = "html" in response.headers.get("content-type", "")
        return f"status {response.status_code}, with a web page" if is_page else response.text


def _refusal(response: httpx2.Response) -> CallFailed:
    try:
        body = content_of(response)
    except httpx2.ResponseNotRead:  # the connection broke in the middle of it
        body = None
    status = response.status_code
    return CallFailed.from_body(body or f"status {status}", status, response.headers)
