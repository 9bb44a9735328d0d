"""The running daemon, if there is one."""

import asyncio
import shlex
from collections.abc import Iterator

from retinue.daemon.admin.checks.base import Finding, Patient
from retinue.ipc import locate, places
from retinue.ipc.async_client import AsyncClient

PATIENCE = 5


def check(patient: Patient) -> Iterator[Finding]:
    home = str(patient.path)
    # The lock is asked first: a connection to systemd's socket would start a daemon.
    if locate.locked_socket(home) is None:
        yield Finding("ok", "Not running. The next command that needs it starts it.")
        return
    try:
        yield from asyncio.run(asyncio.wait_for(_ask(home), PATIENCE))
    except TimeoutError:
        yield Finding(
            "failed",
            f"The daemon did not answer within {PATIENCE} s. See `retinue logs`. If it stays "
            f"stuck, end it with `fuser -k {shlex.quote(places.lock_path(home))}`.",
        )


async def _ask(home: str) -> list[Finding]:
    async with AsyncClient(home=home, name="retinue", start=False) as client:
        status = await client.call("daemon/status")
        return [
            Finding("ok", f"Version {status['version']} is running (pid {status['pid']})."),
            *(Finding("warning", text) for text in (*client.warnings, *status["problems"])),
        ]
