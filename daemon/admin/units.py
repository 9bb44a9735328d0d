"""The systemd user units: their text for this installation, what is installed, and `systemctl`."""

import os
import pwd
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from retinue.agents.sandbox.policy import SYSTEM_PATH
from retinue.agents.settings import config
from retinue.ipc import launch, places
from retinue.ipc.wire import RetinueError

SERVICE = "retinue.service"
SOCKET = "retinue.socket"
NAMES = (SERVICE, SOCKET)

_UNWRITABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
_HOME_LINE = re.compile(r'^Environment="RETINUE_HOME=(.*)"$', re.MULTILINE)


@dataclass(frozen=True)
class Installed:
    home: str | None
    """The home that the units serve. None if someone else wrote them."""
    current: bool
    """Whether this installation would write the same, with the same interpreter."""


def folder() -> Path:
    base = os.environ.get("XDG_CONFIG_HOME", "")  # systemd ignores a relative one
    return Path(base if os.path.isabs(base) else "~/.config", "systemd/user").expanduser()


def render(home: str) -> dict[str, str]:
    """The text of each unit, by name."""
    variables = {"RETINUE_HOME": home, "PATH": _search_path()}
    if cache := os.environ.get("XDG_CACHE_HOME"):  # where the local model is kept
        variables["XDG_CACHE_HOME"] = cache
    environment = (f"Environment={_quoted(f'{name}={text}')}" for name, text in variables.items())
    return {
        SERVICE: _template(SERVICE).format(command=_command(), environment="\n".join(environment)),
        SOCKET: _template(SOCKET).format(socket=_unquoted(places.socket_path(home))),
    }


def installed() -> Installed | None:
    texts = {name: config.read_linked(folder() / name) for name in NAMES}
    if not any(texts.values()):
        return None
    found = _HOME_LINE.search(texts[SERVICE])
    fresh = render("/")
    return Installed(
        home=re.sub(r"\\(.)", r"\1", found[1]).replace("%%", "%") if found else None,
        current=all(_fixed_lines(texts[name]) == _fixed_lines(fresh[name]) for name in NAMES),
    )


def systemctl(*arguments: str) -> str:
    """What `systemctl --user` prints."""
    command = ["systemctl", "--user", *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=150
        )
    except OSError as error:
        raise RetinueError("failed", f"Cannot run systemctl: {error.strerror}.") from None
    except subprocess.TimeoutExpired:
        raise RetinueError("failed", f"`{' '.join(command)}` did not finish.") from None
    if done.returncode:
        raise RetinueError("failed", f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


def show(unit: str, property: str) -> str:
    """One property of a unit, such as ActiveState, UnitFileState or Result."""
    return systemctl("show", "--value", f"--property={property}", unit)


def has_user_bus() -> bool:
    """Whether this user's systemd can be reached from here."""
    try:
        systemctl("show", "--property=Version")
    except RetinueError:
        return False
    return True


def lingers() -> bool:
    """Whether this user's systemd runs from boot, and not only while they are logged in."""
    try:
        return os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(os.getuid()).pw_name}")
    except KeyError:
        return False


def _template(name: str) -> str:
    return (resources.files("retinue.units") / name).read_text()


def _fixed_lines(unit: str) -> list[str]:
    """A unit's lines, less comments and what varies with the home or the installing shell."""
    varying = ("#", "Environment=", "ListenStream=")
    return [line for line in unit.splitlines() if line and not line.startswith(varying)]


def _search_path() -> str:
    folders = (os.path.dirname(sys.executable), *os.get_exec_path(), *SYSTEM_PATH)
    return ":".join(dict.fromkeys(one for one in folders if os.path.isabs(one) and ":" not in one))


def _command() -> str:
    words = launch.daemon_command()
    if re.search(r"""["'\\$]""", words[0]):  # systemd takes these only in an argument
        words = ["/bin/sh", "-c", 'exec "$@"', "retinue", *words]
    return " ".join(
        word if re.fullmatch(r"[\w./-]+", word) else _quoted(word.replace("$", "$$"))
        for word in words
    )


def _quoted(text: str) -> str:
    return _unquoted('"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"')


def _unquoted(text: str) -> str:
    if _UNWRITABLE.search(text) or text.endswith((" ", "\\")):
        raise RetinueError("invalid", f"A unit file cannot hold {text!r}. Use a plainer path.")
    return text.replace("%", "%%")
