"""What the supervisor tells a keeper, and what it hears back.

Both travel as marshalled tuples, which is safe because no confined code ever holds either pipe.
"""

from typing import Literal, NamedTuple


class RunPlan(NamedTuple):
    module: str  # Whose `main` to call; if empty, `argv` is executed.
    argv: list[str]
    cwd: str
    env: dict[str, str]
    scratch: str
    mark: int
    memory_bytes: int | None
    abi: int | None = None  # Of Landlock. None is a run without confinement.
    bpf: bytes = b""
    network: bool = False
    own_proc: bool = False
    system: tuple[tuple[str, int], ...] = ()  # Paths and their access; those absent are skipped.
    granted: tuple[tuple[str, int], ...] = ()


EndReason = Literal["exited", "released", "signalled", "memory"]


class KeeperReport(NamedTuple):
    ending: EndReason
    status: int
    orphans: int
