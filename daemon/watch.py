"""Noticing edits to the settings and to tasks, a clock set back, and the loss of home or socket.

Settings are also read again whenever they are used, so only tasks and Telegram depend on the watch.
For settings, it reports a bad edit at once, and learns of a good one before a bad one follows it.

watchfiles sleeps in steps that cannot be interrupted. They are long, so that an idle daemon hardly
wakes, and taken in a thread that nobody waits for, so that it still stops at once.
"""

import asyncio
import contextlib
import logging
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from retinue.agents.profile.home import Home
from retinue.daemon.app import Daemon
from retinue.daemon.process.lock import HomeLock
from retinue.ipc.wire import RetinueError

STEP_MS = 1000

log = logging.getLogger(__name__)


def reload(home: Home, agent: str | None = None) -> None:
    if problem := (home.settings_of(home.agents / agent) if agent else home.settings).check():
        log.warning("%s", problem)
    else:
        log.info("reloaded the settings")


def _warn_of_problem(home: Home) -> None:
    if problem := home.settings.check():
        log.warning("%s", problem)


def start(daemon: Daemon, lock: HomeLock) -> None:
    loop, home = asyncio.get_running_loop(), daemon.home

    def keep_watch() -> None:
        clock = daemon.runtime.clock
        now = clock.now()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            for edited in _steps(home):
                if not lock.holds:
                    loop.call_soon_threadsafe(daemon.stop, "its lock or socket was removed")
                    return
                before, now = now, clock.now()
                if edited:
                    loop.call_soon_threadsafe(daemon.runtime.mcp.prune)
                if home.settings.file in edited:
                    loop.call_soon_threadsafe(reload, home)
                elif home.agents in edited:  # the watch began anew, and may have missed an edit
                    loop.call_soon_threadsafe(_warn_of_problem, home)
                for agent, *rest in _in_agents(home, edited):
                    if rest == ["agent.toml"]:
                        loop.call_soon_threadsafe(reload, home, agent)
                if now < before or edited & {home.agents, home.settings.file, home.secrets_file}:
                    loop.call_soon_threadsafe(daemon.wake)
                elif agents := {place[0] for place in _in_agents(home, edited)}:
                    loop.call_soon_threadsafe(daemon.wake, *agents)

    threading.Thread(target=keep_watch, name="watch", daemon=True).start()


def _steps(home: Home) -> Iterator[set[Path]]:
    """For each step, the paths that were edited during it."""
    force_polling = None
    while True:
        try:
            yield from _watch_present_folders(home, force_polling)
        except (OSError, RuntimeError, RetinueError) as error:
            if force_polling or isinstance(error, FileNotFoundError):
                time.sleep(STEP_MS / 1000)
            else:
                log.warning("cannot watch %s (%s); edits still apply", home.path, error)
                force_polling = True
            yield {home.agents}


def _watch_present_folders(home: Home, force_polling: bool | None) -> Iterator[set[Path]]:
    """Watch until an agent or its `tasks/` comes or goes. Recursing would take in workspaces."""
    agents = [home.agents / name for name in home.names()]
    folders = [home.path, home.agents, *agents, *(agent / "tasks" for agent in agents)]
    unwatched = {home.agents}  # stands for whatever was edited before this watch began
    for changes in watchfiles.watch(
        *(folder for folder in folders if folder.is_dir() and os.access(folder, os.R_OK)),
        watch_filter=None,
        recursive=False,
        step=STEP_MS,
        debounce=1,
        rust_timeout=1,
        yield_on_timeout=True,
        force_polling=force_polling,
        poll_delay_ms=STEP_MS,
    ):
        yield unwatched | {Path(path) for _, path in changes}
        unwatched = set()
        moved = {Path(path) for change, path in changes if change != watchfiles.Change.modified}
        if any(place[1:] in ((), ("tasks",)) for place in _in_agents(home, moved)):
            return


def _in_agents(home: Home, paths: set[Path]) -> list[tuple[str, ...]]:
    return [path.relative_to(home.agents).parts for path in paths if home.agents in path.parents]
