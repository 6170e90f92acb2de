"""Requests: how anything asks the guardian. One survives restarts and is answered once."""

import msgspec

from layered.contracts.request_kinds import RequestKind
from layered.contracts.wire import Answer, Question, Request
from layered.state.entries import Entry
from layered.state.lines import Answered, Asked, Withdrawn
from layered.store.workspace import Workspace


def ask(ws: Workspace, task_id: str | None, question: Question) -> Request:
    """Open a request, or find the same one that is still open."""
    with ws.commit() as ledger:
        for request in ledger.requests.values():
            if request.task == task_id and request.is_same_as(question):
                return request
        values = msgspec.structs.asdict(question)
        request = Request(id=f"R-{ledger.asked + 1}", task=task_id, **values)
        ws.control.keep_answer(request.id, None)  # Left by an earlier workspace at this path.
        ws.record(Asked(request, task=task_id or ""))
        return request


def close(ws: Workspace, answer: Answer) -> None:
    request = answer.request
    ws.control.keep_answer(request.id, answer)
    ws.record(Answered(request.id, answer.option, answer.text, task=request.task or ""))


def withdraw(ws: Workspace, kind: RequestKind, task_id: str | None = None) -> None:
    """Take back the open requests of one kind, whose cause is gone."""
    with ws.commit() as ledger:
        for request in list(ledger.requests.values()):
            if request.kind == kind and task_id in (None, request.task):
                ws.record(Withdrawn(request.id, task=request.task or ""), durable=False)


def answers(ws: Workspace, entry: Entry) -> list[Answer]:
    """The answers that the task has not used yet. A journal line alone is not one."""
    return [answer for name in entry.answers if (answer := ws.control.answer(name))]
