"""Pairing a Telegram account."""

from retinue.ipc.protocol.base import Method, Params, Shape


class Pair(Params):
    token: str | None = None
    """Saved in `secrets.env` as `TELEGRAM_BOT_TOKEN`. Without a good one, the error is `auth`."""


class Invitation(Shape):
    code: str
    bot: str
    """The bot's username."""
    link: str
    """Opens the bot, with the code ready to send."""
    seconds: int
    """How long the code lasts."""


class Wait(Params):
    code: str


class Paired(Shape):
    user: int
    name: str


PAIR = Method("telegram/pair", Pair, Invitation, "Get a one-time code, to send to the bot.")
WAIT = Method("telegram/wait", Wait, Paired, "Answers when a code is used; fails if it lapses.")
