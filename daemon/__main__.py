import os

from retinue.daemon.main import main

# Everything is closed by now. Python's own teardown is slow, and unsafe under the watch's thread.
os._exit(main())
