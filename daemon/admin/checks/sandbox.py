"""A real confined run, in a home of its own, with one file that it may read and one it may not."""

import asyncio
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from retinue.agents.sandbox.policy import Limits, Policy
from retinue.agents.sandbox.supervisor import Launch, Supervisor
from retinue.daemon.admin.checks.base import Finding, Patient

_LIMITS = Limits(seconds=20, memory_bytes=None, output_bytes=4096)
_READ_EACH = """
import sys
for path in sys.argv[1:]:
    try:
        open(path).close()
        print("read")
    except PermissionError:
        print("refused")
"""


def check(_: Patient) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(prefix="retinue-doctor-") as folder:
        finding = asyncio.run(_trial(Path(folder).resolve()))
    yield finding


async def _trial(folder: Path) -> Finding:
    granted, canary = folder / "granted/note", folder / "home/canary"
    for file in (granted, canary):
        file.parent.mkdir()
        file.touch()
    supervisor = Supervisor(canary.parent)
    protection = supervisor.protection()
    command = [sys.executable, "-I", "-S", "-c", _READ_EACH, str(granted), str(canary)]
    policy = Policy(read=(granted.parent,))
    finished = await supervisor.run(
        Launch("The trial run", command, granted.parent, policy, _LIMITS)
    )
    said = finished.output.decode(errors="replace").strip()
    match said.split():
        case ["read", "refused"]:
            return Finding("ok", f"{protection}: a trial run was refused a private file.")
        case [_, "read"]:
            return Finding(
                "failed",
                f"A trial run read a private file in spite of {protection}. "
                "Give agents no folder on this kernel, and report this.",
            )
    return Finding(
        "failed",
        f"A trial run under {protection} ended with status {finished.status} ({said}). "
        "Install Retinue in a virtual environment of the system's Python.",
    )
