"""File and shell tools, in the agent's workspace or in the folder lent to the session."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from retinue.agents.base import disk
from retinue.agents.core.messages import Tool, ToolSpec
from retinue.agents.knowledge.folders import Folders
from retinue.agents.knowledge.workers import Folder
from retinue.agents.policy.scope import ApprovalRequest, Scope
from retinue.agents.sandbox.grants import check_grant, recheck_grant
from retinue.agents.tools.schema import bind
from retinue.agents.worker import specs
from retinue.ipc.wire import Json


def tools(scope: Scope) -> list[Tool]:
    return [
        bind(described, partial(_use, scope, described), parallel=described in specs.READING)
        for described in (*specs.READING, *specs.WRITING, specs.SHELL)
    ]


async def _use(scope: Scope, tool: ToolSpec, /, **input: object) -> str:
    writes = tool not in specs.READING
    if scope.lent and writes:
        await _get_approval(scope, tool, input)
    folder, folders = replace(_folder(scope), write=writes), Folders(scope)
    try:
        if tool is specs.SHELL:
            return await folders.shell(folder, str(input["command"]))
        return await folders.file_tool(folder, tool.name, input, undoable=bool(scope.lent))
    finally:
        if tool is not specs.FILE_WRITE:
            await scope.mark(f"the output of {tool.name}")


def _folder(scope: Scope) -> Folder:
    profile = scope.profile
    if scope.lent:
        return Folder(
            recheck_grant(Path(scope.lent), profile.home.path, profile.folder), scope.lent
        )
    disk.make_folder(workspace := profile.folder / "workspace")
    path = check_grant(workspace, profile.home.path, profile.folder)
    return Folder(path, f"the workspace of {profile.name}")


async def _get_approval(scope: Scope, tool: ToolSpec, input: Json) -> None:
    if tool is specs.SHELL:
        key, summary = "shell", f"Run in {scope.lent}: {input['command']}"
    else:
        key, summary = "write", f"Change {input['path']} in {scope.lent}"
    await scope.permit(key, ApprovalRequest(tool.name, input, summary))
