import argparse
import socket

from retinue.ipc.cli import extras, output
from retinue.ipc.cli.command import Commands, arg, count
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import RetinueError

commands = Commands("Serve the dashboard to this machine, and print the address to open.")


def _port(text: str) -> int:
    if count(text) > 65535:
        raise argparse.ArgumentTypeError("the highest port is 65535")
    return int(text)


@commands.bare(arg("--port", type=_port, default=0, metavar="N", help="default: a free one"))
def web(cli: Cli, port: int) -> None:
    extras.require("web", "jinja2", "python_multipart", "starlette", "uvicorn")
    with _listen(port) as listener:
        if not cli.call("agent/list")["agents"]:
            cli.call("agent/show")  # The first use creates `main`.
        agent = cli.client.agent and cli.call("agent/show")["name"]
        cli.client.close()

        from retinue.ipc.bridges.web.server import Dashboard  # slow to import

        dashboard = Dashboard(listener)
        address = dashboard.address(agent)
        cli.report({"url": address}, address)
        output.note("Whoever has this address can act as you. Ctrl-C stops the dashboard.")
        dashboard.serve()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise RetinueError(
            "failed", f"Cannot listen on port {port}: {error}. Leave out --port to get a free one."
        ) from None
