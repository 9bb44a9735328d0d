"""What an import left behind or changed, grouped by the reason."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from retinue.agents.imports.masking import mask, storable
from retinue.ipc.wire import RetinueError

CREDENTIALS = "Credentials"
SETTINGS = "Settings, such as models, channels and MCP servers"
LINKS = "Links and special files, which are never opened"
DAMAGED = "Could not be read"
EMPTY = "Nothing to import was found in"
TABLES = "Other tables of databases"
UNUSED = "Retinue has no place for these"

_DAMAGE = (RetinueError, OSError, ValueError, OverflowError, RecursionError, sqlite3.Error)


class Remarks:
    def __init__(self) -> None:
        self.groups: dict[str, dict[str, None]] = {}  # the items in order, each once

    def add(self, reason: str, item: str) -> None:
        self.groups.setdefault(reason, {})[mask(storable(item))] = None


class ImportReport:
    def __init__(self) -> None:
        self.left = Remarks()
        self.notes = Remarks()

    @contextmanager
    def attempt(self, item: str, reason: str = DAMAGED) -> Iterator[None]:
        """Report the item as left behind if the body fails on what it reads, and go on."""
        try:
            yield
        except _DAMAGE as error:
            cause = error.strerror if isinstance(error, OSError) else str(error).removesuffix(".")
            self.left.add(reason, f"{item}: {cause}")
