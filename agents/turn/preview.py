"""What a session's next request would hold, worked out with no model and nothing stored."""

from dataclasses import dataclass, replace

from retinue.agents.core.messages import Event, Notice
from retinue.agents.core.models import Request
from retinue.agents.history import sessions
from retinue.agents.history.database import Db
from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import prompt
from retinue.agents.tools import toolbox
from retinue.agents.turn import view


@dataclass(frozen=True)
class Preview:
    parts: list[prompt.Part]
    request: Request
    warnings: list[str]


async def build(scope: Scope, session: str | None, role: str | None) -> Preview:
    profile, settings = scope.profile, scope.settings
    role = profile.targets.check_role(role) if role else settings.identity.role

    def rehearse(db: Db) -> view.View:
        if (id := session) is None:
            sessions.create(db, id := sessions.new_id(), "", scope.origin, role)
        elif not profile.is_claimed(id):
            sessions.settle(db, id)
        opened = view.load(db, profile, settings, id)
        db.rollback()
        return opened

    opened = await profile.db.run(rehearse)
    small = scope.runtime.backend_name(settings) == "local"
    parts = opened.sources.parts(opened.snapshot.taken, small)
    system = prompt.join(parts)
    said: list[Event] = []
    offered = await toolbox.offer(
        replace(scope, emit=said.append),
        Permissions(scope, opened.session),
        opened.sources.skills,
        small,
    )
    tools = offered.specs
    model = getattr(settings.model, settings.model.tier)
    if view.prefix_of(model, system, tools) != opened.session.prefix:
        opened.session = replace(opened.session, thinking_from=max(opened.messages, default=0) + 1)
    warnings = [*profile.settings.problems, *opened.sources.warnings]
    warnings += [event.text for event in said if isinstance(event, Notice)]
    images = scope.runtime.likely_backend(settings).capabilities.images
    return Preview(parts, Request(system, opened.history(images), tools), warnings)
