"""Commands about the conversation, and what the agent knows."""

from retinue.ipc.slash.conversation import Call, Conversation
from retinue.ipc.slash.markdown import escape, quote
from retinue.ipc.wire import Json, RetinueError

TIERS = ("cheap", "medium", "expensive")
RECENT_SESSIONS = 15


def new(call: Call, chat: Conversation, _: str) -> str:
    chat.open(None)
    return "Your next message starts a new session."


def sessions(call: Call, chat: Conversation, choice: str) -> str:
    recent = call("session/list", limit=RECENT_SESSIONS)["sessions"]
    if choice:
        numbered = {str(number): session["id"] for number, session in enumerate(recent, 1)}
        session = call("session/show", session=numbered.get(choice, choice), last=1)
        chat.open(session["id"])
        last = [quote(message["text"]) for message in session["messages"] if message["text"]]
        return "\n\n".join([f"Continuing **{_title(session)}**.", *last])
    if not recent:
        return "There are no sessions yet."
    rows = [
        f"{number}. {_title(session)} `{session['id']}`{_mark(session['id'] == chat.session)}"
        for number, session in enumerate(recent, 1)
    ]
    return "\n".join([*rows, "", "`/sessions NUMBER` continues one."])


def agent(call: Call, chat: Conversation, name: str) -> str:
    if not name:
        names = [agent["name"] for agent in call("agent/list")["agents"]]
        return "\n".join(f"- `{name}`{_mark(name == chat.agent)}" for name in names)
    chat.agent = call("agent/show", name=name)["name"]
    chat.open(None)
    return f"Now talking to `{chat.agent}`, in a new session."


def model(call: Call, chat: Conversation, words: str) -> str:
    match words.lower().split():
        case []:
            choice = call("model/show")
        case [tier] if tier in TIERS:
            choice = call("model/use", tier=tier)
            chat.tier = None
        case _:
            raise RetinueError("invalid", f"The tiers are {', '.join(TIERS)}.")
    current = chat.tier or choice["tier"]
    return "\n".join(
        f"- {tier}: {escape(model)}{_mark(tier == current)}"
        for tier, model in choice["models"].items()
    )


def kb(call: Call, chat: Conversation, words: str) -> str:
    match words.split(maxsplit=1):
        case [name, question]:
            answer = call("kb/query", name=name, question=question)
            sources = ", ".join(map(escape, answer["sources"])) or "none"
            return f"{answer['text']}\n\nSources: {sources}"
        case [name]:
            bases = [call("kb/show", name=name)]
        case _:
            bases = call("kb/list")["knowledge_bases"]
    rows = [
        f"- `{base['name']}` {escape(base['path'])}  \n  "
        + escape(base["problem"] or base["description"])
        for base in bases
    ]
    return "\n".join(rows) or "There are none yet. Add one with `retinue kb add NAME PATH`."


def memory(call: Call, chat: Conversation, _: str) -> str:
    kept = call("memory/show")
    parts = [kept["text"].strip() or "Nothing is remembered yet. `/remember TEXT` adds a fact."]
    if kept["shared"].strip():
        parts += ["**Shared by all agents**", kept["shared"].strip()]
    if kept["notes"]:
        parts.append(f"**Notes:** {', '.join(map(escape, kept['notes']))}")
    return "\n\n".join(parts)


def remember(call: Call, chat: Conversation, text: str) -> str:
    if not text:
        raise RetinueError("invalid", "Say what to remember: /remember TEXT")
    call("memory/add", text=text)
    return "Remembered."


def compact(call: Call, chat: Conversation, _: str) -> str:
    if chat.session is None:
        return "There is nothing to compact yet."
    result = call("session/compact", session=chat.session)
    chat.context = None
    heading = "From now on the model gets this summary. The whole transcript stays stored."
    return "\n\n".join([heading, quote(result["summary"]), *map(escape, result["warnings"])])


def _title(session: Json) -> str:
    return escape(session["title"]) or "Untitled"


def _mark(current: bool) -> str:
    return " **(current)**" if current else ""
