"""The optional parts of an installation that commands use."""

from importlib.util import find_spec

from retinue.ipc.wire import RetinueError


def require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise RetinueError(
            "failed",
            f"This needs Retinue's extra `{extra}`. In Retinue's source folder, with the Python "
            f"that runs this command: python -m pip install '.[{extra}]' "
            "(with pipx: pipx install --force '.[all]')",
        )
