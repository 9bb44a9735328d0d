"""`agent_ask`: one agent's only way to another, and the bounds on it."""

from functools import partial
from typing import Any

from retinue.agents.core.arguments import Arguments
from retinue.agents.core.messages import Notice
from retinue.agents.policy.scope import Scope
from retinue.agents.tools.tool import Effects, Tool, typed
from retinue.ipc.wire import RetinueError

MAX_DEPTH = 2  # one who was asked may ask a third, who may not
MAX_QUESTIONS = 5  # that one turn leads to, at every depth together
QUESTION_CHARS = 8000

_NO_DAEMON = "Other agents can be asked only through the daemon, and this one runs without it."


class Ask(Arguments):
    """Ask another of your owner's agents, which has its own memory and tools, and wait for its
    answer. It sees only this question: nothing of this conversation, and no earlier question."""

    tool = "agent_ask"
    agent: str
    question: str


def tools(scope: Scope) -> list[Tool[Any]]:
    if not scope.settings.peers.ask:
        return []
    for name in sorted(set(scope.settings.peers.ask) - set(scope.profile.home.names())):
        scope.emit(Notice(f"peers.ask names {name}, but there is no such agent. Correct it."))
    if not (names := within_reach(scope)):
        return []
    tool = typed(Ask, partial(_ask, scope), partial(_effects, scope), parallel=True)
    return [tool._replace(spec=tool.spec.with_choices("agent", names))]


def within_reach(scope: Scope) -> list[str]:
    """Whom it may ask now: nobody who waits for its answer, and nobody just struck off."""
    if len(scope.askers) >= MAX_DEPTH:
        return []
    others = set(scope.profile.home.names()) - {s.profile.name for s in (*scope.askers, scope)}
    return sorted(others.intersection(scope.profile.settings.load().peers.ask))


def _effects(scope: Scope, given: Ask) -> Effects:
    """A question that cannot be put is refused here, before it marks the session."""
    if not scope.ask_peer:
        raise RetinueError("refused", _NO_DAEMON)
    if given.agent not in (names := within_reach(scope)):
        allowed = ", ".join(names) or "nobody"
        raise RetinueError(
            "refused", f"You cannot ask {given.agent[:80]!r}. You can ask {allowed}."
        )
    if scope.profile.home.paused:
        raise RetinueError("refused", "No agent can be asked until `retinue daemon resume`.")
    if not given.question.strip():
        raise RetinueError("invalid", "The question is empty. Say what you want to know.")
    if len(given.question) > QUESTION_CHARS:
        raise RetinueError("too_large", f"A question may have {QUESTION_CHARS:,} characters.")
    return Effects(reads=f"an answer from the agent {given.agent}", sends=True)


async def _ask(scope: Scope, given: Ask) -> str:
    assert scope.ask_peer, "its effects were declared"
    if scope.first.questions >= MAX_QUESTIONS:
        raise RetinueError(
            "refused", f"A turn may lead to {MAX_QUESTIONS} questions. Go on with what you have."
        )
    scope.first.questions += 1
    return await scope.ask_peer(scope, given.agent, given.question)
