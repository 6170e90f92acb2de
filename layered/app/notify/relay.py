"""Feeds a workspace's requests, reports and endings to its notifiers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from layered.app import requests
from layered.app.notify.notifiers import Notifiers
from layered.app.notify.outbox import Notice
from layered.app.run.summary import Summary
from layered.app.views.event_tail import Follower
from layered.app.views.narration import MARKS
from layered.contracts.markdown.text import code, shorten
from layered.errors import LayeredError
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_view import mark

_TICK_S = 0.1


@contextmanager
def relaying(ws: Workspace, warn: Callable[[str], None]) -> Iterator[Notifiers]:
    def debug(task: str, entry: dict[str, Any]) -> None:
        line = {"type": "debug", "ts": datetime.now(UTC), **entry}
        if task:
            ws.log(task, msgspec.json.encode(line) + b"\n")

    def answer(request_id: str, option: str, text: str) -> None:
        requests.answer(ws.reopen(), request_id, option, text)

    notifiers = Notifiers(ws.settings, ws.project, answer, warn, debug)
    if not ws.settings.notify:
        yield notifiers
        return
    follower = Follower(ws)
    stop = threading.Event()
    thread = threading.Thread(target=_relay, args=(follower, notifiers, stop), daemon=True)
    thread.start()
    try:
        yield notifiers
    except LayeredError as error:
        notifiers.last_words = str(error)
        raise
    finally:
        stop.set()
        thread.join()
        notifiers.close()


def summary_text(ws: Workspace, summary: Summary) -> str:
    short = [row for row in summary.rows if row.state in ("partial", "failed", "waiting")]
    rows = [f"- {MARKS[row.state]} {row.id} {row.title}" for row in short[:10]]
    waiting = [f"✋ {r.id}: {shorten(r.message, 200)}" for r in ws.ledger.requests.values()]
    parts = [" ".join(summary.counts), "\n".join(rows), *summary.notes, *waiting[:5]]
    return "\n\n".join(filter(None, parts))


def _relay(follower: Follower, notifiers: Notifiers, stop: threading.Event) -> None:
    ws = follower.ws
    stale = {request.id for request in ws.ledger.requests.values() if request.rules.is_pause}
    is_last = False
    with suppress(LayeredError):  # A workspace that is gone is for the run to report.
        while not is_last:
            is_last = stop.wait(_TICK_S if follower.is_busy else 3 * _TICK_S)
            for task, event in follower.poll():
                if event["type"] == "poll":
                    notifiers.report(task, event)
                elif event["type"] == "settled" and (entry := ws.ledger.ended.get(task)):
                    text = f"{mark(entry, ws.language)} {task} {entry.title}"
                    if entry.output:
                        text += f"\n\n{code(entry.output)}"
                    status = event["status"]
                    notifiers.post(Notice(task, status, f"layered: {task} {status}", text))
            now = ws.ledger.requests
            for name in notifiers.open - now.keys():
                notifiers.closed(name)
            for request in now.values():
                if request.id not in notifiers.open and request.id not in stale:
                    notifiers.request(request)
