"""The real `retinue web`, in a scratch home."""

import signal
import subprocess
import sys
from contextlib import contextmanager

from tests.support.home import PATIENCE


@contextmanager
def dashboard(home, *options):
    """Gives the address that it printed. Afterwards, checks that it printed nothing untoward."""
    with subprocess.Popen(
        [sys.executable, "-m", "retinue.ipc.cli", "web", *options],
        env=home.env,
        cwd=home.user,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert address, server.stderr.read()
            yield address
        finally:
            server.send_signal(signal.SIGINT)
            more, log = server.communicate(timeout=PATIENCE)
    assert (server.returncode, more) == (130, "")
    assert "Traceback" not in log, log
    assert address.split("/")[3] not in log
