import tempfile
from pathlib import Path

import pytest

from tests.ipc.scripted import ScriptedDaemon


@pytest.fixture
def scripted():
    # Not under tmp_path, which may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, ScriptedDaemon(Path(folder)) as daemon:
        yield daemon
