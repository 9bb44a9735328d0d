"""The tools for an agent's own memory and identity."""

from dataclasses import dataclass

from retinue.agents.base import secrets
from retinue.agents.base.names import identity_name
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.messages import Tool
from retinue.agents.history import search, sessions, words
from retinue.agents.history.database import Db
from retinue.agents.memory import recall
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import edits, prompt, targets
from retinue.agents.profile.files import Edit
from retinue.agents.tools.schema import bind, field, spec
from retinue.ipc.wire import RetinueError

MAX_HITS = 30
HIT_CHARS = 1200

_TARGET = field(about="memory (default), daily, shared, a note's name or an identity file's name")

READ = spec("memory_read", "Read one of your files, whole.", [], target=_TARGET)
WRITE = spec(
    "memory_write",
    "Save something for future conversations. memory is in every prompt; notes are searched.",
    ["content"],
    content=field(),
    mode=field(about="Default: append", choices=("append", "rewrite", "replace")),
    old=field(about="For replace: the exact text to replace"),
    comment=field(about="Why, for your owner"),
    target=_TARGET,
)
SIMPLE_WRITE = spec(
    "memory_write", "Save a fact that the user asks you to remember.", ["content"], content=field()
)
SEARCH = spec(
    "memory_search",
    "Search your notes and past conversations with plain words.",
    ["query"],
    query=field(),
    limit=field("integer"),
)
UPDATE_IDENTITY = spec(
    "identity_update",
    "Rewrite an identity file, whole: IDENTITY.md (your job and persona; the default), USER.md "
    "(who your owner is) or REGISTRY.md (projects, people, schedule). Others need approval.",
    ["content"],
    content=field(),
    file=field(),
)


def tools(scope: Scope, small: bool) -> list[Tool]:
    memory = _Memory(scope)
    if scope.throwaway:
        offered = [SIMPLE_WRITE] if small else [READ, WRITE, SEARCH, UPDATE_IDENTITY]
        return [bind(described, _not_available) for described in offered]
    if small:
        return [bind(SIMPLE_WRITE, memory.write)]
    return [
        bind(READ, memory.read),
        bind(WRITE, memory.write),
        bind(SEARCH, memory.search),
        bind(UPDATE_IDENTITY, memory.update_identity),
    ]


async def _not_available(**_: object) -> str:
    return "Memory and identity are not available: this agent has no profile. Go on without them."


@dataclass(frozen=True)
class _Memory:
    scope: Scope

    async def read(self, target: str = "memory") -> str:
        profile, path = self.scope.profile, await self._resolve(target)
        if targets.is_identity(path):
            file = await profile.db.run(profile.identity.read, path)
            if file.problem:
                raise RetinueError("refused", file.problem)
            saved, text = file.saved, file.screened.text
        else:
            content = await profile.db.run(profile.files.read, path)
            saved = content or ""
            text = without_hidden(saved)
        self.scope.seen[path] = saved
        return text if text.strip() else f"{path} is empty."

    async def write(
        self,
        content: str,
        mode: str | None = None,
        old: str = "",
        comment: str | None = None,
        target: str = "memory",
    ) -> str:
        path, content = await self._resolve(target), without_hidden(content)
        match mode or ("replace" if old else "append"):
            case "rewrite":
                await self._check_nothing_withheld(path)
                edit = edits.rewrite(content, self.scope.seen.get(path))
            case "replace":
                edit = edits.replace(old, content)
            case _:
                edit = edits.append(content)
        return await save(self.scope, path, edit, comment)

    async def update_identity(self, content: str, file: str = "IDENTITY.md") -> str:
        return await self.write(
            content, "rewrite", target=self.scope.profile.targets.identity(file)
        )

    async def search(self, query: str, limit: int = 10) -> str:
        scope = self.scope

        def find(db: Db) -> list[search.Hit]:
            session = sessions.get(db, scope.session or "")
            in_view = (session.id, session.summary_until)
            return recall.find(
                db, scope.profile.targets, query, min(max(limit, 1), MAX_HITS), in_view
            )

        hits = await scope.profile.db.run(find)
        for hit in hits:
            if isinstance(hit, search.MessageHit) and hit.marked:
                await scope.mark(f"a search hit from session {hit.session}")
        return "\n\n".join(_cite(hit, query) for hit in hits) or "Nothing found."

    async def _resolve(self, target: str) -> str:
        scope, profile = self.scope, self.scope.profile
        path = profile.targets.resolve(target or "memory", scope.settings.zone)
        if scope.session and identity_name(path) == "SOUL.md":
            # The prompt has a role's soul under this name, so that is the one the model means.
            role = (await profile.db.run(sessions.get, scope.session)).role
            souls, _ = await profile.db.run(profile.identity.load, ("SOUL.md",), role)
            return souls["SOUL.md"].path
        return path

    async def _check_nothing_withheld(self, path: str) -> None:
        """A rewrite would drop the owner's lines that screening keeps from the model."""
        profile = self.scope.profile
        if (
            targets.is_identity(path)
            and (await profile.db.run(profile.identity.read, path)).withheld
        ):
            raise RetinueError(
                "refused",
                f"{path} has lines that are withheld from you, so it cannot be rewritten whole. "
                "Use memory_write to append or replace.",
            )


async def save(
    scope: Scope, path: str, edit: Edit, comment: str | None = None, always_propose: bool = False
) -> str:
    """Write through the scope's rules, and tell the model what came of it."""
    written = await scope.write(path, edit, comment and secrets.mask(comment), always_propose)
    if written.change is None:
        return f"{path} already reads so."
    if written.change.status == "proposed":
        return f"Proposed as change {written.change.id}. It applies once your owner approves it."
    advice = prompt.memory_advice(written.after, scope.settings) if path == targets.MEMORY else ""
    return f"Saved to {path}.{advice}"


def _cite(hit: search.Hit, query: str) -> str:
    source = hit.path if isinstance(hit, search.NoteHit) else f"{hit.author}, session {hit.session}"
    return f"[{source}, {hit.at[:10]}]\n{without_hidden(words.excerpt(hit.text, query, HIT_CHARS))}"
