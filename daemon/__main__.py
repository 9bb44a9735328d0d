"""`python -m retinue.daemon` is the daemon. With an argument, it is one of the tools in `admin`."""

import gc
import os
import sys
from importlib import import_module

match sys.argv[1:]:
    case []:
        gc.disable()  # modules are never garbage, so searching them would only delay the start
        from retinue.daemon.main import main

        gc.freeze()
        gc.enable()
        # All is closed by then. Python's own teardown is slow, and unsafe under the watch's thread.
        os._exit(main())
    case ["config" | "doctor" | "service" | "logs" as tool, *arguments]:
        sys.exit(import_module(f"retinue.daemon.admin.{tool}").main(arguments))
    case _:
        sys.exit("The daemon takes no arguments. See `retinue --help`.")
