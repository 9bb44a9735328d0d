"""A tool's schema in the form that every server takes. The tool still checks its own input."""

import json
from functools import lru_cache
from typing import Any

from retinue.agents.core.models import ToolSpec
from retinue.ipc.wire import Json

_DEFINITIONS = ("$defs", "definitions")
_CHOICES = ("anyOf", "oneOf", "allOf")
_MOST_REFERENCES = 200  # each may hold others, so a small schema can unfold into a vast one


def portable(tool: ToolSpec) -> Json:
    """An object at the top, no references, which Ollama drops, and `items` on every array."""
    return _portable(tool.as_json)


@lru_cache(maxsize=256)  # every call sends the same tools
def _portable(tool: str) -> Json:
    schema = json.loads(tool)["schema"]
    whole: Json = _Unfolding(schema).unfold(schema, ())
    properties = dict(whole.get("properties") or {})
    for keyword in _CHOICES:  # refused at the top, so their properties join the others
        for branch in whole.pop(keyword, ()):
            properties = _properties(branch) | properties
    return whole | {"type": "object", "properties": properties}


def _properties(branch: object) -> Json:
    return dict(branch.get("properties") or {}) if isinstance(branch, dict) else {}


class _Unfolding:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._left = _MOST_REFERENCES

    def unfold(self, node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [self.unfold(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        node = {key: value for key, value in node.items() if key not in ("$schema", *_DEFINITIONS)}
        if isinstance(reference := node.pop("$ref", None), str):
            self._left -= 1
            endless = reference in within or self._left < 0
            target = {} if endless else self._find(reference)
            return self.unfold(target | node, (*within, reference))
        if isinstance(properties := node.get("properties"), dict):
            node["properties"] = {
                name: self.unfold(each, within) for name, each in properties.items()
            }
        for keyword in node.keys() & {"items", "prefixItems", "additionalProperties", *_CHOICES}:
            node[keyword] = self.unfold(node[keyword], within)
        kinds = node.get("type")
        if "array" in (kinds if isinstance(kinds, list) else [kinds]):
            node.setdefault("items", {})
        return node

    def _find(self, reference: str) -> Json:
        found: Any = self._root if reference.startswith("#") else {}
        for step in reference.split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            found = found.get(name, {}) if isinstance(found, dict) else {}
        return found if isinstance(found, dict) else {}
