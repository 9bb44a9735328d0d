"""Parting the owner's own words from all else that a Telegram message carries."""

import base64
import re
from collections.abc import Sequence

from telegram import Document, Message, MessageEntity, PhotoSize
from telegram.constants import FileSizeLimit
from telegram.error import TelegramError

from retinue.ipc import slash
from retinue.ipc.bridges.telegram.line import Line
from retinue.ipc.wire import Json, RetinueError

_QUOTES: list[str | None] = [MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE]
_ADDRESSED = re.compile(r"^(/\w+)@\w+")


def own_words(message: Message) -> str:
    if _is_borrowed(message):
        return ""
    words = bytearray(_all_text(message).encode("utf-16-le"))  # as entities count
    for quote in sorted(_block_quotes(message), key=lambda quote: -quote.offset):
        del words[2 * quote.offset : 2 * (quote.offset + quote.length)]
    return words.decode("utf-16-le").strip()


def command_in(message: Message) -> tuple[str, str] | None:
    """A command's name, and all of it. A caption or a forwarded message is never one."""
    text = _ADDRESSED.sub(r"\1", own_words(message)) if message.text else ""
    return (text.split()[0][1:].lower(), text) if slash.is_command(text) else None


async def attachments(line: Line, messages: Sequence[Message], known_reply: bool) -> list[Json]:
    """`known_reply`: the session already holds the message that is being replied to."""
    found = []
    for message in messages:
        if message.effective_attachment and not (message.photo or message.document):
            advice = "Only text, photos and text files can be read. Send it as one of those."
            raise RetinueError("invalid", advice)
        replied = None if known_reply else message.reply_to_message
        quoted = message.quote.text if message.quote else replied and _all_text(replied)
        if _is_borrowed(message):
            texts = [("quoted message", quoted), ("forwarded message", _all_text(message))]
        else:
            quotes = [quoted, *_block_quotes(message).values()]
            texts = [("quoted message", text) for text in quotes]
        found += [{"name": name, "text": text} for name, text in texts if text]
        for holder in filter(None, (replied, message)):
            if holder.photo:
                found.append(await _fetch(line, holder.photo[-1], "photo.jpg", "image/jpeg"))
            elif file := holder.document:
                name, kind = file.file_name or "file", file.mime_type or "text/plain"
                found.append(await _fetch(line, file, name, kind))
    return found


def _is_borrowed(message: Message) -> bool:
    return bool(message.forward_origin or message.via_bot)


def _all_text(message: Message) -> str:
    return message.text or message.caption or ""


def _block_quotes(message: Message) -> dict[MessageEntity, str]:
    return message.parse_entities(_QUOTES) | message.parse_caption_entities(_QUOTES)


async def _fetch(line: Line, file: PhotoSize | Document, name: str, kind: str) -> Json:
    if (file.file_size or 0) > FileSizeLimit.FILESIZE_DOWNLOAD:
        raise RetinueError("too_large", f"A bot may fetch 20 MB, and {name} is more. Send less.")
    try:
        data = await (await line.bot.get_file(file)).download_as_bytearray()
    except TelegramError:
        raise RetinueError("failed", f"Telegram did not hand over {name}. Send it again.") from None
    return {"name": name, "media_type": kind, "data": base64.b64encode(data).decode()}
