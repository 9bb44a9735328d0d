import asyncio
from pathlib import Path

from retinue.agents.knowledge import registry
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.ipc.protocol import backup as api
from retinue.ipc.wire import RetinueError


def _file(path: str) -> Path:
    if not Path(path).is_absolute() or "\0" in path:
        raise RetinueError("invalid", f"Give the absolute path of a file, not {path!r}.")
    if Path(path).is_dir():
        raise RetinueError("invalid", f"{path} is a folder. Name a file, such as work.tar.gz.")
    return Path(path)


@serves(api.EXPORT)
async def export(call: Call, params: api.Export) -> api.Exported:
    from retinue.agents.backup.export import export  # tarfile would slow every start

    file = _file(params.file)
    async with call.daemon.profiles.open(params.name) as profile:
        if file.exists() and not file.is_file():
            raise RetinueError("refused", f"{file} is not a regular file. Name one.")
        if file.exists() and not params.confirm:
            raise RetinueError("confirm", f"{file} exists, and would be replaced.")
        warnings = await export(profile, file)
        warnings += [
            f"The knowledge base {name} is in {path}, outside the agent's folder."
            for name, kb in profile.settings.load().knowledge.items()
            if not (path := registry.location(profile, kb)).is_relative_to(profile.folder.resolve())
        ]
    return api.Exported(file=str(file), bytes=file.stat().st_size, warnings=warnings)


@serves(api.RESTORE)
async def restore(call: Call, params: api.Restore) -> api.Restored:
    from retinue.agents.backup.restore import restore

    folder = await asyncio.to_thread(restore, call.daemon.home, _file(params.file), params.name)
    call.daemon.wake(folder.name)
    return api.Restored(name=folder.name, path=str(folder))
