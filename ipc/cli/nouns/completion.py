import os
import sys
from argparse import SUPPRESS

from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg, flag
from retinue.ipc.cli.completion_scripts import SCRIPTS
from retinue.ipc.cli.context import Cli

commands = Commands("Print the script that lets a shell complete these commands.")


@commands.bare(
    arg("shell", choices=tuple(SCRIPTS), help=", ".join(SCRIPTS)), flag("--answer", help=SUPPRESS)
)
def completion(cli: Cli, shell: str, answer: bool) -> None:
    if not answer:
        output.write(SCRIPTS[shell])
        return
    from retinue.ipc.cli.completion import complete
    from retinue.ipc.cli.main import build_parser

    words = os.fsdecode(sys.stdin.buffer.read()).removesuffix("\0").split("\0")
    output.write(complete(build_parser(), words[1:] or [""]))
