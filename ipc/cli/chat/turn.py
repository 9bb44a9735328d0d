"""One turn as the command line runs it: shown as it goes, and cancelled by Ctrl-C."""

import signal

from retinue.ipc.cli import ask
from retinue.ipc.cli.chat.view import View
from retinue.ipc.cli.context import Cli
from retinue.ipc.wire import Json, RetinueError


def take_turn(cli: Cli, view: View, params: Json) -> Json:
    """The result of `chat/send`. A confirmation is kept in `params`, for the caller's next turn."""
    cli.connect()
    try:
        return _Turn(cli, view).run(params)
    except RetinueError as error:
        if error.kind != "confirm":
            raise
        cli.confirm(str(error))
    params["confirm"] = True
    return _Turn(cli, view).run(params)


class _Turn:
    """The first Ctrl-C asks the daemon to cancel, and the answer still comes. A second gives up."""

    def __init__(self, cli: Cli, view: View) -> None:
        self._client = cli.client
        self._view = view
        self._id: str | None = None
        self._interrupted = False

    def run(self, params: Json) -> Json:
        client = self._client
        callbacks = client.on_event, client.on_approval
        client.on_event = self._on_event
        client.on_approval = self._on_approval if client.on_approval else None
        handler = signal.signal(signal.SIGINT, self._on_interrupt)
        try:
            with self._view:
                answer: Json = client.call("chat/send", **params)
        finally:
            signal.signal(signal.SIGINT, handler)
            client.on_event, client.on_approval = callbacks
        return answer

    def _on_event(self, event: Json) -> None:
        if self._id is None:
            self._id = event.get("turn")
            self._cancel_if_asked()
        self._view.show(event)

    def _on_approval(self, request: Json) -> str:
        if self._interrupted:
            return "deny"
        with self._view.paused():
            return ask.approval(request)

    def _on_interrupt(self, *_: object) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
        self._cancel_if_asked()

    def _cancel_if_asked(self) -> None:
        if self._interrupted and self._id:
            self._client.cancel(self._id)
