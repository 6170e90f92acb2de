"""Reads from the records what ended tasks found out, for the prompts of later ones."""

import re

from layered.contracts.markdown.text import shorten
from layered.contracts.models import Result
from layered.contracts.reader import parse_result
from layered.state.entries import Entry
from layered.store.workspace import Workspace, record_path

_LESSON = re.compile(r"\W*(?:lessons?|经验|教训|assumption|假设)\W*?[:：][*\s]*(.+)", re.IGNORECASE)
_MOST_LESSONS = 8
_LOOKED_AT = 12  # Tasks.
_LONGEST_OUTPUT = 1500


def result_of(ws: Workspace, task_id: str) -> Result:
    return parse_result(ws.disk.data(record_path(task_id, "result.md")) or b"").document


def ended_under(ws: Workspace, parent: str) -> list[Entry]:
    """The tasks that lately ended under a goal that is still open, oldest first."""
    goal = ws.ledger.goals.get(parent)
    if not goal or goal.achieved:
        return []
    return [e for e in ws.ledger.last_ended() if e.parent == parent and e.settled_seq > goal.seq]


def lessons(ws: Workspace, parent: str) -> list[str]:
    """The newest suggestions of the goal's tasks that begin with `Lesson:` or `Assumption:`."""
    found = [
        shorten(lesson[1], 240)
        for entry in ended_under(ws, parent)[-_LOOKED_AT:]
        for lesson in map(_LESSON.match, result_of(ws, entry.id).suggestions)
        if lesson
    ]
    return list(dict.fromkeys(found))[-_MOST_LESSONS:]


def failed_check_output(ws: Workspace, entry: Entry) -> str:
    """The command and the last output of a check that failed in the task's last attempt."""
    folder = record_path(entry.id, f"attempts/{entry.attempt}")
    for name in sorted(ws.disk.names(folder), reverse=True):
        if re.fullmatch(r"(landing-)?check-\d+\.txt", name):
            data = ws.disk.data(f"{folder}/{name}", limit=1 << 23) or b""
            text = data.decode(errors="replace").strip()
            if not text.endswith("[exit 0]"):
                command, _, output = text.partition("\n")
                return f"{shorten(command, 300)}\n{output[-_LONGEST_OUTPUT:]}"
    return ""
