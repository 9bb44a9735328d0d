from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands, arg, one_of
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

commands = Commands("Print what the model would be sent, with each part's size.")


@commands.bare(
    one_of(
        arg("-s", "--session", metavar="ID", help="in this session, rather than a new one"),
        arg("--role", metavar="ID", help="in a new session with this role"),
    )
)
def prompt(cli: Cli, session: str | None, role: str | None) -> None:
    result = cli.call("prompt/show", session=session, role=role)
    cli.show(result, _parts)
    for warning in result["warnings"]:
        output.warn(warning)


def _parts(prompt: Json) -> str:
    parts = [
        f"── {part['name']} ({output.counted(part['bytes'], 'byte')}) ──\n{part['text']}"
        for part in prompt["parts"]
    ]
    if context := prompt.get("context"):
        parts.append("\n".join(["── With your next message (not counted) ──", *context]))
    return "\n\n".join([*parts, f"── total: {output.counted(prompt['bytes'], 'byte')} ──"])
