import sys

from retinue.ipc.cli.main import main

sys.exit(main())
