"""Settings files and the environment, layered. A bad edit keeps the last good settings."""

import contextlib
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import pydantic
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from retinue.agents.base import disk
from retinue.agents.base.editions import Kept
from retinue.agents.base.validation import explain
from retinue.agents.settings import models
from retinue.agents.settings.schema import Settings
from retinue.agents.settings.statements import Changes as Changes
from retinue.agents.settings.statements import Key, is_within
from retinue.agents.settings.statements import edit_toml as edit_toml
from retinue.ipc.wire import Json, RetinueError

# tomllib's memory grows with the square of a dotted key's length.
_ENDLESS_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){100}"""
)
_FOR_THE_HOME = ("caps.all_agents", "default_agent", "notifications.command", "telegram")
_FOR_ONE_AGENT = ("knowledge", "mcp", "peers")


class _Environment(Settings, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="RETINUE_", env_nested_delimiter="__", env_ignore_empty=True
    )

    def _providers_are_whole(self) -> Self:  # type: ignore[override]
        return self  # the files may hold the rest


def read_environment() -> Json:
    for name in os.environ:
        table, nested, _ = name.removeprefix("RETINUE_").lower().partition("__")
        if name.startswith("RETINUE_") and nested and table not in Settings.model_fields:
            raise RetinueError("settings", f"{name} is not a setting. Unset or correct it.")
        if name.startswith("RETINUE_") and table in ("mcp", "peers"):  # it would reach every agent
            raise RetinueError("settings", f"{name} belongs in an agent's agent.toml. Unset it.")
    try:
        return _Environment().model_dump(exclude_unset=True)
    except pydantic.ValidationError as error:
        problems = explain(error, variable)
    except SettingsError as error:
        problems = f"{error} (write a list as JSON)"
    raise RetinueError("settings", f"In the environment, {problems}. Unset or correct it.")


def variable(key: Sequence[str]) -> str:
    return f"RETINUE_{'__'.join(key).upper()}"


def overridden(key: Sequence[str]) -> RetinueError:
    return RetinueError(
        "refused",
        f"{variable(key)} in the daemon's environment overrides this, so nothing "
        "was changed. Unset it, run `retinue daemon stop`, and try again.",
    )


def parse_toml(text: str, file: Path) -> Json:
    try:
        if text.count(".") >= 100 and _ENDLESS_KEY.search(text):
            raise RecursionError("a key is nested 100 deep")
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise RetinueError("settings", f"{file} is not valid TOML: {error}. Correct it.") from None


def rewrite(file: Path, change: Callable[[str], str]) -> None:
    """Change a small text file, atomically. It may be a link into the owner's dotfiles."""
    file = file.resolve()
    with disk.locked(file.parent):
        old = disk.read(file)
        document = disk.document(old, str(file))
        try:
            with disk.replacing(file, old, document.encode(change(document.text))):
                pass
        except disk.Overtaken:
            raise RetinueError("conflict", f"{file} was just edited. Try again.") from None


def read_linked(file: Path) -> str:
    return disk.read_text(file, follow=True)


def merge(under: Json, over: Json) -> Json:
    merged = under | over
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(under.get(key), dict):
            merged[key] = merge(under[key], value)
    return merged


def look_up(table: Any, key: Sequence[str]) -> object:
    for name in key:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def layered(home: Json, agent: Json) -> Json:
    """An agent's settings over the home's."""
    return merge(models.inherited(home, agent), agent)


def overrides(environment: Json, agent: Json, table: Json) -> Json:
    """The part of the environment that applies to an agent, whose layered settings are `table`."""
    names = {*provider_names(table), *provider_names(environment)}
    return models.without_other_providers(environment, agent, names)


def provider_names(table: Json) -> list[str]:
    return list(providers) if isinstance(providers := table.get("providers"), dict) else []


def belongs_in(key: Key, for_agent: bool) -> str | None:
    """The other file, if only that may hold a key."""
    barred = _FOR_THE_HOME if for_agent else _FOR_ONE_AGENT
    if any(is_within(key, tuple(name.split("."))) for name in barred):
        return "config.toml" if for_agent else "an agent's agent.toml"
    return None


def misplaced(own: Json, for_agent: bool) -> Iterator[tuple[Key, str]]:
    for name in _FOR_THE_HOME if for_agent else _FOR_ONE_AGENT:
        if look_up(own, key := tuple(name.split("."))) is not None:
            yield key, f"{name} belongs in {belongs_in(key, for_agent)}"


class SettingsFile:
    """One file, over the one `below` it and under the environment."""

    def __init__(self, file: Path, environment: Json, below: "SettingsFile | None" = None) -> None:
        self.file = file
        self.problem: str | None = None
        self._environment = environment
        self._below = below
        self._loaded_from: tuple[str, Settings | None] | None = None
        self._last_read = Kept[str]()
        self._text = ""
        self._table: Json = {}
        self._settings: Settings | None = None

    def above(self, file: Path) -> "SettingsFile":
        return SettingsFile(file, self._environment, self)

    def load(self) -> Settings:
        """The settings as they are on disk now; else the last good ones, with `problem` set."""
        inherited = self._below.load() if self._below else None
        try:
            settings = self._adopt(self._read(), inherited)
        except RetinueError as error:
            if self._settings is None:
                self.problem = str(error)
                raise RetinueError("settings", str(error)) from None
            self.problem = f"{error} Until then, the last good settings apply."
            return self._adopt(self._text, inherited)
        self.problem = None
        return settings

    def check(self) -> str | None:
        """Load the file, and say what is wrong with it."""
        with contextlib.suppress(RetinueError):
            self.load()
        return self.problem

    @property
    def problems(self) -> list[str]:
        below = self._below.problems if self._below else []
        return [*below, self.problem] if self.problem else below

    def edit(self, changes: Changes) -> Settings:
        rewrite(self.file, lambda text: self._edited(text, changes)[0])
        return self.load()

    def rehearse(self, changes: Changes) -> Settings:
        """The settings that an edit would give. It raises what the edit would."""
        if self._below:
            self._below.load()
        return self._edited(read_linked(self.file), changes)[1]

    def _read(self) -> str:
        return self._last_read.get(lambda: read_linked(self.file))

    def _edited(self, text: str, changes: Changes) -> tuple[str, Settings]:
        for key, value in changes.items():
            if value is not None and look_up(self._environment, key) not in (None, value):
                raise overridden(key)
        self._validate(text)
        edited = edit_toml(text, changes)
        return edited, self._validate(edited)[1]

    def _adopt(self, text: str, inherited: Settings | None) -> Settings:
        if self._settings is None or (text, inherited) != self._loaded_from:
            self._table, self._settings = (
                self._validate(text) if text or not inherited else ({}, inherited)
            )
            self._text, self._loaded_from = text, (text, inherited)
        return self._settings

    def _validate(self, text: str) -> tuple[Json, Settings]:
        own = parse_toml(text, self.file)
        for _, problem in misplaced(own, for_agent=bool(self._below)):
            raise RetinueError("settings", f"In {self.file}, {problem}. Move it.")
        table = layered(self._below._table, own) if self._below else own
        try:
            settings = Settings.model_validate(table)
            if environment := self._environment:
                environment = overrides(environment, own, table) if self._below else environment
                settings = Settings.model_validate(merge(table, environment))
        except pydantic.ValidationError as error:
            raise RetinueError(
                "settings",
                f"In {self.file}, {explain(error)}. Correct it, by hand or with `retinue config`.",
            ) from None
        return table, settings
