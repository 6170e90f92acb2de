"""What the guardian does to a task: cancel, retry, accept or delete it."""

import time

from layered.app.workspace import require_guardian
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result
from layered.contracts.writer import render
from layered.dispatch import local
from layered.errors import InvalidError, LayeredError
from layered.git import worktrees
from layered.state.entries import Entry
from layered.state.lines import Accepted, Hidden, Retried
from layered.store import lanes, requests
from layered.store.workspace import Workspace, record_path
from layered.strategic.session_state.state_file import bring_up_to_date

_CANCEL_WAIT_S = 15


def cancel(ws: Workspace, task_id: str) -> Entry:
    """Cancel a task, and wait until its processes are gone or its executor seems stuck."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status:
            raise InvalidError(f"{entry.id} has ended already: {entry.status}")
        lanes.cancel(ws, entry)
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
        paused = [r for r in ledger.requests_of(entry.id) if r.rules.is_pause]
        if entry.status is None and not paused:
            raise InvalidError(f"{entry.id} has not ended: it is {ledger.states()[entry.id]}")
        if entry.status == "done":
            raise InvalidError(f"{entry.id} is done", fix="add a new task for more work")
        requests.withdraw(ws, "agent", entry.id)
        if entry.status:
            ws.record(Retried(task=entry.id))
    bring_up_to_date(ws, wait=False)
    return entry


def accept(ws: Workspace, task_id: str) -> Entry:
    """Count a task as done on the guardian's word. Its result keeps the verdict, and says so."""
    require_guardian("accept a task")
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status not in ("partial", "failed"):
            state = entry.status or "not finished"
            raise InvalidError(f"{entry.id} is {state}, so there is no verdict to overrule")
        branch = worktrees.branch_of(entry.id)
        if (
            entry.base
            and (work := worktrees.resolve(ws.project, branch))
            and not worktrees.contains(
                ws.project, worktrees.tip(ws.project, entry.onto) or "", work
            )
        ):
            problem = (
                f"the work of {entry.id} is on {branch}, where its dependants would not see it"
            )
            raise InvalidError(problem, fix=f"run `git merge {branch}` first")
        path = record_path(entry.id, "result.md")
        parsed = parse_result(ws.disk.data(path) or b"")
        if not parsed.errors:
            result = parsed.document
            result.extra.fields[phrase("accepted", result.language)] = time.strftime(
                "%Y-%m-%d %H:%M"
            )
            ws.disk.write(path, render(result, ws.templates).encode(), durable=True)
        ws.record(Accepted(task=entry.id))
    bring_up_to_date(ws, wait=False)
    return entry


def delete(ws: Workspace, task_id: str) -> None:
    """Withdraw a task that is not running, and hide it from the API. Its record stays."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.phase not in ("queued", "ended"):
            raise LayeredError("the task is running", fix="cancel it first")
        if entry.phase == "queued":
            lanes.cancel(ws, entry)
        ws.record(Hidden(task=entry.id))
