"""What comes with a message but is not the owner's own words."""

import base64
import binascii
import json
from dataclasses import dataclass

from retinue.agents.base.screening import without_hidden
from retinue.agents.core.messages import Context, Image
from retinue.ipc.text import decode
from retinue.ipc.wire import RetinueError, scrub

MAX_IMAGE_BASE64 = 5 * 1024 * 1024  # the Messages API's own limit

_SIGNATURES = {
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
}


@dataclass(frozen=True)
class Attachment:
    """Text, or the bytes of a text file or of a PNG, JPEG, GIF or WebP image."""

    name: str
    content: str | bytes

    @classmethod
    def from_base64(cls, name: str, data: str) -> "Attachment":
        try:
            return cls(name, base64.b64decode("".join(data.split()), validate=True))
        except (binascii.Error, ValueError):
            raise RetinueError("invalid", f"The data of {name} is not base64. Encode it.") from None

    def blocks(self) -> tuple[Context | Image, ...]:
        tag = f"attachment name={json.dumps(scrub(self.name), ensure_ascii=False)}"
        content = self.content
        if isinstance(content, bytes) and (media_type := _image_type(content)):
            if len(data := base64.b64encode(content).decode()) > MAX_IMAGE_BASE64:
                raise RetinueError(
                    "too_large", f"An image may be 3.75 MiB, and {self.name} is more. Shrink it."
                )
            return Context(f"<{tag}/>", "attachment"), Image(media_type, data)
        text = scrub(content) if isinstance(content, str) else self._decode(content)
        text = without_hidden(text).replace("</attachment>", "<\\/attachment>")
        return (Context(f"<{tag}>\n{text}\n</attachment>", "attachment"),)

    def _decode(self, data: bytes) -> str:
        if not data.startswith((b"%PDF-", b"PK\x03\x04")):
            return decode(data, self.name).text
        raise RetinueError(
            "invalid",
            f"{self.name} is not text or an image. To have a PDF or DOCX read, lend its folder "
            "with --dir or add it as a knowledge base.",
        )


def _image_type(data: bytes) -> str | None:
    """By content: the API refuses an image whose stated type is wrong, and names often are."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
