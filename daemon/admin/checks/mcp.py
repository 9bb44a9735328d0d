"""What each MCP server needs in order to start. None is started, or contacted."""

from collections.abc import Iterator

from retinue.agents.mcp.entry import Entry
from retinue.agents.mcp.pool import require_extra
from retinue.daemon.admin.checks.base import Finding, Patient
from retinue.ipc.wire import RetinueError


def check(patient: Patient) -> Iterator[Finding]:
    if not patient.home:
        return
    for folder, settings in patient.settings.items():
        for name in settings.mcp:
            try:
                require_extra(entry := Entry.read(patient.home, folder, name))
                entry.grants(settings)
            except RetinueError as error:
                yield Finding("warning", str(error), folder.name)
            else:
                yield Finding("ok", f"{entry.label} has what its entry names.", folder.name)
