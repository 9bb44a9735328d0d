"""One agent's folder, open for use."""

import logging
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.agents.base import trees
from retinue.agents.base.editions import Kept
from retinue.agents.history import private, turns, upkeep
from retinue.agents.history.claims import Claims
from retinue.agents.history.database import DATABASE, Database, Db
from retinue.agents.history.sessions import Parsed
from retinue.agents.profile import presence
from retinue.agents.profile.files import Files
from retinue.agents.profile.home import Home
from retinue.agents.profile.identity import Identity
from retinue.agents.profile.targets import Targets
from retinue.ipc.wire import RetinueError

if TYPE_CHECKING:
    from retinue.agents.profile.prompt import Sources

log = logging.getLogger(__name__)


class Profile:
    """An agent's identity, memory, settings and history. Get one from `open_profile`."""

    def __init__(self, home: Home, folder: Path) -> None:
        self.home = home
        self.folder = folder
        self.name = folder.name
        self.settings = home.settings_of(folder)
        self.targets = Targets(folder, home.path)
        self.files = Files(self.targets)
        self.identity = Identity(self.targets, self.files)
        self.db = Database(folder / DATABASE)
        self.temporary = False  # if so, nothing can be remembered
        self.parsed: Parsed = {}
        self.sources: Kept[Sources] = Kept()  # of its last prompt
        self.claims = Claims(self.db.file)
        self._opened = AsyncExitStack()

    async def open(self) -> None:
        async with AsyncExitStack() as stack:
            lock = stack.enter_context(presence.among_others(self.folder, self.db.file))
            await self.db.open()
            stack.push_async_callback(self.db.close)
            presence.note_database(lock)
            await self.db.run(upkeep.shrink_old_rows)
            with suppress(RetinueError):  # a full or damaged disk is reported where it is used
                if await self.db.run(private.erase_ended, self.claims):
                    self._discard_cli_copies()
            self._opened = stack.pop_all()

    async def close(self) -> None:
        await self._opened.aclose()

    def news(self) -> list[str]:
        """Warnings that the owner is to get once. Whoever asks must pass them on."""
        return presence.news_of_loss(self.db.file)

    @contextmanager
    def rehearsal(self, db: Db, session: str) -> Iterator[None]:
        """See a session as its next turn would find it. Nothing that is written meanwhile stays."""
        try:
            if not self.claims.is_held(session):
                turns.recover(db, session)
            yield
        finally:
            db.rollback()

    def _discard_cli_copies(self) -> None:
        """A CLI backend's copies of sessions may hold a private one, and none is needed."""
        try:
            trees.remove(self.folder / "sessions" / "cli")
        except FileNotFoundError:
            pass
        except OSError as error:
            log.warning("a CLI's copy of a private session may remain: %s", error)


@asynccontextmanager
async def open_profile(folder: str | os.PathLike[str]) -> AsyncIterator[Profile]:
    """Open `HOME/agents/NAME`, creating it if need be. Settings and secrets come from `HOME`."""
    path = Path(os.path.abspath(os.path.expanduser(folder)))
    if path.parent.name != "agents":
        raise RetinueError("invalid", f"A profile's path ends in agents/NAME, and {path} does not.")
    home = Home(path.parent.parent.resolve())
    profile = Profile(home, home.find(path.name) if path.is_dir() else home.create(path.name))
    await profile.open()
    try:
        yield profile
    finally:
        await profile.close()
