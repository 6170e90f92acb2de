"""What the guardian does to a task: cancel, retry, accept or delete it."""

import time

from layered.app.workspace import require_guardian
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result
from layered.contracts.request_kinds import EVERY_AGENT
from layered.contracts.words import word
from layered.contracts.writer import render
from layered.dispatch import local
from layered.errors import InvalidError, LayeredError
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Accepted, Hidden, Retried, Withdrawn
from layered.store import verdicts
from layered.store.workspace import Workspace, record_path
from layered.strategic.session_state.state_file import bring_up_to_date

_CANCEL_WAIT_S = 15


def cancel(ws: Workspace, task_id: str) -> Entry:
    """Cancel a task, and wait until its processes are gone or its executor seems stuck."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status:
            raise InvalidError(
                _("{id} has ended already: {status}", id=entry.id, status=word(entry.status))
            )
        verdicts.cancel(ws, entry)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while (entry := ws.entry(entry.id)).lane and time.monotonic() < deadline:
        local.recover_if_dead(ws, entry.lane)
        time.sleep(0.05)
        ws.refresh()
    bring_up_to_date(ws, wait=False)
    return entry


def retry(ws: Workspace, task_id: str) -> Entry:
    with ws.commit() as ledger:
        entry = ws.entry(task_id)
        pauses = [r for r in ledger.requests.values() if r.rules.is_pause]
        paused = [r for r in pauses if r.task == entry.id or r.subject == EVERY_AGENT]
        if entry.status is None and not paused:
            raise InvalidError(
                _(
                    "{id} has not ended: it is {states}",
                    id=entry.id,
                    states=word(ledger.states()[entry.id]),
                )
            )
        if entry.status == "done":
            raise InvalidError(
                _("{id} is done", id=entry.id), fix=_("add a new task for more work")
            )
        for request in paused:
            ws.record(Withdrawn(request.id, task=request.task or ""), durable=False)
        if entry.status:
            ws.record(Retried(task=entry.id))
    bring_up_to_date(ws, wait=False)
    return entry


def accept(ws: Workspace, task_id: str) -> Entry:
    """Count a task as done on the guardian's word, and land its work if that is on a branch.

    No check runs. The result keeps its verdict, and says that it was accepted.
    """
    require_guardian(_("accept a task"))
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status not in ("partial", "failed"):
            state = word(entry.status) if entry.status else _("not finished")
            raise InvalidError(
                _("{id} is {state}, so there is no verdict to overrule", id=entry.id, state=state)
            )
        landed = None
        if entry.branch:
            from layered.strategic.landing.accepting import land_unchecked

            landed = land_unchecked(ws, entry)
        path = record_path(entry.id, "result.md")
        parsed = parse_result(ws.disk.data(path) or b"")
        if not parsed.errors:
            result = parsed.document
            now = time.strftime("%Y-%m-%d %H:%M")
            result.extra.fields[phrase("accepted", result.language)] = now
            ws.disk.write(path, render(result, ws.templates).encode(), durable=True)
        ws.record(Accepted(landed, task=entry.id))
    bring_up_to_date(ws, wait=False)
    return ws.entry(task_id)


def delete(ws: Workspace, task_id: str) -> None:
    """Withdraw a task that is not running, and hide it from the API. Its record stays."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.phase not in ("queued", "ended"):
            raise LayeredError(_("the task is running"), fix=_("cancel it first"))
        if entry.phase == "queued":
            verdicts.cancel(ws, entry)
        ws.record(Hidden(task=entry.id))
