"""Shows a run as it goes, on stderr. On a terminal it also asks the requests in place."""

import os
import select
import shutil
import sys
import termios
import threading
import time
from contextlib import suppress
from typing import Any

from layered.app import decide, narration
from layered.app.follow import Follower
from layered.cli import display
from layered.contracts.markdown.text import printable, shorten
from layered.contracts.units import spoken
from layered.contracts.wire import Request
from layered.errors import LayeredError
from layered.store.workspace import Workspace

_TICK_S = 0.1
_IDLE_TICK_S = 0.5


class Live:
    def __init__(self, ws: Workspace, *, attended: bool) -> None:
        self._follower = Follower(ws)
        self._ws = self._follower.ws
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
                busy = self._follower.is_busy
                inputs = [self._stop, *[0] * bool(self._asking)]
                ready = select.select(inputs, [], [], _TICK_S if busy else _IDLE_TICK_S)[0]
                if 0 in ready:
                    self._read_answer()
            self._show()
            self._draw("")

    def _show(self) -> None:
        for task_id, event in self._follower.poll():
            entry = self._ws.ledger.get(task_id)
            is_collab = entry is not None and entry.mode == "collab"
            is_panel = entry is not None and entry.mode in ("collab", "discussion")
            if event["type"] == "dispatched" and entry:
                lane = f" (lane {event['lane']})" * (event["lane"] > 1)
                self._print(f"▶ {entry.title}{lane}", task_id, bold=True)
            elif (
                event["type"] == "poll"
                and is_collab
                and event["kind"] in ("model_done", "complete")
            ):
                self._draw("")
                display.say_markdown(event["message"], err=True)
            elif not (
                event["type"] == "asked" and self._attended and event["request"]["kind"] != "agent"
            ):
                self._event(
                    event,
                    f"{task_id} {event['agent']}"
                    if is_panel and "kind" in event and "agent" in event
                    else task_id,
                )

    def _event(self, event: dict[str, Any], source: str) -> None:
        chatter = event.get("kind") in ("text", "tool", "reasoning")
        if (text := narration.event_text(event)) and not (chatter and self._asking):
            self._print(
                text[:400] if chatter else text, source, **({"dim": True} if chatter else {})
            )

    @property
    def is_attended(self) -> bool:
        return self._attended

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
            self._draw(display.prompt_text(self._asking))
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
            self._print("\nNo more questions here; they wait in `layered inbox`.")
        elif typed.strip():
            option, _, text = typed.strip().partition(" ")
            if "reply" in self._asking.options and option != "reply":
                option, text = typed.strip(), ""
            try:
                decide.answer(self._ws, self._asking.id, option, text)
            except LayeredError as error:
                self._print(str(error))
