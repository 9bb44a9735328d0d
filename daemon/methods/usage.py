from retinue.agents.history import usage
from retinue.agents.policy import spending
from retinue.agents.policy.spending import Spent
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.ipc.protocol import task as api
from retinue.ipc.wire import RetinueError


@serves(api.USAGE)
async def show(call: Call, params: api.ShowUsage) -> api.UsageReport:
    daemon = call.daemon
    rows, parts, warnings = [], [], []
    for agent in daemon.home.names() if params.all else [daemon.home.find(params.agent).name]:
        try:
            async with daemon.profiles.open(agent) as profile:
                settings = profile.settings.load()
                start = spending.midnight(daemon.runtime.clock.now(), settings, params.days - 1)
                found = await profile.db.run(usage.since, start, settings.zone)
        except RetinueError as error:
            if not params.all:
                raise
            warnings.append(f"{agent} is left out: {error}")
            continue
        for row in found:
            parts.append(spent := Spent(row.usage, spending.price(row, settings)))
            rows.append(api.UsageRow.model_validate(vars(row) | vars(spent) | {"agent": agent}))
    rows.sort(key=lambda row: row.day)
    return api.UsageReport(**vars(spending.total(parts)), rows=rows, warnings=warnings)
