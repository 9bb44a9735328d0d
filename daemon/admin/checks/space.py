"""The room that is left on the disks which hold the home and its agents."""

import os
from collections.abc import Iterator

from retinue.daemon.admin.checks.base import Finding, Patient

_FULL, _LOW = 2**20, 100 * 2**20
_FEW_FILES = 16
_ADVICE = "Free some space: `retinue prune`, `session delete` and `agent delete` work even so."


def check(patient: Patient) -> Iterator[Finding]:
    nearest = next(path for path in (patient.path, *patient.path.parents) if path.exists())
    paths = [nearest, *(folder / "sessions" for folder in patient.folders)]
    for path in {path.stat().st_dev: path for path in paths[::-1] if path.exists()}.values():
        disk, about = os.statvfs(path), f"The disk that holds {path}"
        free = disk.f_bavail * disk.f_frsize
        if not disk.f_blocks:
            yield Finding("skipped", f"{about} does not tell its size.")
        elif free < _FULL:
            yield Finding("failed", f"{about} is full, so nothing can be saved. {_ADVICE}")
        elif disk.f_files and disk.f_favail < _FEW_FILES:
            yield Finding("failed", f"{about} is full: it can hold no more files. Delete some.")
        elif free < _LOW:
            yield Finding("warning", f"{about} has only {free >> 20} MiB free. Free some space.")
        else:
            yield Finding("ok", f"{about} has {free >> 20:,} MiB free.")
