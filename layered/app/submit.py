"""Queues tasks, for every front door."""

import os

from layered.contracts import plans
from layered.contracts.models import Task
from layered.contracts.reader import parse_task
from layered.contracts.writer import render
from layered.errors import InvalidError, LayeredError
from layered.state.lines import Source
from layered.store import records
from layered.store.records import NewTask
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date


def is_agent() -> bool:
    return bool(os.environ.get("LAYERED_ROLE"))


def from_values(ws: Workspace, task: Task) -> NewTask:
    """A task that a call described. Its mistakes are those of the call, and have no line."""
    try:
        data = render(task, ws.templates).encode()
        parse_task(data).valid("")
    except InvalidError as error:
        where = error.where if error.where.startswith("templates/") else ""
        raise LayeredError(error.problem, fix=error.fix.partition("\n")[0], where=where) from error
    return NewTask(task, data)


def from_files(ws: Workspace, files: list[tuple[bytes, str]]) -> tuple[list[NewTask], list[str]]:
    """The tasks in some files, and what their author should be told."""
    found = [(where, plans.read_plan(data, where, ws.templates)) for data, where in files]
    pieces = [(where, piece) for where, plan in found for piece in plan]
    notes = [
        f"{where}:1: warning: every item is ticked already" for where, plan in found if not plan
    ]
    known = [*ws.ledger.ended, *ws.ledger.open, *(piece.task.id or "" for _, piece in pieces)]
    for where, piece in pieces:
        plans.resolve_dependencies(piece, known, ws.templates)
        notes += [diagnostic.format(where) for diagnostic in piece.diagnostics]
    return [
        NewTask(piece.task, piece.data, f"{where}:{piece.line}") for where, piece in pieces
    ], notes


def submit(ws: Workspace, new: list[NewTask], source: Source = "command") -> list[str]:
    """All of them or none.

    Commands that are not the guardian's own will need the guardian's approval.
    """
    for item in new:
        for name in filter(None, [item.task.options.agent, *item.task.options.agents]):
            try:
                ws.settings.find_agent(name)
            except LayeredError as error:
                raise LayeredError(error.problem, fix=error.fix, where=item.where) from None
    bring_up_to_date(ws, only_saves=True)  # Lines typed earlier come first, and keep their IDs.
    source = "agent" if source == "command" and is_agent() else source
    ids = records.add(ws, new, source, vouched=source == "command")
    bring_up_to_date(ws)
    return ids
