"""Asking git about a folder that may have come from anyone.

A repository's own configuration can name programs for git to run: a file monitor, hooks, filters,
diff drivers, and the transport that fetches a partial clone's missing objects. All are off here.
"""

import os
import re
import subprocess
import tempfile
import threading

from retinue.ipc.credentials import is_credential_path
from retinue.ipc.wire import RetinueError

PATIENCE = 10

_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
# Unlike `git diff`, this never writes the index, and ignores the settings for display.
_DIFF = ("diff-index", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules")


class Git:
    def __init__(self, folder: str, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def files(self) -> list[str]:
        """The files under the folder that are not ignored."""
        return sorted(set(self._names("ls-files", "-z", "-co", "--exclude-standard")))

    def uncommitted(self) -> tuple[list[bytes], list[str]]:
        """A patch for each changed file, and the files left out because of their names."""
        self._run("rev-parse", "--git-dir")
        try:
            base = self._run("rev-parse", "--verify", "HEAD^{tree}")
        except RetinueError:  # There is no commit yet.
            base = self._run("hash-object", "-t", "tree", "--no-filters", os.devnull)
        diff = (*self._without_filters(), *_DIFF, base.decode().strip())
        fields = iter(self._names(*diff, "--name-status", "-z"))
        secret = []
        for status in fields:
            names = [next(fields) for _ in range(2 if status.startswith("R") else 1)]
            if any(map(is_credential_path, names)):
                secret += names
        others = (f":(top,exclude,literal){name}" for name in secret)
        patch = self._run(*diff, "--patch", "--", ":/", *others)
        return re.split(rb"^(?=diff --git )", patch, flags=re.MULTILINE)[1:], secret

    def _without_filters(self) -> list[str]:
        # Not `-c`, which would split a filter's name at an equals sign.
        keys = self._names("config", "-z", "--list", "--name-only")
        return [f"--config-env={key}=NOTHING" for key in keys if key.startswith("filter.")]

    def _names(self, *args: str) -> list[str]:
        return os.fsdecode(self._run(*args)).split("\0")[:-1]

    def _run(self, *args: str) -> bytes:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        with tempfile.TemporaryFile() as errors:
            try:
                git = subprocess.Popen(
                    ["git", *_OPTIONS, *args],
                    cwd=self._folder,
                    env=inherited | _ENVIRONMENT | {"NOTHING": ""},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                )
            except OSError as error:
                raise RetinueError("failed", f"git cannot be run: {error.strerror}.") from None
            timer = threading.Timer(PATIENCE, git.kill)
            timer.daemon = True
            timer.start()
            with git:
                assert git.stdout
                if len(data := git.stdout.read(self._max_bytes + 1)) > self._max_bytes:
                    git.kill()
            timer.cancel()
            if len(data) > self._max_bytes:
                raise RetinueError("too_large", f"git gave over {self._max_bytes:,} bytes.")
            if git.returncode:
                errors.seek(0)
                cause = errors.read(1000).decode(errors="replace").strip()
                raise RetinueError("failed", f"git failed: {cause or f'no answer in {PATIENCE} s'}")
        return data
