"""The messages that a guardian pastes from one chat window into the other."""

import os
from collections.abc import Iterator
from pathlib import Path

from layered.agents.output import Cleaner
from layered.checks.verdict import Judgement
from layered.contracts.encoding import decode
from layered.contracts.models import Task
from layered.contracts.reader import parse_task
from layered.contracts.text import clip
from layered.errors import InvalidError
from layered.store import lanes
from layered.store.disk import Disk
from layered.store.ledger import Entry
from layered.store.workspace import RESULT, STATE, TASK, Workspace, slot
from layered.strategic import brief as briefing

_LONGEST_INPUT = 60_000


def _places(ws: Workspace, lane: int) -> dict[str, str]:
    """As a chat that works in the project would name them."""
    names = {"task_file": slot(lane, TASK), "result_file": slot(lane, RESULT), "state_file": STATE}
    return {key: os.path.relpath(ws.root / name, ws.project) for key, name in names.items()}


def input_texts(task: Task, project: Path) -> Iterator[tuple[str, str | None]]:
    """The text of each input, or None. Nothing from outside the project is given away."""
    clean = Cleaner(os.environ)
    for entry in task.inputs:
        text = None
        try:
            path = (project / entry.path).resolve()
            if (
                path.is_relative_to(project.resolve())
                and (data := Disk(path.parent).data(path.name)) is not None
            ):
                text = clip(clean(decode(data).text), _LONGEST_INPUT)
        except (InvalidError, OSError, RuntimeError):
            pass
        yield entry.path, text


def for_executor(ws: Workspace, lane: int, entry: Entry, *, inline: bool) -> str:
    data = lanes.frozen_text(ws, entry) or b""
    task = parse_task(data).document
    return ws.templates.render(
        f"chat/handoff.{task.language}",
        task=task,
        task_text=decode(data).text.strip() if inline else "",
        inputs=list(input_texts(task, ws.project)) if inline else [],
        dependencies=[briefing.finished(ws, ws.entry(name)) for name in entry.after[:10]],
        **_places(ws, lane),
    )


def after_result(ws: Workspace, lane: int, judgement: Judgement) -> str:
    """For the executing chat while the task is still open, and otherwise for the planning chat."""
    task = judgement.facts.task
    entry = ws.entry(task.id or "")
    if entry.status is None:
        allowed = entry.attempts_before + (task.options.attempts or ws.settings.attempts)
        values = {"task": task, "judgement": judgement, "left": allowed - entry.attempt}
        return ws.templates.render(f"chat/again.{task.language}", **values, **_places(ws, lane))
    return ws.templates.render(
        f"chat/collected.{task.language}",
        item=briefing.finished(ws, entry),
        queue=ws.ledger.queue(),
        **_places(ws, lane),
    )


def brief(ws: Workspace) -> str:
    return briefing.brief(ws, f"chat/brief.{ws.language}", _places(ws, 1))
