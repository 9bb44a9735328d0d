"""The reply that is still streaming. What the owner has been shown of it is kept here alone."""

import os
import re

from retinue.agents.core.messages import Emit, Event, Notice, Text, Thinking
from retinue.agents.core.models import Restart

_REWORDED = Notice("The reply broke off and was asked for again. It goes on in other words.")


class Draft:
    """Passes on a turn's events: nothing twice after a retry, and each reply as a paragraph."""

    def __init__(self, emit: Emit) -> None:
        self.text = ""  # of the last attempt that had anything new to show
        self._emit = emit
        self._follows_text = False
        self._attempt = {Text: "", Thinking: ""}
        self._ahead = dict(self._attempt)  # shown, and yet to be repeated by this attempt

    def hear(self, event: Event | Restart) -> None:
        match event:
            case Text(piece) | Thinking(piece):
                if piece := self._unseen(type(event), piece):
                    self._show(type(event)(piece))
            case Restart():
                for kind, heard in self._attempt.items():
                    self._attempt[kind], self._ahead[kind] = "", heard + self._ahead[kind]
            case _:
                self._emit(event)

    def end(self) -> None:
        """The reply is whole, and the next text begins another."""
        for kind in self._attempt:
            self._diverge(kind)
            self._attempt[kind] = ""
        self._follows_text, self.text = self._follows_text or bool(self.text), ""

    def _unseen(self, kind: type[Text | Thinking], piece: str) -> str:
        self._attempt[kind] += piece
        if ahead := self._ahead[kind]:
            same = len(os.path.commonprefix([ahead, piece]))  # noqa: RUF071 (these are not paths)
            self._ahead[kind], piece = ahead[same:], piece[same:]
            if self._ahead[kind] and piece:
                self._diverge(kind)
                return re.split(r"\s", self._attempt[kind].removesuffix(piece))[-1] + piece
        return piece

    def _diverge(self, kind: type[Text | Thinking]) -> None:
        if self._ahead[kind] and kind is Text:
            self._emit(_REWORDED)
        self._ahead[kind] = ""

    def _show(self, event: Text | Thinking) -> None:
        if isinstance(event, Text):
            if self._follows_text and not self.text:
                self._emit(Text("\n\n"))
            self.text = self._attempt[Text]
        self._emit(event)
