"""Archives and repair. The paths are absolute, and on the daemon's machine."""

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
    advice: str | None = None
    """What restoring it will take, if it is larger than the settings allow."""


class Restore(Params):
    file: str
    name: str | None = None
    """Unset, the name that it was exported under."""
    replace: bool = False
    """Take the place of an agent of that name."""
    confirm: bool = False
    """Needed if an agent would be replaced; without it the error's kind is `confirm`."""


class Restored(Shape):
    name: str
    path: str
    replaced: str | None = None
    """Where the folder of the agent that it replaced now is."""
    warnings: list[str]


class Repaired(Shape):
    name: str
    saved: dict[str, int]
    """The rows that could be read, by table."""
    lost: list[str]
    original: str | None
    """Where the damaged database now is. Unset if it was sound, and so was left alone."""


EXPORT = Method("agent/export", Export, Exported, "Write an agent's archive.")
RESTORE = Method("agent/restore", Restore, Restored, "Bring an agent back from its archive.")
REPAIR = Method("agent/repair", Named, Repaired, "Save all that is readable in a damaged database.")
