"""The parts of a running daemon, and what a method's handler is given."""

import asyncio
import logging
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from retinue.agents.messages import Emit
from retinue.agents.profile.home import Home
from retinue.agents.profile.profile import Profile
from retinue.agents.runtime import Runtime
from retinue.agents.scope import Scope
from retinue.daemon.host import Host
from retinue.daemon.turns import Client, Turns
from retinue.ipc.protocol.base import Params

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, home: Home, socket: str) -> None:
        self.home = home
        self.socket = socket
        self.started = time.monotonic()
        self.stopping = asyncio.Event()
        self.runtime = Runtime(home)
        self.host = Host(home)
        self.turns = Turns(self.host, self.runtime)

    def stop(self, reason: str) -> None:
        if not self.stopping.is_set():
            log.info("stopping, because %s", reason)
            self.stopping.set()


@dataclass(frozen=True)
class Call:
    daemon: Daemon
    client: Client

    def profile(self, params: Params) -> AbstractAsyncContextManager[Profile]:
        return self.daemon.host.profile(params.agent)

    def scope(self, profile: Profile, origin: str, emit: Emit = lambda _: None) -> Scope:
        """For work that is not a turn, and that ends with this call."""
        return Scope(profile, self.daemon.runtime, profile.settings.load(), emit, origin)
