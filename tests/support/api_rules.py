"""What the Messages API refuses. A stand-in that is laxer than the service proves nothing."""

import hashlib
import json

MAX_BREAKPOINTS = 4
IMAGE_TOKENS = 1000


class BadRequest(Exception):
    pass


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def count_tokens(body, size):
    """Four bytes of the request make a token, and an image costs the same at any size."""
    images = [
        len(block["source"]["data"])
        for message in body["messages"]
        for block in blocks_of(message["content"])
        if block["type"] == "image"
    ]
    return (size - sum(images)) // 4 + IMAGE_TOKENS * len(images)


class Prefix:
    """A running hash of everything that a thinking block is bound to."""

    def __init__(self, body, messages=()):
        self._hash = hashlib.sha256(body["model"].encode())
        for role, blocks in ("tool", body.get("tools", [])), ("system", body.get("system", [])):
            for block in blocks_of(blocks):
                self.add(role, block)
        for message in messages:
            for block in blocks_of(message["content"]):
                self.add(message["role"], block)

    def add(self, role, block):
        unmarked = {key: value for key, value in block.items() if key != "cache_control"}
        self._hash.update(json.dumps([role, unmarked], sort_keys=True).encode())

    def sign(self, thought):
        signed = self._hash.copy()
        signed.update(json.dumps(thought).encode())
        return signed.hexdigest()


def spoken(body):
    """Its messages but for those in the role `system`, which Claude Code puts among them."""
    return [message for message in body["messages"] if message["role"] != "system"]


def check(body, beta=False):
    """Only the beta endpoint, which Retinue itself does not use, takes the role `system`."""
    for field in "model", "max_tokens", "messages":
        if not body.get(field):
            raise BadRequest(f"{field}: Field required")
    if not beta and spoken(body) != body["messages"]:
        raise BadRequest('messages: Unexpected role "system"')
    if [message["role"] for message in spoken(body)][-1:] != ["user"]:
        raise BadRequest("The conversation must end with a user message.")
    try:
        json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadRequest("The request body is not valid JSON: lone surrogate") from None
    blocks = list(blocks_of(body.get("system", [])))
    for index, message in enumerate(body["messages"]):
        if not message["content"]:
            raise BadRequest(f"messages.{index}: content must not be empty")
        blocks += blocks_of(message["content"])
    if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
        raise BadRequest("text content blocks must contain non-whitespace text")
    marked = sum("cache_control" in part for part in [body, *body.get("tools", []), *blocks])
    if marked > MAX_BREAKPOINTS:
        raise BadRequest(f"At most {MAX_BREAKPOINTS} blocks may have cache_control: {marked} do.")
    _check_tool_pairs(body["messages"])
    if any(block["type"].endswith("thinking") for block in blocks):
        _check_signatures(body)


def _check_tool_pairs(messages):
    waiting, seen = [], set()
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            raise BadRequest(f"messages.{index}: tool_result blocks must come first")
        if sorted(results) != sorted(waiting):
            raise BadRequest(
                f"messages.{index}: tool_use ids {waiting} do not match tool_result ids {results}"
            )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen.intersection(waiting) or len(set(waiting)) < len(waiting):
            raise BadRequest(f"messages.{index}: tool_use ids must be unique")
        seen.update(waiting)


def _check_signatures(body):
    prefix = Prefix(body)
    for index, message in enumerate(body["messages"]):
        for block in blocks_of(message["content"]):
            if block["type"].endswith("thinking"):
                signature = block.get("signature", block.get("data"))
                if signature != prefix.sign(block.get("thinking")):
                    raise BadRequest(f"messages.{index}: Invalid signature in thinking block")
            prefix.add(message["role"], block)
