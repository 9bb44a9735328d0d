import getpass
import sys

from retinue.ipc.cli import ask, output
from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json, RetinueError

commands = Commands("Talk to your agents on Telegram.")


@commands.verb()
def pair(cli: Cli) -> None:
    """Show a one-time code. Whoever sends it to your bot becomes its owner."""
    invitation = _invite(cli)
    cli.show(invitation, _describe)
    if ask.possible() and sys.stdout.isatty() and not cli.json:
        output.note("Waiting for the code to arrive…")
        paired = cli.call("telegram/wait", code=invitation["code"])
        cli.report(paired, f"Paired with {output.one_line(paired['name'])} ({paired['user']}).")


def _invite(cli: Cli) -> Json:
    token = None
    while True:
        try:
            invitation: Json = cli.call("telegram/pair", token=token)
            return invitation
        except RetinueError as error:
            if error.kind != "auth" or not ask.possible():
                raise
            if token:
                output.warn("That token does not work. Copy all of it.")
            if not (token := _ask_for_token()):
                raise


def _ask_for_token() -> str:
    output.note("In Telegram, send /newbot to @BotFather. Its token is saved in secrets.env.")
    try:
        return getpass.getpass("Bot token (hidden): ").strip()
    except EOFError:
        return ""


def _describe(invitation: Json) -> str:
    return (
        f"Send {invitation['code']} to @{invitation['bot']} within "
        f"{invitation['seconds'] // 60} minutes, or open\n{invitation['link']}"
    )
