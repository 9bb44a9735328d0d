"""Another product's home. It is only read, and every file in it is either taken or reported.

Paths come from `find`, which passes no link and returns no special file and no credential.
"""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Set
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO

from retinue.agents.base import disk
from retinue.agents.imports import report
from retinue.agents.profile.home import Home
from retinue.agents.sandbox.grants import check_grant
from retinue.ipc.credentials import is_credential_path

MAX_LOG_BYTES = 256 * 2**20

_MAX_DEPTH = 20
_COPY_ATTEMPTS = 5
_NEVER_ENTERED = {".git", "node_modules", "__pycache__", ".venv"}
_CREDENTIAL = re.compile(
    r"(.*[._-])?(o?auth|tokens?|creds|credentials?|secrets?|cookies)([._-].*)?\.(json|db|enc)(\..*)?"
    r"|\.?(o?auth|pairing|secrets|mcp-tokens)|keys\.db|.*\.pem",
    re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"(config|settings|openclaw|clawdbot|moltbot|adjutant|mcp.*)\.(json5?|ya?ml|toml)(\..*)?"
)


class SourceHome:
    def __init__(self, root: Path, home: Home) -> None:
        self.root = root
        self.home = home
        self.report = report.ImportReport()
        self._roots = [root]
        self._taken: set[Path] = set()
        self._searched: set[Path] = set()
        self._unread_tables: dict[Path, set[str]] = {}
        self._listings: dict[Path, list[os.DirEntry[str]]] = {}

    def include(self, folder: Path) -> Path:
        """Take in a workspace kept elsewhere. Like any grant, it may not reach other agents."""
        self._roots.append(real := check_grant(folder, self.home.path, self.home.path))
        return real

    def has(self, pattern: str) -> bool:
        """Whether anything matches. Here letter case counts, since it tells two products apart."""
        name = Path(pattern).name
        return any(fnmatchcase(path.name, name) for path in self.find(self.root, pattern))

    def holds(self, folder: Path, names: Set[str]) -> bool:
        return any(entry.name in names for entry in self._entries(folder))

    def label(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def find(self, folder: Path, pattern: str) -> list[Path]:
        """Files in any letter case, or folders if `pattern` ends in `/`. `**` is any depth."""
        self._searched.add(folder)
        return list(self._match(folder, pattern.lower().split("/"), _MAX_DEPTH))

    def take(self, path: Path) -> None:
        """Keep a file or folder out of the leftovers: it is imported, or has its own remark."""
        self._taken.add(path)

    def read(self, file: Path, limit: int = disk.MAX_FILE_BYTES) -> bytes:
        with self._open(file) as stream:
            if os.fstat(stream.fileno()).st_size > limit:
                raise ValueError(f"it is over {limit >> 20} MiB")
            return stream.read()

    def text(self, file: Path) -> str:
        return disk.document(self.read(file), "it").text

    @contextmanager
    def database(self, file: Path) -> Iterator[sqlite3.Connection]:
        """Open a private copy, since even a read-only connection writes beside a database."""
        with tempfile.TemporaryDirectory(prefix="retinue-import-") as scratch:
            self._copy_database(file, Path(scratch))
            with closing(sqlite3.connect(Path(scratch, file.name))) as db:
                db.text_factory = lambda data: data.decode(errors="replace")
                unread = self._unread_tables.setdefault(file, _filled_tables(db))

                def on_use(_action: int, table: str | None, *_: str | None) -> int:
                    unread.discard(table or "")
                    return sqlite3.SQLITE_OK

                db.set_authorizer(on_use)
                yield db

    def report_leftovers(self) -> None:
        """Report what no reader took. A folder that nothing was wanted from is one item."""
        wanted = self._taken | self._searched
        entered = self._searched.union(*(path.parents for path in wanted))
        for root in dict.fromkeys(self._roots):
            self._report_in(root, entered)
        for file, tables in self._unread_tables.items():
            if names := ", ".join(sorted(tables)):
                self.report.left.add(report.TABLES, f"{self.label(file)}: {names}")

    def _report_in(self, folder: Path, entered: set[Path]) -> None:
        for entry in self._entries(folder):
            path, is_folder = Path(entry), entry.is_dir(follow_symlinks=False)
            if is_folder and path in entered and path not in self._taken:
                self._report_in(path, entered)
            elif reason := self._why_left(entry):
                self.report.left.add(reason, self.label(path) + "/" * is_folder)

    def _why_left(self, entry: os.DirEntry[str]) -> str | None:
        if not _is_plain(entry):
            return report.LINKS
        if is_settings(entry.name):  # even one that was read for its paths or schedules
            return report.SETTINGS
        if Path(entry) in self._taken:
            return None
        if entry.is_dir() and not self._entries(Path(entry)):
            return None
        return report.CREDENTIALS if _is_credential(entry) else report.UNUSED

    def _match(self, folder: Path, parts: list[str], depth: int) -> Iterator[Path]:
        part, *rest = parts
        if not part:
            yield folder
            return
        if part == "**":
            yield from self._match(folder, rest, depth)
        for entry in self._entries(folder):
            if not _is_plain(entry) or _is_credential(entry) or entry.is_dir() != bool(rest):
                continue
            if part == "**":
                if depth and entry.name not in _NEVER_ENTERED and entry.name[0] != ".":
                    yield from self._match(Path(entry), parts, depth - 1)
            elif fnmatchcase(entry.name.lower(), part) and not entry.name.startswith("._"):
                yield from self._match(Path(entry), rest, depth) if rest else [Path(entry)]

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        if folder not in self._listings:
            self._listings[folder] = []
            with self.report.attempt(f"{self.label(folder)}/"), os.scandir(folder) as entries:
                self._listings[folder] = sorted(entries, key=lambda entry: entry.name)
        return self._listings[folder]

    def _open(self, file: Path) -> BinaryIO:
        self.take(file)
        return open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")

    def _copy_database(self, file: Path, scratch: Path) -> None:
        self.take(Path(f"{file}-shm"))  # only an index of the WAL, which SQLite makes again
        for _ in range(_COPY_ATTEMPTS):
            before = _database_files(file)
            for stale in scratch.iterdir():
                stale.unlink()
            for part in before:
                with self._open(part) as stream, open(scratch / part.name, "wb") as copy:
                    shutil.copyfileobj(stream, copy)
            if _database_files(file) == before:
                return
        raise ValueError("it keeps changing. Stop the program that uses it, and import again")


def is_settings(name: str) -> bool:
    """Whether it is a settings file, which is never copied: it may hold secrets of any shape."""
    return _SETTINGS.fullmatch(name) is not None


def _filled_tables(db: sqlite3.Connection) -> set[str]:
    """The tables that have rows, apart from SQLite's own and those of search indexes."""
    pages = dict(db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'"))
    derived = ("sqlite_", *(name for name, page in pages.items() if not page))
    filled = {name for name in pages if not name.startswith(derived)}
    for name in list(filled):
        quoted = name.replace('"', '""')
        with suppress(sqlite3.Error):  # a damaged one may have rows, and costs only itself
            if not db.execute(f'SELECT 1 FROM "{quoted}" LIMIT 1').fetchone():
                filled.remove(name)
    return filled


def _database_files(file: Path) -> dict[Path, tuple[int, int]]:
    parts = (Path(f"{file}{suffix}") for suffix in ("", "-wal", "-journal"))
    found = {part: part.stat() for part in parts if not part.is_symlink() and part.is_file()}
    return {part: (status.st_size, status.st_mtime_ns) for part, status in found.items()}


def _is_plain(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)


def _is_credential(entry: os.DirEntry[str]) -> bool:
    return is_credential_path(entry.name) or _CREDENTIAL.fullmatch(entry.name) is not None
