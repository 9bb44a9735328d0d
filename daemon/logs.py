"""Where the daemon's log goes. It holds no message text, and keys are masked."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path

from retinue.agents.profile import disk, secrets
from retinue.agents.profile.home import Home
from retinue.ipc import places


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return secrets.mask(super().format(record))


def configure(home: Home) -> None:
    file = Path(places.log_path(str(home.path)))
    disk.make_folder(file.parent)
    handlers: list[logging.Handler] = [RotatingFileHandler(file, maxBytes=2**20, backupCount=3)]
    if sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.setFormatter(_Masking("%(asctime)s %(levelname)s %(message)s"))
    logging.raiseExceptions = False  # a full disk must not add noise of its own
    logging.basicConfig(level=logging.WARNING, handlers=handlers)
    logging.getLogger("retinue").setLevel(logging.INFO)
