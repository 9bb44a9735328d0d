"""How each product's home is recognised, and which reader takes which of its files.

Patterns are those of `Draft.find`, and are read in order.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from retinue.agents.base.names import IDENTITY_FILES
from retinue.agents.imports import (
    documents,
    ironclaw,
    knowledge,
    schedules,
    sites,
    skills,
    transcripts,
)
from retinue.agents.imports.draft import Draft, SourceProfile
from retinue.agents.imports.source import SourceHome
from retinue.agents.imports.transcripts import Tables

Reader = Callable[[Draft, Path], None]


@dataclass(frozen=True)
class Product:
    title: str
    signs: tuple[str, ...]
    """Any one of these. One with several patterns needs them all."""
    sites: Callable[[SourceHome, str], list[SourceProfile]]
    readers: Mapping[str, Reader]
    has_workspace: bool = False
    """Whether a profile's folder is where its agent wrote, so that any Markdown there is a note."""

    def is_in(self, source: SourceHome) -> bool:
        return any(all(source.has(part) for part in sign.split()) for sign in self.signs)


_WORKSPACE: dict[str, Reader] = {
    **dict.fromkeys((*IDENTITY_FILES, "TOOLS.md", "MEMORY.md"), documents.document),
    "memory/": documents.notes,
    "daily/": documents.notes,
    "notes/": documents.notes,
    "roles/*/SOUL.md": documents.role,
    "skills/": skills.read,
    "HEARTBEAT.md": schedules.heartbeat,
}
_NANOBOT_WORKSPACE: dict[str, Reader] = {
    **_WORKSPACE,
    "memory/history.jsonl": documents.summaries,
    "cron/": schedules.jobs_with_actions,
    "sessions/*.jsonl": transcripts.log,
}

PRODUCTS = (
    Product(
        "Adjutant",
        ("adjutant.yaml",),
        sites.single,
        {
            "identity/*.md": documents.document,
            "memory/": documents.notes,
            "journal/": documents.notes,
            "skills/": skills.read,
            "knowledge_bases/registry.yaml": knowledge.registry,
            "adjutant.yaml": schedules.jobs,
        },
    ),
    Product(
        "IronClaw",
        (ironclaw.DATABASE,),
        ironclaw.sites,
        {f"/{ironclaw.DATABASE}": ironclaw.database, **_WORKSPACE, "/skills/": skills.read},
    ),
    Product(
        "OpenClaw",
        (
            *sites.OPENCLAW_SETTINGS,
            "state/openclaw.sqlite",
            "workspace/IDENTITY.md",
            "workspace-main/SOUL.md",
        ),
        sites.openclaw,
        {
            **_WORKSPACE,
            ".agents/skills/": skills.read,
            "/skills/": skills.read,
            "/agents/{name}/agent/workshop-skills/": skills.read,
            "/agents/{name}/agent/openclaw-agent.sqlite": Tables(
                "session_windows", "transcript_events", order="session_id, seq"
            ),
            "/agents/{name}/sessions/sessions.json": transcripts.index,
            "/agents/{name}/sessions/*.jsonl": transcripts.log,
            "/agents/{name}/sessions/*.jsonl.reset.*": transcripts.log,
            "/agents/{name}/sessions/**/*.jsonl.zst": transcripts.log,
            "/state/openclaw.sqlite": schedules.job_table,
            "/cron/jobs.json": schedules.jobs,
        },
        has_workspace=True,
    ),
    Product(
        "nanobot",
        ("config.json workspace/", "config.json sessions/*/*.jsonl", "workspace/SOUL.md"),
        sites.nanobot,
        {
            **_NANOBOT_WORKSPACE,
            "/sessions/**/*.jsonl": transcripts.log,
            "/cron/": schedules.jobs_with_actions,
        },
        has_workspace=True,
    ),
    Product("Anyy", ("roles/*/SOUL.md",), sites.single, _WORKSPACE),
    Product(
        "Hermes",
        (
            "memories/ SOUL.md",
            "memories/MEMORY.md",
            "memories/USER.md",
            "state.db SOUL.md",
            "state.db config.yaml",
            "profiles/*/SOUL.md",
            "cron/jobs.json SOUL.md config.yaml",
        ),
        sites.hermes,
        {
            "SOUL.md": documents.document,
            "memories/*.md": documents.entries,
            **_WORKSPACE,
            "state.db": Tables("sessions", "messages", order="rowid"),
            "sessions/*.jsonl": transcripts.log,
            "cron/jobs.json": schedules.jobs,
        },
    ),
    Product(
        "CLIver",
        ("identity.md", "agents/*/identity.md", "agents/*/memory.md", "memory.md config.yaml"),
        sites.cliver,
        {
            "identity.md": documents.document,
            "memory.md": documents.document,
            "/memory.md": documents.document,
            "skills/": skills.read,
            "/skills/": skills.read,
            "sessions/sessions.db": Tables("sessions", "turns", order="rowid"),
            "sessions/index.json": transcripts.index,
            "sessions/*.jsonl": transcripts.log,
            "tasks/*.y*ml": schedules.job,
        },
    ),
)
WORKSPACE = Product(
    "workspace",
    ("SOUL.md", "soul.md", "IDENTITY.md", "USER.md", "MEMORY.md"),
    sites.workspace,
    _NANOBOT_WORKSPACE,
    has_workspace=True,
)
"""A folder of the files that most of them share, such as one workspace alone."""
