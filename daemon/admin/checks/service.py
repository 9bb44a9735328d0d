"""The systemd user service. systemd is asked only if the service is installed for this home."""

import os
from collections.abc import Iterator

from retinue.daemon.admin import units
from retinue.daemon.admin.checks.base import Finding, Patient

_INSTALL = "Run `retinue service install`."


def check(patient: Patient) -> Iterator[Finding]:
    if not (installed := units.installed()):
        yield Finding("skipped", "Not installed. `retinue service install` sets it up.")
    elif installed.home not in (None, str(patient.path)):
        yield Finding("skipped", f"It serves another home, {installed.home}.")
    else:
        problems = list(_problems(installed))
        yield from problems or [Finding("ok", "It is enabled and listening, and linger is on.")]


def _problems(installed: units.Installed) -> Iterator[Finding]:
    if not installed.current:
        stale = f"The units in {units.folder()} are not those of this installation."
        yield Finding("warning", f"{stale} {_INSTALL}")
    if units.has_user_bus():
        yield from _states()
    else:
        yield Finding(
            "warning",
            "There is no user bus here, so systemd cannot be asked. Log in directly, not through "
            f"su or sudo; or turn linger on and set XDG_RUNTIME_DIR=/run/user/{os.getuid()}.",
        )
    if not units.lingers():
        yield Finding(
            "warning",
            "Linger is off, so the service stops when you log out. Run `loginctl enable-linger`.",
        )


def _states() -> Iterator[Finding]:
    for unit in units.NAMES:
        state = units.show(unit, "ActiveState")
        if state == "failed":
            yield Finding(
                "failed",
                f"{unit} has failed ({units.show(unit, 'Result')}). Correct what "
                f"`journalctl --user -u {unit}` names, then run `retinue service install`.",
            )
        elif units.show(unit, "UnitFileState") not in ("enabled", "static", "indirect"):
            yield Finding("warning", f"{unit} is not enabled. {_INSTALL}")
        elif unit == units.SOCKET and state != "active":
            yield Finding("warning", f"{unit} is not listening. {_INSTALL}")
