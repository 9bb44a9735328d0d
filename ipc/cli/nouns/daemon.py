import os
import select
import time

from retinue.ipc import launch, locate, places
from retinue.ipc.cli import output
from retinue.ipc.cli.command import Commands
from retinue.ipc.cli.context import Cli
from retinue.ipc.client import Client
from retinue.ipc.wire import Json, RetinueError

_PIDFD_OPEN = 434  # On x86-64 and aarch64 alike.

commands = Commands("Start, stop, pause and inspect the daemon.")


@commands.verb()
def run(cli: Cli) -> None:
    """Run the daemon in the foreground."""
    launch.execute()


@commands.verb()
def start(cli: Cli) -> None:
    """Start the daemon, unless it runs, and wait until it answers."""
    status = cli.call("daemon/status")
    cli.report(status, f"The daemon is running (pid {status['pid']}).")


@commands.verb()
def stop(cli: Cli) -> None:
    """Stop the daemon, and wait until it is gone."""
    home = places.home_path()
    deadline = time.monotonic() + launch.PATIENCE
    while time.monotonic() < deadline:
        if connection := locate.find(home):
            connection.close()
            if _stopped(home):
                cli.report({}, "The daemon has stopped.")
                return
        elif locate.locked_socket(home) is None:
            cli.report({}, "The daemon is not running.")
            return
        # One that holds the lock without answering is starting, or is stopping already.
        time.sleep(0.02)
    waited = f"The daemon has not stopped after {launch.PATIENCE:.0f} s."
    raise RetinueError("failed", f"{waited} See {places.log_path(home)}.")


@commands.verb(default=True)
def status(cli: Cli) -> None:
    """Say what the daemon is doing. Exits 69 if it is not running."""
    cli = Cli(None, cli.json, cli.yes, start=False)
    cli.show(cli.call("daemon/status"), _describe)


@commands.verb()
def pause(cli: Cli) -> None:
    """Stop all background work until `resume`, across restarts. Chat still works."""
    outcome = "Every agent's tasks and notifications are paused until `retinue daemon resume`."
    cli.report(cli.call("daemon/pause"), outcome)


@commands.verb()
def resume(cli: Cli) -> None:
    """Let background work go on."""
    cli.report(cli.call("daemon/resume"), "Background work goes on.")


def _stopped(home: str) -> bool:
    """Ask the daemon to stop, and wait. False if it does not answer, or does not go."""
    try:
        with Client(name="retinue", start=False) as client:
            pid = client.call("daemon/status")["pid"]
            # Behind a forwarded socket, that number is no process of this machine's.
            process = None if locate.locked_socket(home) is None else _pidfd_open(pid)
            client.call("daemon/stop")
    except ProcessLookupError:
        return True
    except RetinueError as error:
        if error.kind != "unreachable":
            raise
        return False
    return process is None or bool(select.select([process], [], [], launch.PATIENCE)[0])


def _pidfd_open(pid: int) -> int:
    """`os.pidfd_open`, which the Pythons of conda and uv lack."""
    import ctypes  # no other command needs it

    arguments = map(ctypes.c_long, (_PIDFD_OPEN, pid, 0))
    process: int = ctypes.CDLL(None, use_errno=True).syscall(*arguments)
    if process < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return process


def _describe(status: Json) -> str:
    minutes, seconds = divmod(int(status["uptime"]), 60)
    about = {
        "state": "paused" if status["paused"] else "running",
        **{key: status[key] for key in ("pid", "version", "home", "socket")},
        "uptime": f"{minutes // 60}:{minutes % 60:02}:{seconds:02}",
        "turns": [f"{turn['agent']} in {turn['session']}" for turn in status["turns"]],
        "runs": [
            f"{run['label']} (pid {run['pid']}, {run['seconds']:.0f} s)" for run in status["runs"]
        ],
        "reaped": output.counted(status["reaped"], "orphan"),
    }
    return "\n".join([output.fields(about), *(f"problem: {text}" for text in status["problems"])])
