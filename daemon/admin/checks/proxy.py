"""Whether each proxy that the environment names is well formed, and takes a connection."""

import socket
from collections.abc import Iterator

from retinue.agents.base import proxies
from retinue.daemon.admin.checks.base import Finding, Patient
from retinue.ipc.wire import RetinueError

PATIENCE = 5


def check(patient: Patient) -> Iterator[Finding]:
    # Only warnings: nothing may need the proxy, and the model's own check fails if it does.
    named: dict[proxies.Proxy | str | None, None] = {}
    for scheme in proxies.SCHEMES:
        try:
            named[proxies.for_scheme(scheme)] = None
        except RetinueError as error:
            named[str(error)] = None
    for each in filter(None, named):
        yield Finding("warning", each) if isinstance(each, str) else _reach(each)


def _reach(proxy: proxies.Proxy) -> Finding:
    try:
        socket.create_connection((proxy.host, proxy.port), PATIENCE).close()
    except OSError as error:
        cause = f"The proxy {proxy} cannot be reached: {error.strerror or error}."
        return Finding("warning", f"{cause} Start it, or correct {proxy.variable}.")
    return Finding("ok", f"The proxy {proxy} takes connections.")
