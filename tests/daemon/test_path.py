"""The way that docs/architecture.md gives for a message is the way that it takes."""

import re
import sys
from pathlib import Path

from retinue.agents.profile.home import Home
from retinue.daemon import server
from retinue.daemon.app import Call, Daemon

ROOT = Path(__file__).parents[2]


def source_of(frame):
    return Path(frame.f_code.co_filename).resolve()


async def test_a_message_crosses_the_files_that_the_manual_names(agents, api):
    page = (ROOT / "docs/architecture.md").read_text()
    named = re.findall(r"^\| \d \| `(\S+)`", page, re.MULTILINE)
    crossed = {}

    def trace(frame, event, _):
        """Keep whoever is on the stack as the turn is started, made, and put to the model."""
        if event == "call" and frame.f_code.co_qualname in (
            "Turns.start",
            "Turn.__init__",
            "Api.stream",
        ):
            stack = []
            while (
                frame
                and source_of(frame).is_relative_to(ROOT)
                and "tests" not in source_of(frame).parts
            ):
                stack.insert(0, str(source_of(frame).relative_to(ROOT)))
                frame = frame.f_back
            crossed.update(dict.fromkeys(stack))

    daemon = Daemon(Home(agents.parent), "")
    sys.setprofile(trace)
    try:
        answer = await server.dispatch(Call(daemon, None), "chat/send", {"text": "Hello"})
    finally:
        sys.setprofile(None)
        await daemon.stop_work()
        await daemon.runtime.close()
        await daemon.profiles.close()
    assert answer["text"] == "ok"
    assert list(crossed) == named and len(named) <= 8
