from retinue.ipc import launch
from retinue.ipc.cli.command import Commands, flag
from retinue.ipc.cli.context import Cli

commands = Commands("Run the daemon as a systemd user service.")


@commands.verb(flag("--dry-run", help="print both units, and change nothing"))
def install(cli: Cli, dry_run: bool) -> None:
    """Write, enable and start the units for this installation and home."""
    launch.execute("service", "install", *launch.flags(dry_run=dry_run, json=cli.json, yes=cli.yes))


@commands.verb()
def uninstall(cli: Cli) -> None:
    """Stop the service and remove its units. The agents stay."""
    launch.execute("service", "uninstall", *launch.flags(json=cli.json, yes=cli.yes))
