"""Someone who has only a clone of the last commit, and a way to PyPI and the model hub."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.home import Home

CHECKOUT = Path(__file__).parents[2]

_FOR_DOWNLOADS = re.compile(
    r"PIP_\w+|HF_(HUB_\w+|ENDPOINT)|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|\w+_CA_BUNDLE"
)


class Newcomer(Home):
    def __init__(self, folder, api=None, **variables):
        passed = {key: value for key, value in os.environ.items() if _FOR_DOWNLOADS.fullmatch(key)}
        super().__init__(folder, api, **passed, **variables)
        self.clone = self.user / "source"
        self.venv = self.user / "venv"
        self.execute("git", "clone", "--quiet", CHECKOUT, self.clone)

    def execute(self, *command, cwd=None):
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            env=self.env,
            cwd=cwd or self.user,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def run(self, *args):
        """Run the `retinue` of `self.venv`, not that of the tests."""
        return self.execute(self.venv / "bin/retinue", *args)
