"""Slash commands, the same in every chat client: text in, Markdown out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from retinue.ipc.wire import Json, RetinueError

Call = Callable[..., Any]
"""Such as `Client.call`. It is also the place to ask the owner about a `confirm` error."""

TIERS = ("cheap", "medium", "expensive")
RECENT_SESSIONS = 15

# The word must end there, so that "/etc/hosts is empty" is a message.
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


@dataclass
class Conversation:
    """Where a client's next message goes."""

    agent: str
    session: str | None = None
    tier: str | None = None
    """Overrides the agent's tier."""
    context: float | None = None
    """The share of the model's window that the session fills, once a turn has told."""

    def open(self, session: str | None) -> None:
        self.session, self.context = session, None

    def follow(self, answer: Json) -> None:
        """Take in the result of `chat/send`."""
        self.session = answer["session"]
        if answer.get("context_tokens") and answer.get("window_tokens"):
            self.context = answer["context_tokens"] / answer["window_tokens"]


class Command(NamedTuple):
    usage: str
    summary: str
    run: Callable[[Call, Conversation, str], str]


def is_command(text: str) -> bool:
    return _COMMAND.fullmatch(text.strip()) is not None


def run(text: str, call: Call, chat: Conversation) -> str:
    match = _COMMAND.fullmatch(text.strip())
    if not match or not (command := COMMANDS.get(match[1].lower())):
        word = match[1] if match else text
        raise RetinueError("not_found", f"There is no command /{word}. /help lists them.")

    def as_agent(method: str, **params: object) -> Any:
        return call(method, agent=chat.agent, **params)

    return command.run(as_agent, chat, match[2] or "")


def _help(call: Call, chat: Conversation, _: str) -> str:
    return "\n".join(
        f"- `{f'/{name} {command.usage}'.strip()}` {command.summary}"
        for name, command in COMMANDS.items()
    )


def _new(call: Call, chat: Conversation, _: str) -> str:
    chat.open(None)
    return "Your next message starts a new session."


def _sessions(call: Call, chat: Conversation, choice: str) -> str:
    sessions = call("session/list", limit=RECENT_SESSIONS)["sessions"]
    if choice:
        numbered = {str(number): session["id"] for number, session in enumerate(sessions, 1)}
        session = call("session/show", session=numbered.get(choice, choice), last=1)
        chat.open(session["id"])
        last = [_quote(message["text"]) for message in session["messages"] if message["text"]]
        return "\n\n".join([f"Continuing **{_title(session)}**.", *last])
    if not sessions:
        return "There are no sessions yet."
    rows = [
        f"{number}. {_title(session)} `{session['id']}`{_mark(session['id'] == chat.session)}"
        for number, session in enumerate(sessions, 1)
    ]
    return "\n".join([*rows, "", "`/sessions NUMBER` continues one."])


def _agent(call: Call, chat: Conversation, name: str) -> str:
    if not name:
        names = [agent["name"] for agent in call("agent/list")["agents"]]
        return "\n".join(f"- `{name}`{_mark(name == chat.agent)}" for name in names)
    chat.agent = call("agent/show", name=name)["name"]
    chat.open(None)
    return f"Now talking to `{chat.agent}`, in a new session."


def _model(call: Call, chat: Conversation, words: str) -> str:
    match words.lower().split():
        case []:
            choice = call("model/show")
        case [tier, *rest] if tier in TIERS and rest in ([], ["confirm"]):
            try:
                choice = call("model/use", tier=tier, confirm=bool(rest))
            except RetinueError as error:
                if error.kind != "confirm":
                    raise
                return f"That tier costs much more. To use it, send `/model {tier} confirm`."
            chat.tier = None
        case _:
            raise RetinueError("invalid", f"The tiers are {', '.join(TIERS)}.")
    current = chat.tier or choice["tier"]
    return "\n".join(
        f"- {tier}: {_escape(model)}{_mark(tier == current)}"
        for tier, model in choice["models"].items()
    )


def _kb(call: Call, chat: Conversation, words: str) -> str:
    match words.split(maxsplit=1):
        case [name, question]:
            answer = call("kb/query", name=name, question=question)
            sources = ", ".join(map(_escape, answer["sources"])) or "none"
            return f"{answer['text']}\n\nSources: {sources}"
        case [name]:
            bases = [call("kb/show", name=name)]
        case _:
            bases = call("kb/list")["knowledge_bases"]
    rows = [
        f"- `{base['name']}` {_escape(base['path'])}  \n  "
        + _escape(base["problem"] or base["description"])
        for base in bases
    ]
    return "\n".join(rows) or "There are none yet. Add one with `retinue kb add NAME PATH`."


def _memory(call: Call, chat: Conversation, _: str) -> str:
    memory = call("memory/show")
    parts = [memory["text"].strip() or "Nothing is remembered yet. `/remember TEXT` adds a fact."]
    if memory["shared"].strip():
        parts += ["**Shared by all agents**", memory["shared"].strip()]
    if memory["notes"]:
        parts.append(f"**Notes:** {', '.join(map(_escape, memory['notes']))}")
    return "\n\n".join(parts)


def _remember(call: Call, chat: Conversation, text: str) -> str:
    if not text:
        raise RetinueError("invalid", "Say what to remember: /remember TEXT")
    call("memory/add", text=text)
    return "Remembered."


def _compact(call: Call, chat: Conversation, _: str) -> str:
    if chat.session is None:
        return "There is nothing to compact yet."
    result = call("session/compact", session=chat.session)
    chat.context = None
    heading = "From now on the model gets this summary. The whole transcript stays stored."
    return "\n\n".join([heading, _quote(result["summary"]), *map(_escape, result["warnings"])])


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#|~&]", r"\\\g<0>", " ".join(text.split()))


def _title(session: Json) -> str:
    return _escape(session["title"]) or "Untitled"


def _quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.strip().split("\n"))


def _mark(current: bool) -> str:
    return " **(current)**" if current else ""


COMMANDS = {
    "help": Command("", "List these commands.", _help),
    "new": Command("", "Start a new session.", _new),
    "sessions": Command("[NUMBER | ID]", "List recent sessions, or continue one.", _sessions),
    "agent": Command("[NAME]", "List the agents, or talk to another.", _agent),
    "model": Command("[TIER]", "Show the tiers, or set this agent's.", _model),
    "kb": Command("[NAME QUESTION]", "List the knowledge bases, or ask one.", _kb),
    "memory": Command("", "Show what this agent remembers.", _memory),
    "remember": Command("TEXT", "Add your own words to its memory.", _remember),
    "compact": Command("", "Send a summary in place of this session's history.", _compact),
}
