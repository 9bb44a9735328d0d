from retinue.ipc.cli import output
from retinue.ipc.cli.command import TIERS, Commands, arg
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json

commands = Commands("Show an agent's models, or set its tier.")


@commands.bare(
    arg("tier", nargs="?", choices=(*TIERS, "list"), help=f"{', '.join(TIERS)}; or list them")
)
def model(cli: Cli, tier: str | None) -> None:
    if tier == "list":
        cli.show(cli.call("model/show"), _table)
    else:
        cli.show(cli.call("model/use", tier=tier) if tier else cli.call("model/show"), _current)


def _current(choice: Json) -> str:
    tier, backend = choice["tier"], choice["backend"] or "chosen at the first chat"
    return output.fields({"tier": tier, "model": choice["models"].get(tier), "backend": backend})


def _table(choice: Json) -> str:
    rows = [(tier, tier == choice["tier"], model) for tier, model in choice["models"].items()]
    return output.table(("tier", "current", "model"), rows)
