"""Sending the ledger's letters, in order, until Telegram has taken each.

The Bot API cannot say afterwards whether a message arrived. If the reply to a send is lost, in a
kill or on the network, the message is neither repeated nor dropped: a button offers it again.
"""

import asyncio
import contextlib

import httpx
from telegram import InlineKeyboardButton, InlineKeyboardMarkup, MessageEntity
from telegram.error import BadRequest, TelegramError

from retinue.ipc.bridges.telegram.line import NO_PREVIEW, Line
from retinue.ipc.bridges.telegram.markup import Span
from retinue.ipc.bridges.telegram.store import Letter, Outgoing, Store

_IN_DOUBT = "A message was cut off on its way, and may not have reached you."
_REFUSED = "Telegram refused a message. Read it with `retinue session show` or `retinue inbox`."
_AFTER_SENDING = (httpx.ReadTimeout, httpx.ReadError, httpx.RemoteProtocolError)


class Outbox:
    def __init__(self, line: Line, store: Store, owner: int) -> None:
        self.sending = asyncio.Lock()
        """Held from a request until its outcome is stored."""
        self._line = line
        self._store = store
        self._owner = owner

    async def run(self) -> None:
        while True:
            if (letter := self._store.next_out()) is None:
                await self._store.changed()
            elif letter.in_doubt and letter.piece.text != _IN_DOUBT:
                notice = Letter([Span(_IN_DOUBT)], buttons={"Send it again": f"again:{letter.id}"})
                self._store.set_aside(letter, notice)
            else:
                try:
                    async with self.sending:
                        await self._attempt(letter)
                except TelegramError as error:
                    await self._line.back_off("send", error)
                else:
                    self._line.recovered("send")

    async def _attempt(self, letter: Outgoing) -> None:
        self._store.sending(letter.id, True)
        try:
            message = await self._send(letter)
        except TelegramError as error:
            self._store.sending(letter.id, isinstance(error.__cause__, _AFTER_SENDING))
            raise
        self._store.sent(letter.id, message)

    async def _send(self, letter: Outgoing) -> int:
        buttons = [
            InlineKeyboardButton(label, callback_data=f"{data}:{letter.id}")
            for label, data in letter.buttons.items()
        ]

        async def send(text: str, entities: list[MessageEntity], topic: int | None) -> int:
            message = await self._line.bot.send_message(
                self._owner,
                text,
                entities=entities,
                message_thread_id=topic,
                link_preview_options=NO_PREVIEW,
                reply_markup=InlineKeyboardMarkup([buttons]) if buttons else None,
            )
            return message.message_id

        entities = [MessageEntity(*entity) for entity in letter.piece.entities]
        for topic in dict.fromkeys([letter.topic, None]):  # a topic can be deleted
            for styles in (entities, []):
                with contextlib.suppress(BadRequest):
                    return await send(letter.piece.text, styles, topic)
        buttons.clear()  # nothing is approved unseen
        return await send(_REFUSED, [], None)  # it never will pass, and must not block the rest
