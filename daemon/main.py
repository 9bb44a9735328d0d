"""Start-up and shutdown, in order."""

import asyncio
import contextlib
import logging
import os
import resource
import signal
import sys
from pathlib import Path

from retinue.agents.profile.home import Home
from retinue.daemon import logs, server, watch
from retinue.daemon.state import Daemon
from retinue.ipc import places
from retinue.ipc.version import VERSION
from retinue.ipc.wire import RetinueError

log = logging.getLogger(__name__)


def main() -> int:
    os.umask(0o077)
    _, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, 8192), ceiling))
    try:
        home = Home(Path(places.home_path()))
        home.settings.load()
        home.prepare()
        with server.claim(home) as socket:
            logs.configure(home)
            asyncio.run(_run(home, socket))
    except RetinueError as error:
        print(f"retinue: {error}", file=sys.stderr)
        return places.EXIT_SETTINGS if error.kind == "settings" else places.EXIT_FAILED
    return 0


async def _run(home: Home, socket: server.Socket) -> None:
    daemon = Daemon(home, socket.path)
    daemon.runtime.supervisor.become_subreaper()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, daemon.stopping.set)
    loop.add_signal_handler(signal.SIGHUP, watch.reload, home)

    async with contextlib.AsyncExitStack() as on_stop:  # undone last to first
        on_stop.push_async_callback(daemon.host.close)
        on_stop.push_async_callback(daemon.runtime.close)
        await on_stop.enter_async_context(server.serving(daemon, socket))
        on_stop.push_async_callback(daemon.turns.close)
        log.info("Retinue %s serves %s as process %d", VERSION, socket.path, os.getpid())
        async with asyncio.TaskGroup() as background:
            duties = [background.create_task(watch.settings(home))]
            await daemon.stopping.wait()
            for duty in duties:
                duty.cancel()
    log.info("stopped")
