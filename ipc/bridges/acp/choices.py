"""A thread's role and tier, as an editor's menus offer them."""

from acp import schema

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.slash import Conversation
from retinue.ipc.wire import Json, RetinueError


class Choices:
    def __init__(self, daemon: AsyncClient, chat: Conversation) -> None:
        self.title: str | None = None
        """Set once the session has its first message, after which its role is fixed."""
        self.wanted_role: str | None = None
        """For the first message."""
        self.confirmed = False
        """Whether the owner has agreed to the cost of the tier."""
        self._daemon = daemon
        self._chat = chat
        self._role = ""
        self._roles: dict[str, str] = {}
        self._model: Json = {}

    def forget_session(self) -> None:
        self.title = self.wanted_role = None

    async def refresh(self) -> None:
        """Other clients change these too."""
        call, agent = self._daemon.call, self._chat.agent
        self._model = await call("model/show", agent=agent)
        if self.title is not None:
            return
        session = await call("session/show", agent=agent, session=self._chat.session, last=1)
        roles = (await call("role/list", agent=agent))["roles"]
        names = {role["id"]: role["display_name"] for role in roles}
        self._role = session["role"] or "default"
        own = {self._role: names.get(self._role, self._role)}
        self._roles = own if session["messages"] else names | own
        if session["messages"]:
            self.title = session["title"]
        if self.title is not None or self.wanted_role not in self._roles:
            self.wanted_role = None

    def choose(self, option: str, value: str) -> None:
        match option:
            case "tier" if value in self._model["models"]:
                self.use_tier(None if value == self._model["tier"] else value)
            case "tier":
                raise RetinueError("invalid", f"The tiers are {', '.join(self._model['models'])}.")
            case "role" if value in self._roles:
                self.wanted_role = value if self.title is None else None
            case "role" if self.title is None:
                raise RetinueError("invalid", f"The roles are {', '.join(self._roles)}.")
            case "role":
                raise RetinueError(
                    "refused",
                    f"This session keeps its role, {self._role}. Start a new one for {value}.",
                )
            case _:
                raise RetinueError("invalid", "The options are `role` and `tier`.")

    def use_tier(self, tier: str | None) -> None:
        """None is the agent's own."""
        self.confirmed = self.confirmed and tier == self._chat.tier
        self._chat.tier = tier

    def options(self) -> list[schema.SessionConfigOptionSelect]:
        option = schema.SessionConfigSelectOption
        return [
            schema.SessionConfigOptionSelect(
                id="role",
                name="Role",
                description="Fixed by the session's first message",
                category="mode",
                current_value=self.wanted_role or self._role,
                options=[option(value=id, name=name) for id, name in self._roles.items()],
            ),
            schema.SessionConfigOptionSelect(
                id="tier",
                name="Tier",
                category="model",
                current_value=self._chat.tier or self._model["tier"],
                options=[
                    option(value=tier, name=tier.title(), description=model)
                    for tier, model in self._model["models"].items()
                ],
            ),
        ]

    def modes(self) -> schema.SessionModeState:
        """The roles again, for editors that know no options."""
        return schema.SessionModeState(
            current_mode_id=self.wanted_role or self._role,
            available_modes=[
                schema.SessionMode(id=id, name=name) for id, name in self._roles.items()
            ],
        )
