"""A task that is sent again under its ID takes the place of the one that is not done."""

from layered.app.guardian import decide
from layered.app.workspace import require_guardian
from layered.dispatch import trails
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Reordered
from layered.store import records, verdicts
from layered.store.records import NewTask
from layered.store.workspace import Workspace


def can_be_replaced(entry: Entry) -> bool:
    return entry.phase in ("queued", "dispatched") or entry.status not in (None, "done")


def put_in_place(ws: Workspace, new: NewTask) -> None:
    """Queue the task with its new text. The caller holds the workspace's lock."""
    require_guardian(_("replace a task"))
    task_id = new.task.id or ""
    if ws.entry(task_id).status:
        decide.reopen(ws, ws.entry(task_id))
    else:
        verdicts.cancel(ws, ws.entry(task_id), restart=True)
    _forget_why_it_failed(ws, task_id)
    data = records.take_edit(
        ws, ws.entry(task_id), new.task, new.data, exposed=True, where=new.where
    )
    if ws.entry(task_id).attempt:  # It is to be tried again now, and not after all the others.
        others = [entry.id for entry in ws.ledger.queue() if entry.id != task_id]
        ws.record(Reordered([task_id, *others]))
    if not new.needs_approval:
        ws.control.approve(task_id, data, durable=True)


def _forget_why_it_failed(ws: Workspace, task_id: str) -> None:
    """A worker that gave up spoke of the old text."""
    trail = trails.load(ws, task_id)
    if any(not said.is_done for said in trail.account.reports):
        trail.account.reports = [said for said in trail.account.reports if said.is_done]
        trails.save(ws, task_id, trail)
