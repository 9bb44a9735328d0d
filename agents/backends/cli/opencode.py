"""The `opencode` backend: OpenCode, headless, with any provider that takes a key."""

import asyncio
import base64
import json
import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Literal

from retinue.agents.backends.base import Capabilities, Charge
from retinue.agents.backends.cli.dialect import (
    SERVER,
    TOKEN_VARIABLE,
    TOOL_TIMEOUT_MS,
    Command,
    Dialect,
    Job,
    Login,
    Reader,
    Tell,
    refused,
)
from retinue.agents.backends.failures import CallFailed
from retinue.agents.backends.receiving import new_call_id, number
from retinue.agents.core.messages import Block, Text, Thinking, ToolCall
from retinue.agents.core.models import Reply, Usage
from retinue.ipc.wire import MAX_LINE, Json, RetinueError

_KEY_VARIABLE = "RETINUE_PROVIDER_KEY"
_LINGER_SECONDS = 0.25
_STOPS: dict[str, Literal["max_tokens", "refusal"]] = {
    "length": "max_tokens",
    "content-filter": "refusal",
}
_SIGHTED = {"input": ["text", "image"], "output": ["text"]}
_OFF = """
    AUTOUPDATE CLAUDE_CODE DEFAULT_PLUGINS EXTERNAL_SKILLS FFF LSP_DOWNLOAD MODELS_FETCH
    PROJECT_CONFIG
"""
_CONFIG = {
    "permission": {"*": "deny", f"{SERVER}_*": "allow"},
    "compaction": {"auto": False, "prune": False},
    "tool_output": {"max_lines": MAX_LINE, "max_bytes": MAX_LINE},
    "share": "disabled",
    **dict.fromkeys(("lsp", "formatter", "snapshot"), False),
}


class OpenCode(Dialect):
    program = "opencode"
    package = "opencode-ai"
    prefix = f"{SERVER}_"
    capabilities = Capabilities(streaming=False, images=True, cost=True, listing=True)

    def secret_names(self, model: str) -> tuple[str, ...]:
        stem = re.sub(r"\W", "_", split_model(model)[0], flags=re.ASCII).upper()
        return f"{stem}_API_KEY", f"{stem}_BASE_URL"

    def login(self, model: str, secrets: Mapping[str, str]) -> Login:
        key, url = self.secret_names(model)
        if key not in secrets:
            raise RetinueError(
                "auth",
                f"opencode has no key for {model}: it runs confined, and cannot see your own "
                f"logins. Put {key}=… in secrets.env in the Retinue home.",
            )
        return Login(key, secrets[key], secrets.get(url))

    def command(self, job: Job) -> Command:
        server = {
            "type": "remote",
            "url": job.tools_url,
            "oauth": False,
            "headers": {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}"},
            "timeout": TOOL_TIMEOUT_MS,
        }
        # By reference: in the configuration's own text, {env:…} and {file:…} would be expanded.
        agent = {"mode": "primary", "prompt": f"{{file:{job.system.name}}}"}
        config = {"agent": {SERVER: agent}, "mcp": {SERVER: server}}
        arguments = ["run", "--pure", "--thinking", "--format=json", f"--agent={SERVER}"]
        arguments += ["--title=Retinue", f"--model={'/'.join(split_model(job.model))}"]
        arguments += [f"--session={job.resume}"] if job.resume else []
        for position, image in enumerate(job.prompt.images, 1):
            file = job.given / f"image-{position}.{image.media_type.removeprefix('image/')}"
            file.write_bytes(base64.b64decode(image.data))
            arguments.append(f"--file={file}")
        env = {
            **_configure(job.model, job.login, job.given, config),
            "XDG_DATA_HOME": str(job.state),
            "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(job.settings.max_tokens),
        }
        return Command(arguments, env, job.prompt.text.encode())

    def listing(self, model: str, login: Login, given: Path) -> Command:
        return Command(["models", "--pure"], _configure(model, login, given, {}))

    def models(self, output: str) -> list[str]:
        return [line for line in output.splitlines() if len(line.split()) == 1]

    def reader(self, tell: Tell, charges: list[Charge]) -> Reader:
        return _Reader(self.prefix, tell, charges)


