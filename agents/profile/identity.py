"""Identity files as the model may see them, and roles."""

import contextlib
from dataclasses import dataclass

from retinue.agents.base import disk, names
from retinue.agents.base.screening import Screened, Withheld, screen
from retinue.agents.history.changes import OWNER
from retinue.agents.history.database import Db
from retinue.agents.profile import edits
from retinue.agents.profile.files import Files
from retinue.agents.profile.targets import DEFAULT_ROLE, TRUSTED, Targets
from retinue.agents.settings import config
from retinue.ipc.wire import RetinueError


@dataclass(frozen=True)
class IdentityFile:
    path: str
    saved: str
    screened: Screened
    exists: bool = True
    problem: str | None = None

    @property
    def name(self) -> str:
        return self.path.removeprefix("identity/")

    @property
    def withheld(self) -> tuple[Withheld, ...]:
        return self.screened.withheld

    @property
    def warnings(self) -> list[str]:
        found = [f"{self.name} was not loaded: {self.problem}"] if self.problem else []
        if self.screened.had_hidden:
            found.append(f"{self.name} has hidden characters, which were left out of the prompt.")
        return found + [
            f"{self.name} line {line.line} was withheld: it reads as an order to ignore "
            "instructions or to send secrets. If it is yours, run `retinue identity trust`."
            for line in self.withheld
        ]


Loaded = tuple[dict[str, IdentityFile], tuple[str, ...]]
"""The files for a prompt, by name and in order, and the warnings about them."""


class Identity:
    def __init__(self, targets: Targets, files: Files) -> None:
        self._targets = targets
        self._files = files

    def read(self, db: Db, path: str) -> IdentityFile:
        try:
            text = self._files.read(db, path)
            screened = screen(text or "")
            if screened.withheld:
                screened = screen(text or "", (self._files.read(db, TRUSTED) or "").split("\n"))
        except RetinueError as error:
            return IdentityFile(path, "", screen(""), problem=str(error))
        return IdentityFile(path, text or "", screened, exists=text is not None)

    def load(self, db: Db, wanted: tuple[str, ...], role: str | None) -> Loaded:
        loaded, warnings = {}, []
        paths = self._targets.identity_paths()
        if role and role != DEFAULT_ROLE:
            soul = self.read(db, self._targets.soul(role))
            if soul.exists and not soul.problem:
                loaded["SOUL.md"] = soul
            else:
                cause = soul.problem or f"{soul.name} is missing."
                warnings.append(f"The role {role} falls back to the agent's own SOUL.md: {cause}")
        files = {
            name: loaded.get(name) or self.read(db, path)
            for name, path in paths.items()
            if name in wanted or name in loaded
        }
        return files, (*warnings, *(each for file in files.values() for each in file.warnings))

    def trust(self, db: Db, paths: list[str]) -> list[IdentityFile]:
        files = [file for path in paths if (file := self.read(db, path)).withheld]
        if lines := [line.text for file in files for line in file.withheld]:
            self._files.write(db, TRUSTED, edits.append("\n".join(lines)), OWNER)
        return files

    def display_name(self, role: str) -> str:
        with contextlib.suppress(RetinueError):
            if role != DEFAULT_ROLE:
                file = self._targets.file(_role_toml(role))
                return str(config.parse_toml(disk.read_text(file), file).get("display_name", role))
        return role

    def create_role(self, db: Db, role: str, display_name: str | None, soul: str | None) -> None:
        names.check_new("role", role, [DEFAULT_ROLE, *self._targets.roles()])
        try:
            self.update_role(db, role, display_name, soul or None)
        except RetinueError:
            self._remove_folder(role)
            raise
        disk.make_folder((file := self._targets.file(self._targets.soul(role))).parent)
        file.touch(mode=0o600)

    def update_role(self, db: Db, role: str, display_name: str | None, soul: str | None) -> None:
        if display_name is not None and role == DEFAULT_ROLE:
            raise RetinueError("refused", "The default role has no display name. Create a role.")
        if soul is not None:
            self._files.write(db, self._targets.soul(role), edits.overwrite(soul), OWNER)
        if display_name is not None:
            text = config.edit_toml("", {("display_name",): display_name})
            config.rewrite(self._targets.file(_role_toml(role)), lambda _: text)

    def delete_role(self, db: Db, role: str) -> None:
        if role == DEFAULT_ROLE:
            raise RetinueError(
                "refused", "The default role is the agent's own SOUL.md. Use `identity clear`."
            )
        self._files.write(db, self._targets.soul(role), edits.overwrite(None), OWNER)
        self._targets.file(_role_toml(role)).unlink(missing_ok=True)
        if not self._remove_folder(role):
            folder = self._targets.file(_role_toml(role)).parent
            raise RetinueError("refused", f"{folder} holds other files too. Remove it by hand.")

    def _remove_folder(self, role: str) -> bool:
        try:
            self._targets.file(_role_toml(role)).parent.rmdir()
        except OSError:
            return False
        return True


def _role_toml(role: str) -> str:
    return f"identity/roles/{role}/role.toml"
