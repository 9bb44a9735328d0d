"""Questions with buttons: approvals, which a turn waits for, and proposed changes, which keep."""

import asyncio
import json
import os

from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.telegram.markup import Span, styled
from retinue.ipc.bridges.telegram.store import Letter, Store, Thread, plain
from retinue.ipc.wire import Json

_DECISIONS = {"once": "Allow once", "session": "For this session", "deny": "Deny"}
_OUTCOMES = {"once": "Allowed once.", "session": "Allowed for this session.", "deny": "Denied."}


class Buttons:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._asked: dict[str, asyncio.Future[str]] = {}

    async def ask(self, topic: int | None, request: Json) -> str:
        """The owner's decision. The summary may abridge, so the input is shown whole."""
        spans = [styled(f"{request['agent']} asks: ", "bold"), Span(request["summary"])]
        for name, value in request["input"].items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            spans += [Span(f"\n{name}:\n"), styled(text, "pre")]
        decision = self._asked[ticket := request["id"]] = asyncio.Future()
        buttons = {label: f"{choice}:{ticket}" for choice, label in _DECISIONS.items()}
        thread = Thread(request["agent"], request["session"])
        self._store.post([Letter(spans, thread, buttons, f"approval {ticket}")], topic=topic)
        try:
            return await decision
        finally:
            del self._asked[ticket]

    async def press(self, data: str, daemon: AsyncClient) -> list[Letter]:
        match data.split(":"):
            case [choice, ticket, _] if choice in _DECISIONS:
                if (decision := self._asked.get(ticket)) and not decision.done():
                    decision.set_result(choice)
                    return [plain(_OUTCOMES[choice])]
            case ["approve" | "reject" as verdict, id, letter] if letter.isdecimal():
                if thread := self._store.thread_of_letter(int(letter)):
                    await daemon.call(f"changes/{verdict}", agent=thread.agent, id=id)
                    outcome = "applied" if verdict == "approve" else "rejected"
                    return [plain(f"Change {id} is {outcome}.")]
            case ["again", letter, _] if letter.isdecimal():
                self._store.send_again(int(letter))
                return []
        return [plain("That question is no longer open.")]


async def proposals(daemon: AsyncClient, thread: Thread) -> list[Letter]:
    """What a session has proposed, each with its diff. The store sends each only once."""
    agent, letters = thread.agent, []
    waiting = await daemon.call("changes/list", agent=agent, status="proposed")
    for change in reversed(waiting["changes"]):
        if thread.session and change["session"] == thread.session:
            id, file = change["id"], os.path.join(change["folder"] or "", change["path"])
            diff = (await daemon.call("changes/show", agent=agent, id=id))["diff"]
            spans = [
                styled(f"{agent} proposes change {id} to {file}", "bold"),
                Span(f"\nOrigin: {change['origin']}\n"),
                styled(diff, "pre"),
            ]
            buttons = {"Approve": f"approve:{id}", "Reject": f"reject:{id}"}
            letters.append(Letter(spans, thread, buttons, f"change {agent} {id} {change['at']}"))
    return letters
