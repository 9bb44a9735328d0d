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


def remove(folder: str) -> None:
    """Remove whatever a finished run left, following no link.

    Subfolders are moved to the top instead of entered, since they may be nested past any limit on
    recursion, open files or path length.
    """
    pending = [folder]
    while pending:
        with os.scandir(current := pending.pop()) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                os.rename(entry.path, moved := f"{folder}/{os.urandom(12).hex()}")
                pending.append(moved)
            else:
                os.unlink(entry.path)
        if current != folder:
            os.rmdir(current)
    os.rmdir(folder)
