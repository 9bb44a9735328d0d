from retinue.ipc.cli import output
from retinue.ipc.cli.command import TIERS, Commands, arg
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

_UNCHOSEN = "chosen at the first chat"

commands = Commands("Show an agent's models, or set its tier.")


@commands.bare(
    arg("tier", nargs="?", choices=(*TIERS, "list"), help=f"{', '.join(TIERS)}; or list the models")
)
def model(cli: Cli, tier: str | None) -> None:
    if tier == "list":
        cli.show(listed := cli.call("model/list"), _table)
        for warning in listed["warnings"]:
            output.warn(warning)
    else:
        cli.show(cli.call("model/use", tier=tier) if tier else cli.call("model/show"), _current)


def _current(choice: Json) -> str:
    tier, backend = choice["tier"], choice["backend"] or _UNCHOSEN
    return output.fields({"tier": tier, "model": choice["models"].get(tier), "backend": backend})


def _table(choice: Json) -> str:
    named = choice["models"].values()
    rows = [(tier, tier == choice["tier"], model) for tier, model in choice["models"].items()]
    rows += [("", False, name) for name in choice["available"] if name not in named]
    can = choice["capabilities"]
    about = {
        "backend": choice["backend"] or _UNCHOSEN,
        "has": ", ".join(name for name in can if can[name]),
        "lacks": ", ".join(name for name in can if not can[name]),
    }
    return f"{output.table(('tier', 'current', 'model'), rows)}\n\n{output.fields(about)}"
