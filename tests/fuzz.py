"""Coverage-guided fuzzing of what Retinue parses itself. Needs `pip install atheris`.

python -m tests.fuzz (wire | worker | references | task) -max_total_time=300
"""

import asyncio
import contextlib
import sys
import tempfile
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import atheris

with atheris.instrument_imports(include=["retinue", "cronsim", "tomllib"]):
    from retinue.agents.tasks import files
    from retinue.ipc import wire
    from retinue.ipc.cli.chat import references
    from tests.agents.worker.test_channel import OPENING, hear
    from tests.agents.worker.test_workers import Journal
    from tests.support.in_memory import Scripted


def fuzz_wire(data):
    for line in wire.Framer(4096).feed(data + b"\n"):
        if isinstance(line, bytes):
            with contextlib.suppress(wire.RetinueError):
                message = wire.decode(line)
                wire.decode(wire.encode(wire.success(wire.id_of(message), None)))
                (wire.result_of if wire.is_response(message) else wire.parse_call)(message)


def fuzz_worker(data):
    journal = Journal()
    with contextlib.suppress(wire.RetinueError, EOFError):
        asyncio.run(hear(data.split(b"\n"), Scripted("May."), journal))
    assert not any({"", ".."} & set(change.path.split("/")) for change in journal)


def fuzz_references(data):
    references.unfinished(message := data.decode(errors="replace"))
    for found in references.find(message):
        assert found.kind == "diff" or (found.path and found.path in message)


def fuzz_task(data):
    with contextlib.suppress(wire.RetinueError):
        task = files.parse(data.decode(errors="replace"), Path("task.toml"))
        now = datetime(2027, 3, 13, tzinfo=UTC)
        assert all(
            time > now for time in islice(task.times(now, ZoneInfo("Europe/Berlin"), now), 3)
        )


SEEDS = {
    "wire": [
        b'{"jsonrpc":"2.0","id":1.5,"method":"a","params":{"b":["\\ud800"]}}',
        b'{"id":1,"error":{"code":1,"message":"m","data":{"kind":"k"}}}',
    ],
    "worker": [
        OPENING + b'\n{"result":{"stop":"end","sources":["a"]}}',
        b'{"method":"change/record","params":{"path":"a/b","before":null,"after":"YQ=="}}',
    ],
    "references": [b'(@file:"a b.md":10-25), @folder:../x. `@diff` a@file:c @diff'],
    "task": [
        b'cron = "*/5 9-17 L * 1#2"\ntimezone = "Asia/Tokyo"\nprompt = "x"',
        b'every = "2h30m"\nkb = "a"\noperation = "b"\nmissed = "skip"',
        b'at = 2027-03-14T02:30:00+01:00\nremind = "x"',
    ],
}

if __name__ == "__main__":
    name, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[name]):
            Path(corpus, str(number)).write_bytes(seed)
        limits = "-rss_limit_mb=512", "-timeout=5", f"-artifact_prefix={corpus}/"
        atheris.Setup([name, corpus, *limits, *options], globals()[f"fuzz_{name}"])
        atheris.Fuzz()
