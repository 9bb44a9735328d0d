"""The best passages for a query: rank all the files, then the lines of the best few."""

import heapq
import time
from collections.abc import Iterable
from dataclasses import dataclass

from retinue.agents.worker import disk, formats, ranking
from retinue.ipc.wire import RetinueError

FINALISTS = 40
LINES_PER_FILE = 3
LINE_CHARS = 400
EXTRACT_SECONDS = 30


@dataclass(frozen=True)
class Passage:
    path: str
    lines: dict[int, str]  # by line number


class Search:
    def __init__(self, query: str, markup: bool) -> None:
        self._query = ranking.Query(query)
        self._markup = markup
        self._extracted: dict[str, str] = {}
        self._extracting = 0.0
        self.searched = 0
        self.matched = 0
        self.unread: list[str] = []

    def run(self, paths: Iterable[str]) -> list[Passage]:
        """The passages, best first. What could not be searched is left in `unread`."""
        found: dict[str, list[float]] = {}
        sizes: dict[str, int] = {}
        for path in paths:
            folded = self._query.fold(f"{path}\n{self._text(path)}")
            sizes[path] = len(folded)
            if any(counts := self._query.counts(folded)):
                found[path] = counts
        self.searched, self.matched = len(sizes), len(found)
        if not found:
            return []
        weights = ranking.rarities(list(found.values()), len(sizes))
        usual = sum(sizes.values()) / len(sizes)
        scores = {path: ranking.score(found[path], weights, sizes[path] / usual) for path in found}
        passages = []
        for path in heapq.nlargest(FINALISTS, scores, key=scores.__getitem__):
            best, passage = self._passage(path, weights)
            in_name = ranking.score(self._query.counts(self._query.fold(path)), weights)
            passages.append((scores[path] + best + in_name / 2, passage))
        return [passage for _, passage in sorted(passages, key=lambda pair: -pair[0])]

    def _text(self, path: str) -> str:
        """A file's text. If it has none to give it is empty, and can still be found by name."""
        if path in self._extracted or formats.is_binary(path):
            return self._extracted.get(path, "")
        try:
            if not formats.is_document(path):
                return formats.text_of(path, disk.read(path), self._markup)
            if self._extracting < EXTRACT_SECONDS:
                return self._extract(path)
        except RetinueError as error:
            if error.kind == "binary":
                return ""
        except OSError:
            pass
        self.unread.append(path)
        self._extracted[path] = ""
        return ""

    def _extract(self, path: str) -> str:
        start = time.monotonic()
        try:
            self._extracted[path] = formats.text_of(path, disk.read(path), self._markup)
        finally:
            self._extracting += time.monotonic() - start
        return self._extracted[path]

    def _passage(self, path: str, weights: list[float]) -> tuple[float, Passage]:
        """A file's best lines, and those around the very best."""
        text = self._text(path)
        lines = text.split("\n")
        scores = {
            index: ranking.score(counts, weights)
            for index, line in enumerate(self._query.fold(text).split(b"\n"))
            if line and any(counts := self._query.counts(line))
        }
        best = heapq.nlargest(LINES_PER_FILE, scores, key=scores.__getitem__) or [0]
        around = range(max(best[0] - 1, 0), min(best[0] + 3, len(lines)))
        shown = {
            index + 1: self._excerpt(lines[index], weights)
            for index in sorted({*best, *around})
            if lines[index].strip()
        }
        return scores.get(best[0], 0), Passage(path, shown)

    def _excerpt(self, line: str, weights: list[float]) -> str:
        if len(line) <= LINE_CHARS:
            return line

        def merit(start: int) -> float:
            window = self._query.fold(line[start : start + LINE_CHARS])
            return ranking.score(self._query.counts(window), weights)

        start = max(range(0, len(line), LINE_CHARS // 2), key=merit)
        before = f"[column {start + 1}] …" if start else ""
        return before + line[start : start + LINE_CHARS] + "…" * (start + LINE_CHARS < len(line))
