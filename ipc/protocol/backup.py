"""An agent as one archive. The paths are absolute, and on the daemon's machine."""

from retinue.ipc.protocol.base import Method, Named, Params, Shape


class Export(Named):
    file: str
    confirm: bool = False
    """Needed if the file exists; without it the error's kind is `confirm`."""


class Exported(Shape):
    file: str
    bytes: int
    warnings: list[str]
    """What the archive does not hold."""


class Restore(Params):
    file: str
    name: str | None = None
    """Unset, the name that it was exported under."""


class Restored(Shape):
    name: str
    path: str


EXPORT = Method("agent/export", Export, Exported, "Write an agent's archive.")
RESTORE = Method("agent/restore", Restore, Restored, "Bring an agent back from its archive.")
