"""A large home of the first release, on a disk that is nearly full."""

import os
import shutil
from pathlib import Path

import pytest

from tests.real.test_daemon_faults import daemon_in_namespace
from tests.release import large

COUNT = 200


@pytest.mark.parametrize("free", [0, 400_000, 2_000_000])
def test_it_is_whole_however_little_room_there_was(home, api, tmp_path, free):
    large.write(tmp_path / "main", COUNT)
    mount = 'mount -t tmpfs -o size=40m,mode=700 tmpfs "$RETINUE_HOME"'
    with daemon_in_namespace(home, ["--mount"], mount) as client:
        inside = Path(f"/proc/{home.pid}/root{home.path}")
        shutil.copytree(tmp_path / "main", inside / "agents/main")
        disk = os.statvfs(inside)
        (inside / "filler").write_bytes(bytes(disk.f_bavail * disk.f_frsize - free))
        if free:
            large.check_reads(client, COUNT)
        else:
            assert "full" in str(client.fails("session/list"))

        (inside / "filler").unlink()
        large.check_reads(client, COUNT)
        client.call("history/prune")
        assert (inside / "agents/main/sessions/history.db").stat().st_size < 2_000_000
        large.check_it_goes_on(client, api, COUNT)
