"""watch."""

import os
import select
import sys
import termios
import time
import tty
from functools import partial

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from layered.app.requests import answer
from layered.app.views import narration, queries
from layered.app.views.event_tail import Follower
from layered.cli.context import open_workspace
from layered.cli.terminal import display
from layered.cli.terminal.prompt import Prompt
from layered.contracts.markdown.text import printable
from layered.contracts.units import spoken
from layered.contracts.wire import Request
from layered.contracts.words import word
from layered.messages import _

_TICK_S = 0.25
_SHOWN = 8


def _text(text: str, style: str = "") -> Text:
    """Wrap text for display without reading it as markup, since an agent may have written it."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def _table(title: str, rows: list[list[str]]) -> Table:
    table = Table(
        title=title,
        title_justify="left",
        title_style="bold",
        show_header=False,
        box=None,
        expand=True,
    )
    for index in range(len(rows[0])):
        table.add_column(no_wrap=True, ratio=1 if index >= 3 else None)
    for row in rows:
        table.add_row(*map(_text, row))
    return table


class _Screen:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._ws = follower.ws
        self._latest: dict[str, str] = {}
        self._prompt = Prompt(0)
        self._typed: bytes | None = None  # A reply that is being written.
        self._said = ""

    def draw(self, height: int) -> RenderableType:
        for task, event in self._follower.poll():
            if text := event.get("summary") or narration.event_text(event):
                self._latest[task] = text.strip()
        found = queries.Overview(self._ws)
        self._latest = {
            lane.task: self._latest.get(lane.task, "") for lane in found.lanes if lane.task
        }
        counts = display.counts_text(found.counts)
        spent = display.usage_text(found.calls, found.usage)
        parts: list[RenderableType] = [_text(f"layered · {counts} · {spent}", "bold")]
        parts += self._question(found.requests, height)
        parts += [_text(problem.partition("\n")[0], "yellow") for problem in found.problems[:3]]
        parts += ["", _table(_("Lanes"), [self._lane(lane) for lane in found.lanes])]
        for title, rows in (
            (_("Waiting to land"), found.landing),
            (_("Queue ({count})", count=len(found.queue)), found.queue[:_SHOWN]),
            (_("Last ended"), found.recent),
        ):
            cells = [
                [r.id, r.priority, narration.state_text(r.state, r, r.reason), r.title]
                for r in rows
            ]
            if rows:
                parts += ["", _table(title, cells)]
        said = self._said or _("Next: {next}", next=found.next)
        return Group(*parts, "", _text(_("{said} · q quits", said=said), "dim"))

    def _lane(self, lane: queries.LaneView) -> list[str]:
        if not (entry := self._ws.ledger.get(lane.task or "")):
            return [str(lane.lane), _("free") if lane.executor else _("no executor"), "", "", ""]
        elapsed = spoken(int(max(time.time() - entry.started, 0)))
        name = f"{lane.lane} {lane.worker or ''}".strip()
        return [name, entry.id, elapsed, entry.title, self._latest[entry.id]]

    def _question(self, requests: list[Request], height: int) -> list[RenderableType]:
        if self._prompt.update(requests) or not self._prompt.request:
            self._typed = None
        request = self._prompt.request
        if not request:
            return []
        lines = request.message.split("\n")
        room = max(height - 12, 6)
        if len(lines) > room:
            lines = [
                *lines[:room],
                _("… {count} more lines: layered inbox", count=len(lines) - room),
            ]
        keys = "   ".join(f"[{n}] {o}" for n, o in enumerate(request.option_labels(), 1))
        if self._typed is not None:
            keys = _(
                "reply: {typed}▏ (Enter sends, Esc goes back)",
                typed=self._typed.decode(errors="ignore"),
            )
        kind = word(request.cause or request.kind)
        title = _text(
            _(
                "{id} {task} ({kind}), 1 of {count}",
                id=request.id,
                task=request.task or "",
                kind=kind,
                count=len(requests),
            )
        )
        body = Group(Text(printable("\n".join(lines))), Text(printable(keys), "bold"))
        return [Panel(body, title=title, title_align="left", border_style="yellow")]

    def press(self, key: bytes) -> bool:
        """Handle one key. Returns False if the key says to quit."""
        if self._typed is not None:
            if key in (b"\n", b"\r"):
                self._answer("reply", self._typed.decode(errors="ignore"))
            elif key in (b"\x7f", b"\b"):
                self._typed = self._typed.decode(errors="ignore")[:-1].encode()
            else:
                self._typed = None if key == b"\x1b" else self._typed + key
        elif option := self._prompt.option_for_key(key.decode(errors="ignore")):
            if option == "reply":
                self._typed = b""
            else:
                self._answer(option, "")
        else:
            return key not in (b"q", b"\x04")
        return True

    def _answer(self, option: str, text: str) -> None:
        assert self._prompt.request
        name = self._prompt.request.id
        mistake = self._prompt.submit(option, text, partial(answer, self._ws))
        self._said = mistake.problem if mistake else f"{name}: {option}"
        self._typed = None


@click.command()
def watch() -> None:
    """Show all lanes, the queue, spend and open requests, live. A number key answers a request.

    Into a pipe it prints a plain line for each event.
    """
    follower = Follower(open_workspace())
    if not (sys.stdout.isatty() and sys.stdin.isatty()):
        _print_lines(follower)
    screen = _Screen(follower)
    console = Console()
    restore = partial(termios.tcsetattr, 0, termios.TCSAFLUSH, termios.tcgetattr(0))
    click.get_current_context().call_on_close(restore)
    tty.setcbreak(0)  # Each key arrives by itself.
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(screen.draw(console.height), refresh=True)
            keys = (os.read(0, 1024) or b"q") if select.select([0], [], [], _TICK_S)[0] else b""
            if not all(screen.press(bytes([key])) for key in keys):
                return


def _print_lines(follower: Follower) -> None:
    found = queries.Overview(follower.ws)
    for lane in found.lanes:
        doing = f"{lane.task} {lane.title}" if lane.task else _("free")
        display.say(_("lane {lane}: {doing}", lane=lane.lane, doing=doing))
    for text in filter(
        None, [display.table(found.queue[:_SHOWN]), *map(display.request_text, found.requests)]
    ):
        display.say(text)
    while True:
        for task, event in follower.poll():
            if line := narration.event_text(event):
                display.say(f"{time.strftime('%H:%M:%S')} {task} {line}")
        time.sleep(_TICK_S)
