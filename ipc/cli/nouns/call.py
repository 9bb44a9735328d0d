import os

from retinue.ipc import wire
from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import RetinueError

commands = Commands("Call any method of the protocol, and print its result as JSON.")


@commands.bare(
    arg("method", help="`rpc.discover` lists them"),
    arg("params", nargs="?", default="{}", metavar="JSON", help="its parameters, as an object"),
)
def call(cli: Cli, method: str, params: str) -> None:
    try:
        named = wire.decode(os.fsencode(params))
    except RetinueError:
        named = None
    if not isinstance(named, dict):
        raise RetinueError("usage", """Give the parameters as a JSON object: '{"name": "work"}'.""")
    output.print_json(cli.call(method, **named))
