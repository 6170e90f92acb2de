"""Keeps an exam in the control folder while its task is open, and then in the task's record.

A sandbox hides the control folder, so a worker cannot read the tests that it is not shown.
"""

import msgspec

from layered.contracts.exam import Exam
from layered.contracts.models import Result
from layered.contracts.phrases import phrase
from layered.store.workspace import Workspace, record_path

RECORD = "exam.json"
_LARGEST = 1 << 26


def _sealed_name(task_id: str) -> str:
    return f"exams/{task_id or 'goal'}.json"


def _record_name(ws: Workspace, task_id: str, name: str) -> str:
    if task_id:
        return record_path(task_id, name)
    return f"plans/goal-{ws.ledger.goals[''].seq}-record-{name}"


def _decoded(data: bytes | None) -> Exam:
    try:
        return msgspec.json.decode(data or b"{}", type=Exam)
    except msgspec.DecodeError:
        return Exam()


def seal(ws: Workspace, task_id: str, data: bytes) -> None:
    ws.control.disk.write(_sealed_name(task_id), data, durable=True)


def sealed(ws: Workspace, task_id: str) -> Exam:
    """The exam of an open task, or with no ID that of the root's goal. It may be empty."""
    return _decoded(ws.control.disk.data(_sealed_name(task_id), limit=_LARGEST))


def recorded(ws: Workspace, task_id: str) -> Exam:
    return _decoded(ws.disk.data(record_path(task_id, RECORD), limit=_LARGEST))


def unseal(ws: Workspace, task_id: str) -> None:
    """Move the exam to the record. Work that goes on later gets a new exam."""
    if not (exam := sealed(ws, task_id)).basis:
        return
    text = ws.templates.render("exam", exam=exam, language=ws.language)
    ws.disk.write(_record_name(ws, task_id, "exam.md"), text.encode(errors="replace"))
    if task_id:
        ws.disk.write(record_path(task_id, RECORD), msgspec.json.encode(exam), durable=True)
    ws.control.disk.remove(_sealed_name(task_id))


def hide_in(result: Result) -> None:
    """Take the exam's table out of a result that the worker may read before it tries again."""
    heading = phrase("exam", result.language)
    result.extra.sections = [one for one in result.extra.sections if one.heading != heading]
