"""The tools that change an agent's own memory and identity."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from retinue.agents.base import secrets
from retinue.agents.base.screening import without_hidden
from retinue.agents.core.arguments import Arguments
from retinue.agents.policy import own_words
from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.profile import edits, prompt, targets
from retinue.agents.profile.files import Written
from retinue.agents.tools.memory_read import Target, resolve
from retinue.ipc.wire import RetinueError


class SimpleWrite(Arguments):
    """Save a fact that the user asks you to remember."""

    tool = "memory_write"
    content: str = Field(description="The fact, as a whole sentence. Empty to delete `old`")


class Write(SimpleWrite):
    """Remember, correct or forget a fact, for future conversations. memory is in every prompt;
    notes are searched."""

    mode: Literal["append", "rewrite", "replace"] | None = Field(
        None, description="Default: append"
    )
    old: str = Field("", description="For replace: the exact text to replace")
    comment: str = Field("", description="Why, for your owner")
    target: Target = "memory"


class UpdateIdentity(Arguments):
    """Rewrite an identity file, whole: IDENTITY.md (your job and persona; the default), USER.md
    (who your owner is) or REGISTRY.md (projects, people, schedule). Others need approval.
    For one fact, use memory_write."""

    tool = "identity_update"
    content: str
    file: str = "IDENTITY.md"


@dataclass(frozen=True)
class Writer:
    scope: Scope
    permissions: Permissions

    async def write(self, given: Write) -> str:
        path, content = await resolve(self.scope, given.target), without_hidden(given.content)
        comment, write = secrets.mask(given.comment) or None, self.permissions.write
        match given.mode, given.old:
            case "rewrite", "":
                await self._check_nothing_withheld(path)
                written = await write(path, edits.rewrite(content, await self._seen(path)), comment)
            case "append" | None, "":
                written = await self.permissions.append(path, content, comment)
            case "replace" | None, old:
                written = await write(path, edits.replace(old, content), comment)
            case _:
                raise RetinueError("invalid", "Nothing was saved: `old` is only for mode replace.")
        if not (written.change or written.withdrawn or given.old or given.mode == "rewrite"):
            return f"That already stands in {path}, so nothing was added."
        advice = prompt.memory_advice(written.after, self.scope.settings)
        return outcome(path, written, advice if path == targets.MEMORY else "")

    async def write_simply(self, given: SimpleWrite) -> str:
        """For a small model, which is apt to save its own answer to a question as a fact."""
        if own_words.answers(given.content, self.permissions.said):
            return "Nothing was saved: the user asked a question. Answer it."
        return await self.write(Write(content=given.content))

    async def update_identity(self, given: UpdateIdentity) -> str:
        target = self.scope.profile.targets.identity(given.file)
        return await self.write(Write(content=given.content, mode="rewrite", target=target))

    async def _seen(self, path: str) -> str | None:
        """The file as the model knows it. It knows what it has proposed."""
        seen = self.scope.seen.get(path)
        proposed = (await self.permissions.proposed(path)).get(path)
        return proposed.after if proposed and proposed.before == (seen or "") else seen

    async def _check_nothing_withheld(self, path: str) -> None:
        """Refuse a rewrite that would drop the lines which screening keeps from the model."""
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


def outcome(path: str, written: Written, advice: str = "") -> str:
    """What the model is told of a write."""
    if written.withdrawn:
        return f"Withdrew change {', '.join(map(str, written.withdrawn))}. Nothing of it waits now."
    if written.change is None:
        return f"{path} already reads so."
    if written.change.status == "proposed":
        return f"Proposed as change {written.change.id}. It applies once your owner approves it."
    return f"Saved to {path}.{advice}"
