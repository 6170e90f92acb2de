"""Queues tasks, for every front door."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from layered.app.workspace import is_agent
from layered.checks import runnable
from layered.checks.agent_report import is_present
from layered.contracts.markdown.outline import scan
from layered.contracts.models import Task
from layered.contracts.reader import parse_task
from layered.contracts.replies.documents import titles
from layered.contracts.writer import render
from layered.errors import InvalidError, LayeredError
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Source
from layered.store import records
from layered.store.records import NewTask
from layered.store.workspace import Workspace, record_path
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.system.disk import digest

__all__ = ["NewTask"]  # Front doors pass these on.

_posting = threading.Lock()  # So that one key, sent twice at once, makes one task.


def from_values(ws: Workspace, task: Task) -> NewTask:
    """Write the document of a task that options describe. Its mistakes have no line to name."""
    try:
        data = render(task, ws.templates).encode()
        parse_task(data).valid("")
    except InvalidError as error:
        where = error.where if error.where.startswith("templates/") else ""
        raise LayeredError(error.problem, fix=error.fix.partition("\n")[0], where=where) from error
    return NewTask(task, data)


def submit(
    ws: Workspace,
    new: list[NewTask],
    source: Source = "command",
    *,
    keeps_state: bool = True,
    is_typed: bool = False,
) -> list[str]:
    """Queue all of the tasks, or none.

    Commands need the guardian's approval, unless they come from the guardian's command line or
    are typed on the page (`is_typed`). A caller that holds the workspace's lock passes
    `keeps_state=False`, and updates session-state.md afterwards.
    """
    for item in new:
        for name in filter(None, [item.task.options.agent, *item.task.options.agents]):
            try:
                ws.settings.find_agent(name)
            except LayeredError as error:
                raise LayeredError(error.problem, fix=error.fix, where=item.where) from None
    if keeps_state:
        bring_up_to_date(ws, only_saves=True)  # Lines typed earlier come first, and keep their IDs.
    source = "agent" if source == "command" and is_agent() else source
    ids = records.add(ws, new, source, vouched=source == "command" or (is_typed and not is_agent()))
    if keeps_state:
        bring_up_to_date(ws)
    return ids


def one_task(text: str) -> Task:
    """Read a posted document. Two tasks in it would be taken for one with the checks of both."""
    if second := [line for line, kind in titles(scan(text)) if kind == "task"][1:]:
        fix = _("add one at a time, or use `layered add --file`")
        where = f"document:{second[0].number}"
        raise InvalidError(_("a second task begins here"), fix=fix, where=where)
    return parse_task(text).valid("document")


def missing_inputs(ws: Workspace, new: list[NewTask]) -> list[str]:
    paths = [entry.path for item in new for entry in item.task.inputs]
    return [path for path in paths if not is_present(path, [ws.project, ws.root])]


def check_advice(ws: Workspace, new: list[NewTask]) -> list[str]:
    """What is amiss with the checks, while the guardian is still there to mend it."""
    commands = [command for item in new for command in item.task.commands]
    found = [_("warning: {text}", text=one) for one in runnable.warnings_for(commands, ws.project)]
    return found + [_("hint: {text}", text=one) for one in runnable.hints_for(commands)]


def post(ws: Workspace, make: Callable[[], NewTask], body: bytes, key: str | None) -> Entry:
    """Queue a task from the API, and keep the `body` that it came in.

    A `key` that was seen before gives the same task again.
    """
    key = digest(key.encode()) if key else ""
    with _posting:
        if known := ws.refresh().keys.get(key):
            return ws.entry(known)
        (task_id,) = submit(ws, [replace(make(), key=key)], "api")
        ws.disk.write(record_path(task_id, "posted.json"), body)
    return ws.entry(task_id)


def posted_body(ws: Workspace, task_id: str) -> bytes:
    return ws.disk.data(record_path(task_id, "posted.json"), limit=1 << 23) or b""


def start_draft(ws: Workspace, title: str) -> tuple[str, bytes]:
    """A name in the workspace for a task that is about to be typed, and its first text."""
    name = f"kept/new-{time.strftime('%H%M%S')}-{os.getpid()}.md"
    return name, ws.templates.render(f"skeleton.{ws.language}", title=title).encode()


def edit_draft(
    ws: Workspace, name: str, data: bytes, edit: Callable[[Path], bool]
) -> tuple[bytes, bool]:
    """Store a draft and have it edited. Returns what was saved, and whether `edit` succeeded."""
    ws.disk.write(name, data, durable=True)
    succeeded = edit(ws.root / name)
    return ws.disk.data(name) or b"", succeeded


def drop_draft(ws: Workspace, name: str) -> None:
    ws.disk.remove(name)
