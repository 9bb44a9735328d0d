"""The sub-agent: the turn loop, with the file tools here and the model on the far side of the pipe.

The daemon keeps the transcript. This side sends it only what the folder had to say.
"""

import contextlib
import os
import re
from functools import partial

from retinue.agents.core.loop import run_turn
from retinue.agents.core.messages import (
    Emit,
    Message,
    Reply,
    Tool,
    ToolResult,
    Turn,
    block_from_json,
)
from retinue.agents.worker import pipe, specs
from retinue.agents.worker.files import Files
from retinue.ipc.wire import Json, RetinueError


class _Conversation:
    def __init__(self, notes: str) -> None:
        self._notes = notes
        self._results: list[ToolResult] = []
        self.last_words = ""

    async def ask(self, emit: Emit) -> Reply:
        news = {"notes": self._notes, "results": [vars(result) for result in self._results]}
        self._notes, self._results = "", []
        reply = pipe.call("model/respond", news)
        return Reply(tuple(map(block_from_json, reply["blocks"])), reply["stop"])

    async def add(self, message: Message) -> None:
        self._results += [block for block in message.blocks if isinstance(block, ToolResult)]
        self.last_words = message.text


def answer(files: Files, question: str, tools: list[str], steps: int, small: bool) -> Json:
    async def use(name: str, given: Json) -> str:
        if name != "shell":
            return files.run(name, given)
        if not isinstance(given.get("command"), str):
            raise RetinueError("invalid", "shell needs `command` as text.")
        return str(pipe.call("shell/run", {"command": given["command"]}))

    conversation = _Conversation(_notes(files, question, small))
    known = (*specs.READING, *specs.WRITING, specs.SHELL)
    offered = [Tool(spec, partial(use, spec.name)) for spec in known if spec.name in tools]
    try:
        # Nothing in it ever suspends, so one step runs the whole turn.
        run_turn(Turn(conversation, offered, lambda event: None, steps)).send(None)
    except StopIteration as finished:
        return {"stop": finished.value, "sources": _sources(files, conversation.last_words)}
    raise AssertionError("the turn waited for an event loop")


def _notes(files: Files, question: str, small: bool) -> str:
    """What the model reads before the question. A small one cannot be relied on to search."""
    notes = []
    with contextlib.suppress(RetinueError):
        notes.append(f"STATUS.md:\n{files.run('file_read', {'path': 'STATUS.md'})}")
    unasked = files.opened.copy()
    files.opened.clear()
    if small:
        notes.append(f"Passages from the files:\n{files.run('file_search', {'query': question})}")
    files.glimpsed += unasked
    return "\n\n".join(notes)


def _sources(files: Files, text: str) -> list[str]:
    """What the model opened, and what it cites of the rest. Failing both, all that it was shown."""
    shown = dict.fromkeys(files.opened + files.glimpsed)
    names = _mentioned({*shown, *map(os.path.basename, shown)}, text)
    cited = [path for path in shown if path in names]
    for name in sorted(names - shown.keys()):
        if len(namesakes := [path for path in shown if os.path.basename(path) == name]) == 1:
            cited += namesakes
    used = dict.fromkeys(files.opened + cited or files.glimpsed)
    return [path for path in used if not path.startswith("../")]


def _mentioned(names: set[str], text: str) -> set[str]:
    """Those that stand in the text whole, and not as part of a longer name."""
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    whole = rf"(?<![\w./-])(?:\./)?({longest_first})(?![\w/-]|\.\w)"
    return names & set(re.findall(whole, text, re.ASCII))  # Chinese puts no space before a name
