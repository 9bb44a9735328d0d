from retinue.agents.prune import prune
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.ipc.protocol import changes as api


@serves(api.PRUNE)
async def prune_history(call: Call, params: api.Prune) -> api.Pruned:
    async with call.profile(params) as profile:
        pruned = await prune(profile, call.daemon.runtime.clock.now(), params.days, params.dry_run)
    return api.Pruned.model_validate(pruned)