def split_model(model: str) -> tuple[str, str]:
    """The provider and the name in `PROVIDER/MODEL`. A bare name is Anthropic's."""
    provider, slash, name = model.partition("/")
    return (provider, name) if slash else ("anthropic", model)


def _configure(model: str, login: Login, given: Path, more: Json) -> dict[str, str]:
    provider, name = split_model(model)
    options = {"apiKey": f"{{env:{_KEY_VARIABLE}}}"}
    if login.url:  # Anthropic's own clients add the version to its address
        options["baseURL"] = login.url.rstrip("/") + "/v1" * (provider == "anthropic")
    # Naming the model lets it use one that is newer than its catalogue. It would take such a
    # model to be blind, which none of Anthropic's is.
    known = {"modalities": _SIGHTED} if provider == "anthropic" else {}
    providers = {provider: {"options": options, "models": {name: known}}}
    config = {**_CONFIG, "enabled_providers": [provider], "provider": providers, **more}
    (file := given / "config.json").write_text(json.dumps(config))
    (given / "opencode").mkdir(0o500)  # were it writable, each run would fetch npm packages for it
    return {
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _OFF.split()},
        "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER": "1",
        "OPENCODE_CONFIG": str(file),
        "XDG_CONFIG_HOME": str(given),
        _KEY_VARIABLE: login.secret,
    }


class _Reader(Reader):
    """It prints a tool call, and its step's usage, only once the call has been answered.

    So the MCP calls themselves end a step, after a moment for those beside them to arrive, and
    for the words before them, which come by the slower way.
    """

    def __init__(self, prefix: str, tell: Tell, charges: list[Charge]) -> None:
        super().__init__(prefix, tell, charges)
        self._words: list[Block] = []
        self._calls: list[ToolCall] = []
        self._unprinted: Counter[str] = Counter()
        self._refused: list[ToolCall] = []
        self._step_reached_us = False
        self._usage = Usage()
        self._lingering: asyncio.TimerHandle | None = None

    def read(self, event: Json) -> None:
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                self.session = session
            case {"type": "text" | "reasoning" as kind, "part": {"text": str(text)}}:
                self._words.append(words := Text(text) if kind == "text" else Thinking(text))
                self._tell(words)
            case {"type": "tool_use", "part": {"tool": str(name), "state": dict(state)}}:
                self._printed(name, state.get("input"))
            case {"type": "step_finish", "part": dict(part)}:
                self._finish_step(part)
            case {"type": "error", "error": dict(error)}:
                fault, data = error.get("name"), error.get("data") or {}
                status = 400 if fault == "ContextOverflowError" else data.get("statusCode")
                self._tell(CallFailed(str(data.get("message") or fault), status))

    def identify(self, name: str, input: Json, meta: Json) -> str:
        self._calls.append(call := ToolCall(new_call_id(), name, input))
        self._unprinted[self._prefix + name] += 1
        self.close()
        self._lingering = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._hand_over)
        return call.id

    def close(self) -> None:
        if self._lingering:
            self._lingering.cancel()

    def _printed(self, name: str, input: object) -> None:
        if self._unprinted[name]:
            self._unprinted[name] -= 1
            self._step_reached_us = True
        else:
            call = ToolCall(new_call_id(), name, input if isinstance(input, dict) else {})
            self._refused.append(refused(call))

    def _finish_step(self, part: Json) -> None:
        count = partial(number, part, "tokens")
        output = count("output") + count("reasoning")
        self._usage = Usage(count("input"), output, count("cache", "read"), count("cache", "write"))
        # It gives 0 for a model whose price it does not know.
        self._charges.append(Charge(self._usage, part.get("cost") or None))
        reached_us, self._step_reached_us = self._step_reached_us, False
        turned_down, self._refused = self._refused, []
        if reached_us:
            return
        stop = _STOPS.get(part.get("reason", ""))
        if turned_down and not stop:  # or nothing would stop a model that only made such calls
            self._calls += turned_down
            self._hand_over()
        else:
            self.finished = True
            self._tell(Reply(tuple(self._words), stop or "end", self._usage))
            self._words = []

    def _hand_over(self) -> None:
        if self._calls:
            self._tell(Reply((*self._words, *self._calls), "end", self._usage))
            self._words, self._calls = [], []
