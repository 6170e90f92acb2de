"""Shows a run as it goes, on stderr. On a terminal it also asks the requests in place."""

import os
import select
import shutil
import sys
import termios
import threading
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from layered.cli import display
from layered.contracts.text import printable, shorten
from layered.contracts.units import spoken
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.guardian import decide, views
from layered.store import lines
from layered.store.workspace import Workspace

_TICK_S = 0.1
_IDLE_TICK_S = 0.5


class Live:
    def __init__(self, ws: Workspace, *, attended: bool) -> None:
        self._ws = ws.reopen()
        self._ws.refresh()
        self._since = datetime.now(UTC).isoformat()[:26]
        self._new: deque[lines.AnyLine] = deque()
        self._ws.journal.listeners.append(self._new.append)
        self._tails: dict[str, views.EventTail] = {}
        self._attended = attended
        self._redraws = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._asking: Request | None = None
        self._footer = ""
        self._stop, self._stopper = os.pipe()
        self._thread = threading.Thread(target=self._loop, name="live", daemon=True)

    def __enter__(self) -> "Live":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._stopper)
        self._thread.join()
        os.close(self._stop)

    def _loop(self) -> None:
        # A deleted workspace is for the run itself to report, and a closed terminal stops nothing.
        with suppress(LayeredError, OSError):
            ready: list[int] = []
            while self._stop not in ready:
                self._show()
                self._prompt()
                busy = any(lane.task for lane in self._ws.ledger.lanes.values())
                inputs = [self._stop, *[0] * bool(self._asking)]
                ready = select.select(inputs, [], [], _TICK_S if busy else _IDLE_TICK_S)[0]
                if 0 in ready:
                    self._read_answer()
            self._show()
            self._draw("")

    def _show(self) -> None:
        ledger = self._ws.refresh()
        while self._new:
            line = self._new.popleft()
            self._drain(line.task, line.seq)
            if isinstance(line, lines.Dispatched) and (entry := ledger.get(line.task)):
                self._print(
                    f"▶ {entry.title}" + f" (lane {line.lane})" * (line.lane > 1),
                    line.task,
                    bold=True,
                )
            elif not (
                isinstance(line, lines.Asked) and self._attended and line.request.kind != "agent"
            ):
                self._event(msgspec.to_builtins(line), line.task)
            if isinstance(line, lines.Settled):
                self._tails.pop(line.task, None)
        for lane in ledger.lanes.values():
            self._drain(lane.task or "", None)

    def _drain(self, task_id: str, until_seq: int | None) -> None:
        """Show a task's progress as far as a journal line, so that the two stay in order."""
        if not task_id:
            return
        is_new = task_id not in self._tails and until_seq  # What came before is an older story.
        tail = self._tails.setdefault(task_id, views.EventTail(self._ws, task_id))
        offset = tail.offset
        for event in tail:
            if event.get("seq", 0) >= (until_seq or self._ws.ledger.seq + 1):
                tail.offset = tail.offset if event["seq"] == until_seq else offset
                return
            offset = tail.offset
            if "seq" not in event and not is_new and str(event.get("ts")) >= self._since:
                self._event(event, task_id)

    def _event(self, event: dict[str, Any], task_id: str) -> None:
        chatter = event.get("kind") in ("text", "tool", "reasoning")
        if event.get("kind") == "reasoning" or (chatter and self._asking):
            return
        if text := display.event_text(event):
            self._print(
                text[:400] if chatter else text, task_id, **({"dim": True} if chatter else {})
            )

    def _print(self, text: str, task_id: str = "", **style: Any) -> None:
        self._draw("")
        display.say(f"{task_id} {text}".strip() if task_id else text, err=True, **style)

    def _draw(self, footer: str) -> None:
        """The last line of the terminal: what is running, or the prompt."""
        if footer != self._footer:
            clear = "\r\x1b[K" if self._redraws else "\n" * bool(self._footer)
            sys.stderr.write(clear + footer)
            sys.stderr.flush()
            self._footer = footer

    def _prompt(self) -> None:
        ledger = self._ws.ledger
        if self._asking and self._asking.id not in ledger.requests:
            self._asking = None
        if self._attended and not self._asking and (answerable := ledger.answerable()):
            self._asking = answerable[0]
            self._print(display.request_text(self._asking, with_command=False), fg="yellow")
            with suppress(termios.error):  # Keys pressed before the question are not its answer.
                termios.tcflush(0, termios.TCIFLUSH)
        if self._asking:
            options = [
                "your reply" if option == "reply" else option for option in self._asking.options
            ]
            self._draw(printable(f"{self._asking.id} [{' / '.join(options)}]: "))
        elif self._redraws:
            self._draw(self._activity())

    def _activity(self) -> str:
        from rich.cells import set_cell_size

        ledger = self._ws.ledger
        running = [ledger.open[lane.task] for lane in ledger.lanes.values() if lane.task]
        parts = [
            f"{shorten(e.title, 40)} {spoken(max(int(time.time() - e.started), 0))}"
            for e in running
        ]
        text = " · ".join(
            [*(parts or ["waiting for work"]), f"{len(ledger.open) - len(running)} queued"]
        )
        return set_cell_size(
            printable(f"… {text}"), shutil.get_terminal_size().columns - 1
        ).rstrip()

    def _read_answer(self) -> None:
        typed = os.read(0, 65536).decode(errors="replace")
        self._footer = ""
        if not self._asking:
            return
        if not typed:  # Ctrl-D: it stays in the inbox, and nothing more is asked here.
            self._attended, self._asking = False, None
            self._print("\nNo more questions here; use `layered answer`, or Ctrl-C to stop.")
        elif typed.strip():
            option, _, text = typed.strip().partition(" ")
            if "reply" in self._asking.options and option != "reply":
                option, text = typed.strip(), ""
            try:
                decide.answer(self._ws, self._asking.id, option, text)
            except LayeredError as error:
                self._print(str(error))
