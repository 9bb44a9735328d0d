"""Starts a real daemon for each line of input, and says when it and all its processes are gone.

The daemons are forks, which spares each the imports. As a subreaper this inherits whatever a killed
one leaves, so having no children is proof that nothing remains.
"""

import contextlib
import os
import sys

import retinue.agents.backends.anthropic  # noqa: F401
from retinue.agents.sandbox.kernel import become_subreaper
from retinue.daemon.main import main

become_subreaper()
while sys.stdin.readline():
    if (pid := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_RDWR), 0)
        os.dup2(0, 1)
        os._exit(main())
    print(pid, flush=True)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    print("none left", flush=True)
