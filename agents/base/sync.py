"""Having a change to a folder survive a power cut. Workers import this, so it imports little."""

import errno
import os


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Put on the disk what was made, renamed or removed in a folder."""
    try:
        descriptor = os.open(folder, os.O_DIRECTORY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some shared file systems cannot sync a folder, and one may be writable but not readable.
        if error.errno not in (errno.EINVAL, errno.EACCES):
            raise
