"""A message's blocks as their column holds them: JSON, with long texts and images by reference."""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from retinue.agents.core.messages import Block, Context, block_from_json, block_to_json
from retinue.agents.history import images, texts
from retinue.agents.history.database import Db
from retinue.ipc.wire import Json

UNREADABLE = (texts.Missing, ValueError, KeyError, TypeError, AttributeError)
_LOST_IMAGE = Context("<runtime>This image's file is gone or damaged.</runtime>")


def keep(db: Db, blocks: Iterable[Block]) -> str:
    return dump([_shrunk(db, block_to_json(block)) for block in blocks])


def dump(stored: list[Json]) -> str:
    return json.dumps(stored, ensure_ascii=False, separators=(",", ":"))


def load(db: Db, stored: str, with_images: bool = True) -> tuple[Block, ...]:
    """The blocks. Unless `with_images`, an image that is in a file comes with no data."""
    with _readable():
        return tuple(_whole(db, block, with_images) for block in json.loads(stored))


def drop(db: Db, stored: str) -> None:
    text_ids, image_names = references(stored)
    texts.drop(db, text_ids)
    images.drop(db, image_names)


def references(stored: str) -> tuple[list[int], list[str]]:
    """The texts and the images that it uses."""
    with _readable():
        blocks = json.loads(stored)
        ids = [id for block in blocks for id in block.get("texts", {}).values()]
        return ids, [block["file"] for block in blocks if "file" in block]


@contextmanager
def _readable() -> Iterator[None]:
    """SQLite has no checksums, so damage inside a value first shows here."""
    try:
        yield
    except UNREADABLE as error:
        raise texts.Missing from error


def _shrunk(db: Db, block: Json) -> Json:
    if block["type"] == "image":
        block["file"] = images.keep(db, base64.b64decode(block.pop("data")), block["media_type"])
    for field in block.keys() & {"text", "input"}:
        text = block[field] if field == "text" else json.dumps(block[field], ensure_ascii=False)
        if len(text) >= texts.SHORT:
            block.setdefault("texts", {})[field] = texts.keep(db, text.encode())
            del block[field]
    return block


def _whole(db: Db, block: Json, with_images: bool) -> Block:
    for field, id in block.pop("texts", {}).items():
        text = texts.read(db, id).decode()
        block[field] = text if field == "text" else json.loads(text)
    if name := block.pop("file", None):
        if (data := images.read(db, name) if with_images else b"") is None:
            return _LOST_IMAGE
        block["data"] = base64.b64encode(data).decode()
    return block_from_json(block)
