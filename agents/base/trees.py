"""Removing a folder in which other programs have been at work."""

import os


def remove(folder: str | os.PathLike[str]) -> None:
    """Remove all of it, read-only folders included, following no link.

    Subfolders are moved to the top instead of entered, since they may be nested past any limit on
    recursion, open files or path length.
    """
    pending = [folder := os.fspath(folder)]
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
