"""Shows a run as it goes, on stderr. On a terminal it also asks the requests in place."""

import math
import os
import select
import shutil
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from rich.cells import set_cell_size

from layered.app import requests
from layered.app.views import narration
from layered.app.views.event_tail import Follower
from layered.app.workspace import Workspace
from layered.cli.terminal import display
from layered.cli.terminal.prompt import Prompt
from layered.contracts.markdown.text import printable, shorten
from layered.contracts.request_kinds import KINDS
from layered.contracts.units import spoken
from layered.errors import LayeredError
from layered.messages import _

_TICK_S = 0.1
_IDLE_TICK_S = 0.5


class Live:
    def __init__(self, ws: Workspace, *, attended: bool) -> None:
        self._follower = Follower(ws)
        self._ws = self._follower.ws
        self._prompt = Prompt(is_open=attended)
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._footer = ""
        self._screen_lock = threading.RLock()
        self._stop, self._stopper = os.pipe()
        self._thread = threading.Thread(target=self._loop, name="live", daemon=True)

    def __enter__(self) -> "Live":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._stopper)
        self._thread.join()
        os.close(self._stop)

    def warn(self, text: str) -> None:
        """Print a warning from any thread, on a line of its own above the footer."""
        self._print(text, fg="yellow")

    def _loop(self) -> None:
        # A deleted workspace is for the run itself to report, and a closed terminal stops nothing.
        with suppress(LayeredError, OSError):
            ready: list[int] = []
            while self._stop not in ready:
                self._show()
                self._update_footer()
                busy = self._follower.is_busy
                inputs = [self._stop, 0] if self._prompt.request else [self._stop]
                ready = select.select(inputs, [], [], _TICK_S if busy else _IDLE_TICK_S)[0]
                if 0 in ready:
                    self._read_answer()
            self._show()
            self._draw("")

    def _show(self) -> None:
        for task_id, event in self._follower.poll():
            entry = self._ws.ledger.get(task_id)
            mode = entry.mode if entry else None
            is_asked = event["type"] == "asked" and self.is_attended
            is_report = event["type"] == "poll" and event["kind"] in ("model_done", "complete")
            if event["type"] == "dispatched" and entry:
                lane = _(" (lane {lane})", lane=event["lane"]) if event["lane"] > 1 else ""
                self._print(f"▶ {entry.title}{lane}", task_id, bold=True)
            elif is_report and mode == "collab":
                self._draw("")
                display.say_markdown(event["message"], err=True)
            elif is_asked and not KINDS[event["request"]["kind"]].is_pause:
                continue  # The prompt shows it.
            elif text := narration.event_text(event):
                names_agent = mode in ("collab", "discussion") and {"kind", "agent"} <= event.keys()
                source = f"{task_id} {event['agent']}" if names_agent else task_id
                if event.get("kind") not in ("text", "tool", "reasoning"):
                    self._print(text, source)
                elif not self._prompt.request:  # An agent's chatter would bury the question.
                    self._print(text[:400], source, dim=True)

    @property
    def is_attended(self) -> bool:
        return self._prompt.is_open

    def _print(self, text: str, task_id: str = "", **style: Any) -> None:
        with self._screen_lock:
            self._draw("")
            display.say(f"{task_id} {text}".strip() if task_id else text, err=True, **style)

    def _draw(self, footer: str) -> None:
        """Replace the terminal's last line, which shows what is running, or the prompt."""
        with self._screen_lock:
            if footer == self._footer:
                return
            clear = "\n" if self._footer else ""
            if self._redraws:
                clear = "\r\x1b[K"
            sys.stderr.write(clear + footer)
            sys.stderr.flush()
            self._footer = footer

    def _update_footer(self) -> None:
        prompt = self._prompt
        if prompt.update(self._ws.ledger.answerable()) and prompt.request:
            self._print(display.request_text(prompt.request, with_command=False), fg="yellow")
        if prompt.request:
            self._draw(prompt.text())
        elif self._redraws:
            self._draw(self._activity())

    def _activity(self) -> str:
        ledger = self._ws.ledger
        running = ledger.under_way()
        parts = [
            f"{shorten(e.title, 40)} {spoken(max(int(time.time() - e.started), 0))}"
            for e in running
        ]
        for name, end in dict(self._ws.countdowns or {}).items():
            if (left_s := math.ceil(end - time.monotonic())) > 0:
                parts.insert(0, _("{name} is saved, and counts in {left}s", name=name, left=left_s))
        queued = _("{count} queued", count=len(ledger.open) - len(running))
        text = printable(" · ".join([*(parts or [_("waiting for work")]), queued]))
        return set_cell_size(f"… {text}", shutil.get_terminal_size().columns - 1).rstrip()

    def _read_answer(self) -> None:
        mistake = self._prompt.read_line(partial(requests.answer, self._ws))
        self._footer = ""
        if mistake:
            self._print(str(mistake))
        if not self._prompt.is_open:
            self._print(_("\nNo more questions here; they wait in `layered inbox`."))
