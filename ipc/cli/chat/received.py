"""The files that an agent sends, in the terminal."""

import os

from retinue.ipc.cli import output
from retinue.ipc.wire import Json


def announce(files: list[Json]) -> None:
    """Each path on a line that we do not wrap, so that it can be copied."""
    for file in files:
        output.note(f"File: {file['path']}")


def saved_apart(file: Json) -> Json:
    """The file in a new temporary folder, for when its session is about to be deleted."""
    import shutil  # these are slow to import, and few chats come here
    import tempfile

    try:
        path = os.path.join(tempfile.mkdtemp(prefix="retinue-"), file["name"])
        return file | {"path": shutil.copy(file["path"], path)}
    except OSError as error:
        output.warn(f"{file['name']} could not be kept, and goes with its session: {error}")
        return file
