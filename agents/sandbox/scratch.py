"""A run's private HOME and TMPDIR."""

import os

# Here rather than in the environment, so that a repository's own identity still wins.
_GIT_CONFIG = "[user]\n\tname = Retinue\n\temail = retinue@localhost\n"


def create(folder: str) -> None:
    run_folder = os.path.dirname(parent := os.path.dirname(folder))
    for path in (run_folder, parent, folder):
        os.makedirs(path, 0o700, exist_ok=True)
    with open(f"{folder}/.gitconfig", "x") as config:
        config.write(_GIT_CONFIG)
