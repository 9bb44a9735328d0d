"""`kb_query` and `kb_search`: an agent's only ways into its knowledge bases."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import Field

from retinue.agents.core.arguments import Arguments
from retinue.agents.knowledge import registry
from retinue.agents.knowledge.folders import Folders
from retinue.agents.policy.permissions import Permissions
from retinue.agents.policy.scope import Scope
from retinue.agents.tools.tool import Consent, Effects, OutsideText, Tool, typed
from retinue.agents.worker import found
from retinue.ipc.citing import CHECKED, cited

HITS = 8
RESULT_CHARS = 8000
SMALL_RESULT_CHARS = 1500


class SimpleQuery(Arguments):
    """Ask a knowledge base a question."""

    tool = "kb_query"
    kb: str
    question: str


class Query(SimpleQuery):
    """Ask a knowledge base about what its documents say. A sub-agent reads them, and sees only
    this question."""

    write: bool = Field(False, description="Let it change files, where the owner allows that")


class Search(Arguments):
    """Find passages, word for word, in one knowledge base or all. Quicker than kb_query."""

    tool = "kb_search"
    query: str
    kb: str | None = None


def tools(scope: Scope, permissions: Permissions, small: bool) -> list[Tool[Any]]:
    if not scope.settings.knowledge:
        return []
    kind, room = (SimpleQuery, SMALL_RESULT_CHARS) if small else (Query, RESULT_CHARS)
    query = typed(
        kind, partial(_query, scope), partial(_effects, scope, permissions), parallel=True
    )
    search = typed(Search, partial(_search, scope, room), partial(_reads, scope), parallel=True)
    return [_naming_bases(query, scope), _naming_bases(search, scope)]


def _naming_bases(tool: Tool[Any], scope: Scope) -> Tool[Any]:
    return tool._replace(spec=tool.spec.with_choices("kb", scope.settings.knowledge))


def _reads(scope: Scope, given: Search) -> Effects:
    if given.kb is not None:
        registry.entry(scope.settings, given.kb)
    names = scope.settings.knowledge if given.kb is None else [given.kb]
    if any(registry.is_trusted(scope.profile, name) for name in names):
        return Effects()  # it depends on what is found
    which = "bases" if given.kb is None else f"base {given.kb}"
    return Effects(reads=f"passages from the knowledge {which}")


async def _search(scope: Scope, room: int, given: Search) -> str | OutsideText:
    passages = await Folders(scope).search(given.query, given.kb, HITS)
    hits = [replace(hit, path=f"[{kb}] {hit.path}") for kb, hit in passages.hits]
    skipped = [(f"[{kb}] {path}", why) for kb, path, why in passages.skipped]
    text = found.told(found.Found(hits, skipped, passages.searched), room)[0]
    shown = [kb for kb, _ in passages.hits] + [kb for kb, _, _ in passages.skipped]
    return _unless_trusted(scope, text, "passages", shown)


def _unless_trusted(scope: Scope, text: str, what: str, bases: list[str]) -> str | OutsideText:
    for kb in dict.fromkeys(bases):
        if not registry.is_trusted(scope.profile, kb):
            return OutsideText(text, f"{what} from the knowledge base {kb}")
    return text


def _effects(scope: Scope, permissions: Permissions, given: SimpleQuery) -> Effects:
    kb, write = given.kb, isinstance(given, Query) and given.write
    folder = registry.folder(scope.profile, scope.settings, kb, write)  # refuses before asking
    summary = f"Let the knowledge base {kb} change its files: {given.question}"
    trusted = registry.is_trusted(scope.profile, kb)
    # What a trusted one holds counts as the owner's, so a change always asks; and an approval
    # from before the session was marked does not cover what outside text may prompt.
    key = f"kb:{kb}" if permissions.marked else f"kb:{kb}:unmarked"
    return Effects(
        reads=None if trusted else f"an answer from the knowledge base {kb}",
        changes=write,
        sends=folder.shell and folder.network,
        consent=Consent(key, summary, only_if_marked=not trusted) if write else None,
    )


async def _query(scope: Scope, given: SimpleQuery) -> str | OutsideText:
    folders = Folders(scope)
    answer = await folders.query(given.kb, given.question, isinstance(given, Query) and given.write)
    changed = dict.fromkeys(change.path for change in folders.changes)
    footer = {"Sources": answer.sources, "Changed": list(changed)}
    lines = [f"{label}: {', '.join(paths)}" for label, paths in footer.items() if paths]
    text = "\n\n".join([answer.text, *lines]).replace(CHECKED, "Claimed, but not checked:")
    if answer.citations:
        checked = (cited(**vars(citation)) for citation in answer.citations)
        text += "\n".join([f"\n\n{CHECKED}", *checked])
    return _unless_trusted(scope, text, "an answer", [given.kb])
