"""What a search has left out, so that a model does not take "not here" for "nowhere"."""

from retinue.agents.policy.scope import Scope
from retinue.agents.tools import peers


def elsewhere(scope: Scope) -> str:
    """Sentences to follow a search's result, each after a space."""
    bases, agents = ", ".join(scope.settings.knowledge), ", ".join(peers.within_reach(scope))
    unsearched = f" Knowledge bases were not searched: use kb_search for {bases}." * bool(bases)
    return unsearched + f" Other agents were not asked: use agent_ask for {agents}." * bool(agents)
