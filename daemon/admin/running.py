"""Ending a tool the way that every `retinue` command ends."""

import os
import sys
from collections.abc import Callable

from retinue.agents.base import disk
from retinue.ipc import places
from retinue.ipc.cli import output
from retinue.ipc.wire import RetinueError


def run(tool: Callable[[], int | None]) -> int:
    try:
        return tool() or 0
    except KeyboardInterrupt:
        return places.EXIT_INTERRUPTED
    except BrokenPipeError:  # as in `retinue logs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return places.EXIT_FAILED
    except OSError as error:
        return output.fail(disk.failure(error.filename or "a file", error))
    except RetinueError as error:
        return output.fail(error)
