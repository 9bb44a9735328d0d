"""Telegram's formatted text as Markdown: entities, rich messages and checklists."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from retinue.ipc.wire import Json

# Telegram's apps turn these marks into styles as one types, so `__init__` gets its own back.
_MARKS = {
    "bold": ("**", "**"),
    "italic": ("__", "__"),
    "strikethrough": ("~~", "~~"),
    "spoiler": ("||", "||"),
    "code": ("`", "`"),
    "underline": ("<u>", "</u>"),
    "marked": ("<mark>", "</mark>"),
    "subscript": ("<sub>", "</sub>"),
    "superscript": ("<sup>", "</sup>"),
    "mathematical_expression": ("$", "$"),
}
_QUOTES = ("blockquote", "expandable_blockquote", "pullquote")
_WORDS = (
    "summary",
    "text",
    "alternative_text",
    "expression",
    "button",
    "buttons",
    "blocks",
    "items",
)
_BLANK = ("anchor", "divider")


@dataclass
class Reader:
    """Writes out a message's text, and collects what else it meets there."""

    keep_quotes: bool
    """Whether quotations stay in the text, or go to `quotes`."""
    quotes: list[str] = field(default_factory=list)
    holders: list[Json] = field(default_factory=list)
    """The parts of a rich message that hold something other than text, such as a photo."""

    def read(self, message: Json) -> str:
        parts = [
            self._entities(message.get("text", ""), message.get("entities", ())),
            self._entities(message.get("caption", ""), message.get("caption_entities", ())),
            self._blocks(message.get("rich_message", {}).get("blocks", ())),
            self._checklist(message["checklist"]) if "checklist" in message else "",
        ]
        return _lines(parts).strip()

    def _entities(self, text: str, entities: Iterable[Json]) -> str:
        data = text.encode("utf-16-le")  # as entities count
        opening, closing = defaultdict[int, str](str), defaultdict[int, str](str)
        quotes = []
        for entity in sorted(entities, key=lambda each: (each["offset"], -each["length"])):
            start, end = entity["offset"], entity["offset"] + entity["length"]
            if entity["type"] in _QUOTES and not self.keep_quotes:
                quotes.append(range(start, end))
            else:
                left, right = _marks(entity)
                opening[start] += left
                closing[end - 1] = right + closing[end - 1]

        def written(units: Iterable[int]) -> str:
            return b"".join(
                opening[at].encode("utf-16-le")
                + data[2 * at : 2 * at + 2]
                + closing[at].encode("utf-16-le")
                for at in units
            ).decode("utf-16-le", errors="replace")

        self.quotes += map(written, quotes)
        return written(sorted(set(range(len(data) // 2)).difference(*quotes)))

    def _checklist(self, checklist: Json) -> str:
        tasks = [
            f"- {_box(task.get('completion_date') or task.get('completed_by_user'))}"
            + self._entities(task["text"], task.get("text_entities", ()))
            for task in checklist["tasks"]
        ]
        title = self._entities(checklist["title"], checklist.get("title_entities", ()))
        return _lines([title, *tasks])

    def _blocks(self, blocks: Iterable[Json]) -> str:
        return "\n\n".join(filter(None, map(self._rich, blocks)))

    def _rich(self, node: Any) -> str:
        """A block, or a run of text. One of a kind that is new to us still gives its words."""
        if not isinstance(node, dict):
            return "".join(map(self._rich, node)) if isinstance(node, list) else node or ""
        kind = node.get("type")
        if kind in _QUOTES and not self.keep_quotes:
            self.quotes.append(Reader(True, holders=self.holders)._rich(node | {"type": None}))
            return ""
        parts = [self._part(name, node[name]) for name in _WORDS if name in node]
        parts += [self._row(row) for row in node.get("cells", ())]
        if kind and not parts and kind not in _BLANK:
            self.holders.append(node)
        parts += [self._rich(node.get("caption")), self._rich(node.get("credit"))]
        text = _lines(parts)
        if "label" in node:
            box = _box(node.get("is_checked")) if node.get("has_checkbox") else ""
            return f"{node['label']} {box}{text}".replace("\n", "\n  ")
        if kind == "heading":
            return f"{'#' * node.get('size', 1)} {text}"
        if kind == "divider":
            return "---"
        left, right = _marks(node)
        return f"{left}{text}{right}"

    def _part(self, name: str, value: Any) -> str:
        if name in ("items", "buttons"):
            return _lines(map(self._rich, value))
        return self._blocks(value) if name == "blocks" else self._rich(value)

    def _row(self, cells: list[Json]) -> str:
        texts = (self._rich(cell) + " |" * (cell.get("colspan", 1) - 1) for cell in cells)
        return f"| {' | '.join(texts)} |"


def _marks(style: Json) -> tuple[str, str]:
    """What goes before and after the text of an entity, or of a part of a rich message."""
    kind = style.get("type", "")
    if address := style.get("url"):
        return "[", f"]({address})"
    if user := style.get("user"):
        return "[", f"](tg://user?id={user['id']})"
    if kind == "pre":
        return f"```{style.get('language', '')}\n", "\n```"
    if kind in _QUOTES:
        return "<blockquote>", "</blockquote>"
    return _MARKS.get(kind, ("", ""))


def _box(ticked: object) -> str:
    return "[x] " if ticked else "[ ] "


def _lines(parts: Iterable[str]) -> str:
    return "\n".join(filter(None, parts))
