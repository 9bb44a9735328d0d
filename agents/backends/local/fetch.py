"""The child that downloads one model. The model's file appears only when it is whole.

It reads its order, and writes JSON lines: the fields of a `Progress`, or `{"error": reason}`.
"""

import fcntl
import json
import os
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import hf_hub_download
from socksio import SOCKSError

from retinue.agents.backends.local import convert

REPORT_SECONDS = 0.25


def report(text: str, done: int = 0, total: int = 0) -> None:
    print(json.dumps({"text": text, "done": done, "total": total}), flush=True)


def download(repo: str, file: str, folder: Path) -> Path:
    class Bar:
        """As much of tqdm as the hub's client uses."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            self.total, self.n, self._due = total or 0, initial, 0.0

        def update(self, count: int) -> None:
            self.n += count
            if file not in convert.DESCRIPTION_FILES and time.monotonic() > self._due:
                self._due = time.monotonic() + REPORT_SECONDS
                report(f"Downloading {repo}", self.n, self.total)

        def __enter__(self) -> "Bar":
            return self

        def _ignore(self, *_: object, **__: object) -> None:
            pass

        __exit__ = close = refresh = set_postfix_str = _ignore
        update_transfer = set_transfer_postfix_str = _ignore

    return Path(hf_hub_download(repo, file, local_dir=folder, tqdm_class=Bar))


def fetch(target: Path, repo: str, file: str | None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target.with_suffix(".lock"), "w") as lock:
        report(f"Looking for {repo}")
        fcntl.flock(lock, fcntl.LOCK_EX)  # another home may be fetching the same model
        if target.is_file():
            return
        staging = target.with_suffix(".partial")
        if file:
            whole = download(repo, file, staging)
        else:
            for name in convert.DESCRIPTION_FILES:
                download(repo, name, staging)
            convert.check_convertible(staging)
            download(repo, convert.WEIGHTS_FILE, staging)
            whole = staging / target.name
            convert.convert(staging, whole, partial(report, f"Converting {repo}"))
        with whole.open("rb") as written:
            os.fsync(written.fileno())
        whole.replace(target)
        shutil.rmtree(staging)


def _reason(error: BaseException) -> str:
    """Why it failed. The hub's client wraps a refusal in an error that blames the connection."""
    cause = error.__cause__ if isinstance(error, FileNotFoundError) else None
    response = getattr(cause or error, "response", None)
    if response is not None:
        return f"the hub answered {response.status_code}"
    return str(cause or error).strip().partition("\n")[0] or type(error).__name__


def main() -> None:
    order = json.loads(sys.stdin.readline())
    try:
        fetch(Path(order["target"]), order["repo"], order["file"])
    except (OSError, ValueError, httpx2.HTTPError, SOCKSError) as error:
        print(json.dumps({"error": _reason(error)}))
