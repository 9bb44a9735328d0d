"""Noticing edits to the settings, and the loss of the home or the socket.

Settings are also read again whenever they are used, so nothing depends on a watch. It is here so
that a bad edit is reported at once, and a good one is known before a bad one follows it.

watchfiles sleeps in steps that cannot be interrupted. They are long, so that an idle daemon hardly
wakes, and taken in a thread that nobody waits for, so that it still stops at once.
"""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Iterator

import watchfiles

from retinue.agents.profile.home import Home
from retinue.daemon.claim import Claim
from retinue.daemon.state import Daemon

STEP_MS = 1000

log = logging.getLogger(__name__)


def reload(home: Home) -> None:
    home.settings.load()
    if problem := home.settings.problem:
        log.warning("%s", problem)
    else:
        log.info("reloaded the settings")


def start(daemon: Daemon, claim: Claim) -> None:
    loop = asyncio.get_running_loop()

    def keep_watch() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            for edited in _steps(daemon.home):
                if not claim.holds:
                    loop.call_soon_threadsafe(daemon.stop, "its lock or socket was removed")
                    return
                if edited:
                    loop.call_soon_threadsafe(reload, daemon.home)

    threading.Thread(target=keep_watch, name="watch", daemon=True).start()


def _steps(home: Home) -> Iterator[bool]:
    """For each step, whether the settings were edited during it."""
    for force_polling in (None, True):
        try:
            for changes in watchfiles.watch(
                home.path,
                watch_filter=lambda _, path: path == str(home.settings.file),
                recursive=False,
                step=STEP_MS,
                debounce=1,
                rust_timeout=1,
                yield_on_timeout=True,
                force_polling=force_polling,
                poll_delay_ms=STEP_MS,
            ):
                yield bool(changes)
        except (OSError, RuntimeError) as error:
            log.warning("cannot watch %s (%s); edits still apply", home.path, error)
            yield False
