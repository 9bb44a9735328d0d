"""`kb_query`: an agent's only way into its knowledge bases."""

from functools import partial

from retinue.agents.core.messages import Tool
from retinue.agents.knowledge import registry
from retinue.agents.knowledge.folders import Folders
from retinue.agents.policy.scope import ApprovalRequest, Scope
from retinue.agents.tools.schema import bind, field, spec


def tools(scope: Scope, small: bool) -> list[Tool]:
    bases = scope.settings.knowledge
    if not bases:
        return []
    properties = {"kb": field(choices=tuple(bases)), "question": field()}
    if not small:
        properties["write"] = field("boolean", "Let it change files, where the owner allows that")
    described = spec(
        "kb_query",
        "Ask a knowledge base a question."
        + ("" if small else " A sub-agent reads its files, and sees only this question."),
        ["kb", "question"],
        **properties,
    )
    return [bind(described, partial(_query, scope), parallel=True)]


async def _query(scope: Scope, kb: str, question: str, write: bool = False) -> str:
    registry.folder(scope.profile, scope.settings, kb, write)  # refuse before asking
    if write and scope.marked:
        summary = f"Let the knowledge base {kb} change its files: {question}"
        input = {"kb": kb, "question": question, "write": True}
        await scope.permit(f"kb:{kb}", ApprovalRequest("kb_query", input, summary))
    folders = Folders(scope)
    try:
        answer = await folders.query(kb, question, write)
    finally:  # an error may quote a file too
        await scope.mark(f"an answer from the knowledge base {kb}")
    changed = dict.fromkeys(change.path for change in folders.changes)
    footer = {"Sources": answer.sources, "Changed": list(changed)}
    lines = [f"{label}: {', '.join(paths)}" for label, paths in footer.items() if paths]
    return "\n\n".join([answer.text, *lines])
