"""Whether each model in use could answer. No token is spent, and nothing is downloaded."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

import httpx2
from socksio import SOCKSError

from retinue.agents.backends.anthropic import hosted
from retinue.agents.backends.anthropic.failures import CallFailed
from retinue.agents.backends.anthropic.hosted import API_KEY, BASE_URL
from retinue.agents.backends.cli.backend import CliBackend
from retinue.agents.backends.local import obtain, store
from retinue.agents.backends.pool import DIALECTS, secret_names
from retinue.agents.base import proxies
from retinue.agents.policy.runtime import Runtime
from retinue.agents.settings.schema import Settings
from retinue.daemon.admin.checks import daemon
from retinue.daemon.admin.checks.base import NEEDS_SETTINGS, Finding, Patient, failure
from retinue.ipc.wire import RetinueError

PATIENCE = 5
_UNSEEN_KEY = f"Only the daemon has the key. To have it tested, set {API_KEY} here too."


def check(patient: Patient) -> Iterator[Finding]:
    if not (home := patient.home) or (patient.folders and not patient.settings):
        yield NEEDS_SETTINGS
        return
    runtime = Runtime(home)
    secrets = home.secrets(API_KEY, BASE_URL)
    only_in_daemon = API_KEY not in secrets and daemon.has_key(patient)
    trials: dict[object, Callable[[], Finding]] = {}  # Agents mostly share a model.
    for settings in patient.settings.values() or [home.settings.load()]:
        unset = "anthropic" if only_in_daemon else runtime.backend_name(settings)
        model = getattr(settings.model, settings.model.tier)
        match settings.model.backend or unset:
            case "anthropic" if only_in_daemon:
                trials[API_KEY] = partial(Finding, "skipped", _UNSEEN_KEY)
            case "anthropic":
                trials[model] = partial(_hosted, settings, model, secrets)
            case "local":
                trials[settings.local.models] = partial(_local, settings.local.models, home.path)
            case name:
                given = home.secrets(*secret_names(name, settings))
                cli = CliBackend(DIALECTS[name], runtime.supervisor, settings, given)
                trials[name, settings.cli] = partial(_program, cli)
                trials[name, model] = partial(_login, cli, model, only_in_daemon)
    for trial in trials.values():
        try:
            yield trial()
        except RetinueError as error:
            yield failure(error)


def _program(backend: CliBackend) -> Finding:
    program = backend.program()
    version = asyncio.run(program.version())
    return Finding("ok", f"{program.file} runs confined, and is version {version}.")


def _login(backend: CliBackend, model: str, key_is_in_daemon: bool) -> Finding:
    try:
        login = backend.login(backend.settings.model.tier)
    except RetinueError:
        if key_is_in_daemon and API_KEY in backend.dialect.secret_names(model):
            return Finding("skipped", _UNSEEN_KEY)
        raise
    if login.name == API_KEY:
        return _hosted(backend.settings, model.removeprefix("anthropic/"), backend.secrets)
    return Finding(
        "skipped", f'{login.name} is set, but only a message tests it. Try `retinue chat "Hello"`.'
    )


def _hosted(settings: Settings, model: str, secrets: Mapping[str, str]) -> Finding:
    backend = hosted.HostedBackend(hosted.Clients(), settings.model, secrets)
    url, key = backend.url(), backend.key()
    try:
        _look_up(model, url, key)
    except CallFailed as failed:
        if failed.status == 404 and url.rstrip("/") != hosted.DEFAULT_URL:
            return Finding(
                "warning",
                f"The server at {BASE_URL} does not describe {model}, so the key is untested. "
                'Try `retinue chat "Hello"`.',
            )
        failed = replace(failed, detail=failed.detail.replace(key, "…"))
        error = failed.explain(model, f"Check the network and {BASE_URL}.")
        return Finding("warning", str(error)) if failed.status == 429 else failure(error)
    return Finding("ok", f"The API accepts the key, and knows {model}.")


def _look_up(model: str, url: str, key: str) -> None:
    """Not through the SDK, whose import takes longer than all the checks together."""
    try:
        response = httpx2.get(
            f"{url.rstrip('/')}/v1/models/{quote(model, safe='')}",
            headers={"x-api-key": key, "anthropic-version": "2023-06-01"},
            timeout=PATIENCE,
            **proxies.client_options(url),
        )
    except httpx2.InvalidURL:
        raise RetinueError("settings", f"{BASE_URL} is not a URL. Correct it.") from None
    except httpx2.TimeoutException:
        raise CallFailed(f"no answer{proxies.route(url)} within {PATIENCE} s") from None
    except (httpx2.HTTPError, SOCKSError) as error:
        raise CallFailed(f"the connection{proxies.route(url)} failed: {error}") from None
    status = response.status_code
    try:
        body = response.json()
    except ValueError:
        raise CallFailed(f"status {status}, and not JSON", status) from None
    if not response.is_success:
        raise CallFailed.from_body(body, status)


def _local(entries: tuple[str, ...], home: Path) -> Finding:
    try:
        obtain.require_extra()
    except RetinueError as error:
        return Finding("failed", str(error))
    sources = [store.locate(entry, home) for entry in entries]
    for source in sources:
        if os.path.isfile(source.path):
            return Finding("ok", f"The local model {source.name} is at {source.path}.")
    for source in sources:
        if source.repo:
            advice = f"{source.name} is not downloaded yet. Run `retinue chat` while online."
            return Finding("warning", advice)
    return Finding("failed", f"There is no file {sources[0].path}. Correct local.models.")
