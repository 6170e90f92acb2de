"""A check that a person typed without its `$ ` is taken or asked about, and never dropped."""

import shutil

from layered.contracts import patch
from layered.contracts.models import Criterion, Task
from layered.contracts.plans.checks import is_check
from layered.contracts.reader import parse_task
from layered.contracts.readers.commands import Loose, loose_commands, program_of
from layered.contracts.wire import Question
from layered.messages import _
from layered.state.lines import Source, Withdrawn
from layered.store import requests
from layered.store.workspace import Workspace

BY_A_PERSON: tuple[Source, ...] = ("command", "lane", "queue")


def _found_in(data: bytes) -> list[Loose]:
    return list(loose_commands(patch.Patch(data, "task").reading.outline))


def marked(ws: Workspace, task: Task, data: bytes, agreed: str = "") -> tuple[Task, bytes]:
    """Mark as checks the project's own, those of a known runner, and the one that is `agreed`."""
    known = ws.settings.checks.of_the_project
    taken = [
        one
        for one in _found_in(data)
        if one.command == agreed or (one.is_meant and is_check(one.command, known))
    ]
    if not taken:
        return task, data
    text = patch.Patch(data, "task")
    for one in (one for one in taken if one.typed):
        text.substitute(one.line, one.typed, one.marked_up)
    there = parse_task(text.encode()).document.commands
    missing = dict.fromkeys(one.command for one in taken if one.command not in there)
    data = patch.add_criteria(text.encode(), [Criterion(command=one) for one in missing])
    return parse_task(data).document, data


def _doubtful(data: bytes) -> list[str]:
    task = parse_task(data).document
    found = []
    for one in _found_in(data):
        if one.is_a_mention:
            is_doubtful = is_check(one.command) and task.options.tests != "first"
        else:
            is_doubtful = one.is_plain or bool(shutil.which(program_of(one.command)))
        if is_doubtful and one.command not in task.commands:
            found.append(one.command)
    return found


def ask_about(ws: Workspace, task_id: str, data: bytes, before: bytes = b"") -> None:
    """Hold a task for each new command that may be meant as a check, and may as well do harm."""
    doubtful, earlier = _doubtful(data), _doubtful(before)
    for request in ws.ledger.requests_of(task_id):
        if request.kind == "loose_check" and request.subject not in doubtful:
            ws.record(Withdrawn(request.id, task=task_id))
    for command in (command for command in doubtful if command not in earlier):
        message = _(
            "Is `{command}` a check? `check` runs it after each attempt; `ignore` does not.",
            command=command,
        )
        options = ["check", "ignore", "cancel"]
        question = Question(kind="loose_check", message=message, options=options, subject=command)
        requests.ask(ws, task_id, question)
