"""A SQLite file read page by page, where SQLite itself stops at the first damaged one.

The format is that of https://sqlite.org/fileformat2.html. SQLite's own `.recover` needs an
extension that Python's builds lack.
"""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

SIZE = 4096  # SQLite's default, which Retinue never changes. The header may be what is damaged.

_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_UNREADABLE = (ValueError, IndexError, struct.error, OSError)

Value = int | float | str | bytes | None


@dataclass
class Page:
    number: int
    has_rowids: bool = True
    records: list[tuple[int | None, list[Value]]] = field(default_factory=list)
    children: list[int] = field(default_factory=list)
    damaged: bool = False


class Pages:
    """The pages of a database, as of the last whole transaction in its write-ahead log."""

    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        self.count = -(-os.fstat(file.fileno()).st_size // SIZE)
        self.log_is_damaged = False
        self._file = file.fileno()
        self._logged: dict[int, tuple[int, int]] = {}  # a page's descriptor and offset
        self._seen: set[int] = set()
        if log:
            self._replay(log)

    def read(self, number: int) -> bytes:
        if not 0 < number <= self.count:
            raise ValueError("no such page")
        descriptor, offset = self._logged.get(number, (self._file, (number - 1) * SIZE))
        return os.pread(descriptor, SIZE, offset)

    def tree(self, root: int) -> Iterator[Page]:
        pending = [root]
        while pending:
            if (number := pending.pop()) in self._seen:
                yield Page(number, damaged=True)
                continue
            self._seen.add(number)
            yield (page := self._parse(number))
            pending += reversed(page.children)

    def strays(self) -> Iterator[Page]:
        """Those with records that no tree has led to. Freed pages are zeroed, so they have none."""
        unseen = (number for number in range(1, self.count + 1) if number not in self._seen)
        return (page for page in map(self._parse, unseen) if page.records)

    def _replay(self, log: BinaryIO) -> None:
        if len(header := log.read(32)) < 32:
            return
        order = ">" if header[3] & 1 else "<"
        sums, pending = _checksum(order, header[:24], (0, 0)), {}
        self.log_is_damaged = sums != struct.unpack(">II", header[24:])
        while len(frame := log.read(24 + SIZE)) == 24 + SIZE and frame[8:16] == header[16:24]:
            sums = _checksum(order, frame[:8] + frame[24:], sums)
            if sums != struct.unpack(">II", frame[16:24]):
                self.log_is_damaged = True
                return
            number, count = struct.unpack(">II", frame[:8])
            pending[number] = log.fileno(), log.tell() - SIZE
            if count:  # a commit
                self._logged |= pending
                self.count, pending = count, {}

    def _parse(self, number: int) -> Page:
        page, start = Page(number), 100 if number == 1 else 0
        try:
            data = self.read(number)
            kind, cells, last_child = struct.unpack_from(">B2xH3xI", data, start)
            if kind not in (_INDEX_BRANCH, _TABLE_BRANCH, _INDEX_LEAF, _TABLE_LEAF):
                raise ValueError("not part of a tree")
            is_branch = kind in (_INDEX_BRANCH, _TABLE_BRANCH)
            offsets = struct.unpack_from(f">{cells}H", data, start + (12 if is_branch else 8))
        except _UNREADABLE:
            return Page(number, damaged=True)
        page.has_rowids = kind in (_TABLE_BRANCH, _TABLE_LEAF)
        for offset in offsets:
            try:
                if is_branch:
                    page.children += struct.unpack_from(">I", data, offset)
                if kind != _TABLE_BRANCH:
                    page.records.append(self._cell(data, offset + 4 * is_branch, page.has_rowids))
            except _UNREADABLE:
                page.damaged = True
        page.children += [last_child] * is_branch
        return page

    def _cell(self, data: bytes, at: int, has_rowid: bool) -> tuple[int | None, list[Value]]:
        size, at = _varint(data, at)
        rowid, at = _varint(data, at) if has_rowid else (None, at)
        most = SIZE - 35 if has_rowid else (SIZE - 12) * 64 // 255 - 23
        if 0 <= size <= most:
            return rowid, _record(data[at : at + size])
        least = (SIZE - 12) * 32 // 255 - 23
        if (local := least + (size - least) % (SIZE - 4)) > most:
            local = least
        payload, chain, more = bytearray(data[at : at + local]), set(), b""
        (following,) = struct.unpack_from(">I", data, at + local)
        while len(payload) < size and following not in chain:
            chain.add(following)
            following, more = struct.unpack(f">I{SIZE - 4}s", self.read(following))
            payload += more[: size - len(payload)]
        if following or not any(more):  # a zeroed page would pass for the end of the chain
            raise ValueError("a broken chain of pages")
        return rowid, _record(bytes(payload))


def _record(payload: bytes) -> list[Value]:
    start, at = _varint(payload, 0)
    header, values = payload[:start], list[Value]()
    while at < len(header):
        kind, at = _varint(header, at)
        size = (kind - 12) // 2 if kind >= 12 else (*_INTEGER_BYTES, 8, 0, 0)[kind]
        data, start = payload[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values += struct.unpack(">d", data)
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(data, signed=True)))
    if start != len(payload) or not values:
        raise ValueError("a record of the wrong size")
    return values


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    return int.from_bytes((value << 8 | data[at + 8]).to_bytes(8), signed=True), at + 9


def _checksum(order: str, data: bytes, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for one, other in struct.iter_unpack(f"{order}II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return first, second
