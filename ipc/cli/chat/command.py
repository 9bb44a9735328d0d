"""A slash command given as the argument of `retinue chat`."""

import sys

from retinue.ipc import slash
from retinue.ipc.cli import output
from retinue.ipc.cli.chat.view import can_draw
from retinue.ipc.cli.context import Cli


def run_once(
    cli: Cli, text: str, session: str | None, tier: str | None, came_with_more: bool
) -> None:
    """There is no next message to `/confirm` with, so it asks as other commands do."""
    if came_with_more:
        output.warn(slash.ONLY_WORDS)
    agent = cli.call("agent/show")["name"]
    chat = slash.Conversation(agent, session, tier)
    reply = slash.run(text, cli.call, chat)
    if can_draw(sys.stdout) and not cli.json:
        from retinue.ipc.cli.chat.render import Renderer

        print(*Renderer().markdown(reply), sep="\n")
    else:
        cli.report({"agent": chat.agent, "session": chat.session, "text": reply}, reply)
    if (chat.agent, chat.session) != (agent, session):
        there = f" -s {chat.session}" if chat.session else ""
        output.note(f"That lasts for one chat. To talk there: retinue chat -a {chat.agent}{there}")
