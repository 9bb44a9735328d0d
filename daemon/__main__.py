import sys

from retinue.daemon.main import main

sys.exit(main())
