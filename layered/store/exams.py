"""Keeps an exam in the control folder while its task is open, and then in the task's record.

A sandbox hides the control folder, so a worker cannot read the tests that it is not shown.
"""

import msgspec

from layered.contracts.exam import Paper
from layered.state.entries import Entry
from layered.store import upgrade
from layered.store.workspace import Workspace, record_path

RECORD = "exam.json"
_LARGEST = 1 << 27


def _sealed_name(task_id: str) -> str:
    return f"exams/{task_id or 'goal'}.json"


def _decoded(data: bytes | None) -> Paper:
    try:
        return upgrade.paper(data or b"{}")
    except msgspec.DecodeError:
        return Paper()


def seal(ws: Workspace, task_id: str, data: bytes) -> None:
    ws.control.disk.write(_sealed_name(task_id), data, durable=True)


def sealed(ws: Workspace, task_id: str) -> Paper:
    """The exam of an open task, or with no ID that of the root's goal. It may be empty."""
    return _decoded(ws.control.disk.data(_sealed_name(task_id), limit=_LARGEST))


def recorded(ws: Workspace, task_id: str) -> Paper:
    return _decoded(ws.disk.data(record_path(task_id, RECORD), limit=_LARGEST))


def unseal(ws: Workspace, task_id: str) -> None:
    """Move the exam to the record, where the guardian can read it."""
    if not (paper := sealed(ws, task_id)).basis:
        return
    text = ws.templates.render("exam", paper=paper, language=ws.language)
    if not task_id:
        name = f"plans/goal-{ws.ledger.goals[''].seq}-record-exam.md"
        ws.disk.write(name, text.encode(errors="replace"))
    else:
        ws.disk.write(record_path(task_id, "exam.md"), text.encode(errors="replace"))
        ws.disk.write(record_path(task_id, RECORD), msgspec.json.encode(paper), durable=True)
    ws.control.disk.remove(_sealed_name(task_id))


def seal_again(ws: Workspace, task_id: str) -> None:
    """Take the exam out of the record of a task that goes on, so that its failed tests stay."""
    if data := ws.disk.data(record_path(task_id, RECORD), limit=_LARGEST):
        if not sealed(ws, task_id).basis:
            seal(ws, task_id, data)
        ws.disk.remove(record_path(task_id, "exam.md"))
        ws.disk.remove(record_path(task_id, RECORD))


def attempts_used(ws: Workspace, entry: Entry) -> int:
    """How many attempts count against an open task."""
    return entry.attempts_used - sealed(ws, entry.id).attempts_given_back(entry.attempts_before)
