"""The one prompt for requests on a terminal. `run`, `watch`, `collab` and `discuss` all use it."""

import os
import termios
import time
from contextlib import suppress

from layered.app.requests import Answering
from layered.contracts.markdown.text import printable
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.messages import _

_READING_S = 0.5  # A single key pressed this soon was meant for the request before.


class Prompt:
    """Puts one request at a time, and turns what is typed on `terminal` into its answer."""

    def __init__(self, terminal: int = 0, *, is_open: bool = True) -> None:
        self.terminal = terminal
        self.request: Request | None = None
        self.is_open = is_open  # Until Ctrl-D.
        self._shown_at = 0.0

    def update(self, requests: list[Request]) -> bool:
        """Stay with the current request while it is open. Returns whether a new one is up."""
        if self.request in requests:
            return False
        self.request = requests[0] if requests and self.is_open else None
        if self.request:
            self._shown_at = time.monotonic()
            with suppress(termios.error):  # Keys pressed before the question are not its answer.
                termios.tcflush(self.terminal, termios.TCIFLUSH)
        return self.request is not None

    def text(self) -> str:
        """The line that the answer is typed on."""
        if not self.request:
            return ""
        if self.request.kind == "choices":
            return _("Enter agrees. Or pick options, as in 1b 2c, or say what to change: ")
        labelled = zip(self.request.options, self.request.option_labels(), strict=False)
        options = [_option_text(option, label) for option, label in labelled]
        return printable(f"{self.request.id} [{' / '.join(options)}]: ")

    def read_line(self, answer: Answering) -> LayeredError | None:
        """Read a line that is ready, and answer with it. Returns what was wrong with the line."""
        typed = os.read(self.terminal, 65536).decode(errors="replace")
        if not typed:
            self.is_open = False
            self.request = None
        if self.request and self.request.kind == "choices":
            return self.submit("approve", typed.strip(), answer)
        if not self.request or not typed.strip():
            return None
        return self.submit(*_split(self.request, typed.strip()), answer)

    def option_for_key(self, key: str) -> str | None:
        """The option that a number key picks, once the guardian has had time to read it."""
        options = self.request.options if self.request else []
        if not key.isdecimal() or not 0 < int(key) <= len(options):
            return None
        option = options[int(key) - 1]
        has_been_read = time.monotonic() - self._shown_at >= _READING_S
        return option if has_been_read or option == "reply" else None

    def submit(self, option: str, text: str, answer: Answering) -> LayeredError | None:
        assert self.request
        try:
            answer(self.request.id, option, text)
        except LayeredError as error:
            return error
        return None


def _split(request: Request, line: str) -> tuple[str, str]:
    """A typed line as an option and the text after it. An option may itself be several words."""
    names = [name.casefold() for name in (*request.options, *request.option_labels())]
    first, __, rest = line.partition(" ")
    is_free_text = "reply" in request.options and first != "reply"
    if line.casefold() in names or is_free_text:
        return line, ""
    return first, rest


def _option_text(option: str, label: str) -> str:
    if option == "reply":
        return _("your reply")
    return option if label.isascii() or label == option else f"{option} {label}"
