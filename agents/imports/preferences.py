"""What a product's settings say of its schedules and skills. No other setting is carried over."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from retinue.agents.imports import records
from retinue.agents.imports.records import get, text
from retinue.agents.imports.report import SETTINGS
from retinue.agents.imports.source import SourceHome
from retinue.ipc.wire import Json

NOT_READ = "Folders of skills or notes that only its settings name"

_MAX_INCLUDE_DEPTH = 10


@dataclass(frozen=True)
class Preferences:
    timezone: str = ""
    """For schedules that name none."""
    heartbeat: Json = field(default_factory=dict)
    """In OpenClaw's terms."""
    skills_off: frozenset[str] = frozenset()
    skills_allowed: frozenset[str] | None = None

    def has_on(self, names: set[str]) -> bool:
        """Whether the skill that goes by these names was switched on."""
        allowed = self.skills_allowed is None or names & self.skills_allowed
        return bool(allowed) and not names & self.skills_off


def load(source: SourceHome, folder: Path, *names: str) -> object:
    """The first of these settings files that exists."""
    for file in (file for name in names for file in source.find(folder, name)):
        with source.report.attempt(source.label(file)):
            return _with_includes(source, records.load(source, file), (file,))
    return None


def hermes(source: SourceHome, folder: Path) -> Preferences:
    settings = load(source, folder, "config.yaml")
    _report_folders(source, get(settings, "skills.external_dirs"))
    for platform, names in _table(get(settings, "skills.platform_disabled")).items():
        for name in _strings(names):
            source.report.notes.add("Skills that were off in one channel", f"{name} ({platform})")
    zone = text(settings, "timezone").strip()
    return Preferences(
        "" if zone in ("null", "~") else zone,
        skills_off=frozenset(_strings(get(settings, "skills.disabled"))),
    )


def nanobot(settings: object) -> Preferences:
    beat, defaults = get(settings, "gateway.heartbeat"), get(settings, "agents.defaults")
    seconds = text(beat, "intervalS", "interval_s")
    return Preferences(
        heartbeat={"every": seconds and f"{seconds}s", "enabled": get(beat, "enabled")},
        skills_off=frozenset(_strings(get(defaults, "disabledSkills", "disabled_skills"))),
    )


def openclaw(source: SourceHome, settings: object, entry: object) -> Preferences:
    """Those of one agent, whose own `entry` overrides the defaults."""
    defaults = get(settings, "agents.defaults")
    _report_folders(source, get(settings, "skills.load.extraDirs"))
    for scope in (settings, defaults, entry):
        _report_folders(source, get(scope, "memory.search.extraPaths", "memorySearch.extraPaths"))
    beat = _table(get(defaults, "heartbeat")) | _table(get(entry, "heartbeat"))
    if hours := _table(beat.get("activeHours")):
        zone = text(hours, "timezone") or "user"
        zone = {"user": text(defaults, "userTimezone"), "local": ""}.get(zone, zone)
        beat["activeHours"] = hours | {"timezone": zone}
    switches = _table(get(settings, "skills.entries"))
    allowed = get({"own": entry, "all": defaults}, "own.skills", "all.skills")
    return Preferences(
        heartbeat=beat,
        skills_off=frozenset(name for name in switches if get(switches[name], "enabled") is False),
        skills_allowed=frozenset(_strings(allowed)) if isinstance(allowed, list) else None,
    )


def _with_includes(source: SourceHome, value: object, chain: tuple[Path, ...]) -> object:
    """Settings with each `$include` replaced by the files that it names."""
    if isinstance(value, list):
        return [_with_includes(source, each, chain) for each in value]
    if not isinstance(value, dict) or chain[-1].suffix.lower() == ".yaml":
        return value
    merged: object = {}
    for name in _strings(value.get("$include")):
        with source.report.attempt(f"{name}, which {source.label(chain[-1])} includes"):
            file = Path(os.path.normpath(chain[-1].parent / name))
            if not file.is_relative_to(source.root) or os.path.realpath(file) != str(file):
                raise ValueError("it is outside the folder, or is a link")
            if file not in source.find(file.parent, "*"):
                raise ValueError("it is missing, or holds credentials")
            if file in chain or len(chain) > _MAX_INCLUDE_DEPTH:
                raise ValueError("the includes go round in a circle, or too deep")
            source.report.left.add(SETTINGS, source.label(file))
            included = _with_includes(source, records.load(source, file), (*chain, file))
            merged = _merge(merged, included)
    own = {k: _with_includes(source, v, chain) for k, v in value.items() if k != "$include"}
    return _merge(merged, own) if own else merged


def _merge(earlier: object, later: object) -> object:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _merge(earlier.get(key), value) for key, value in later.items()}
    return earlier + later if isinstance(earlier, list) and isinstance(later, list) else later


def _report_folders(source: SourceHome, folders: object) -> None:
    for each in folders if isinstance(folders, list) else [folders]:
        if path := each if isinstance(each, str) else text(each, "path"):
            source.report.left.add(NOT_READ, path)


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> list[str]:
    listed = value if isinstance(value, list) else [value]
    return [each.strip() for each in listed if isinstance(each, str)]
