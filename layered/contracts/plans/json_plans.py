"""Task Master's tasks.json, and ralph's prd.json."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct

from layered.contracts.plans import checks
from layered.contracts.plans.model import Plan, Step, in_sequence
from layered.contracts.plans.table import priority_in
from layered.contracts.replies.coverage import LeftOut
from layered.errors import InvalidError
from layered.messages import _

_Id = int | float | str


class _Task(Struct, rename="camel"):
    title: str
    id: _Id = ""
    description: str | None = None
    details: str | None = None
    test_strategy: str | None = None
    priority: _Id | None = None
    dependencies: list[_Id] | None = None
    status: str | None = None
    subtasks: list["_Task | str"] | None = None


class _Story(Struct, rename="camel"):
    title: str = ""
    id: _Id = ""
    description: str | None = None
    acceptance_criteria: list[str] = []
    steps: list[str] = []
    priority: _Id | None = None
    passes: bool = False
    notes: str | None = None
    depends_on: list[_Id] | None = None


def looks_like_json(text: str) -> bool:
    """Also below `//` comments: such a file is refused as JSON, and not taken for prose."""
    return bool(re.match(r'(?:\s*+//.*+)*+\s*(\{\s*["}]|\[\s*[{\]])', text))


def read(text: str, where: str) -> Plan:
    try:
        values = json.loads(text)
        values = values if isinstance(values, dict) else {"tasks": values}
        for name, listed in values.items():
            first = listed[0] if isinstance(listed, list) and listed else None
            if name == "userStories" or (isinstance(first, dict) and "passes" in first):
                return _ralph(values, listed)
        return _task_master(values)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        fix = _("give Task Master's tasks.json or ralph's prd.json")
        problem = _("this JSON is not a plan: {error}", error=error)
        line = getattr(error, "lineno", 1)
        raise InvalidError(problem, fix=fix, where=f"{where}:{line}") from None


def _joined(*parts: str | None) -> str:
    return "\n\n".join(filter(None, parts))


def _linked(steps: list[Step], needs: list[list[_Id] | None]) -> list[Step]:
    by_label = {step.label: step for step in steps}
    for step, names in zip(steps, needs, strict=True):
        for name in map(str, names or []):
            # A subtask, such as 3.2, is part of its task.
            if needed := by_label.get(name) or by_label.get(name.partition(".")[0]):
                step.needs += [needed] if needed is not step else []
            elif not step.is_done:
                why = _("its dependency {name} is not in the plan", name=name)
                step.note = "; ".join(filter(None, [step.note, why]))
    return steps


def _ralph(values: dict[str, Any], listed: object) -> Plan:
    stories = msgspec.convert(listed, list[_Story], strict=False)
    for story in (story for story in stories if not story.title):
        story.title, story.description = story.description or "", None
        if not story.title.strip():
            raise ValueError(_("an entry has neither `title` nor `description`"))
    if all(isinstance(story.priority, int | float) for story in stories):
        stories.sort(key=lambda story: float(story.priority or 0))
    steps = [Step(s.title, 1, str(s.id), _joined(s.description, s.notes)) for s in stories]
    for story, step in zip(stories, steps, strict=True):
        step.criteria = list(map(checks.criterion, story.acceptance_criteria + story.steps))
        step.is_done = story.passes
    if all(story.depends_on is None for story in stories):
        in_sequence(steps)
    steps = _linked(steps, [story.depends_on for story in stories])
    header = _joined(*(str(values.get(key) or "") for key in ("project", "name", "description")))
    return Plan("ralph", steps, header, done_mark=(r'("passes"\s*:\s*)false', r"\1true"))


def _task_master(values: dict[str, Any]) -> Plan:
    tags = {"": values} if "tasks" in values else values
    inner = {name: tag.get("tasks") if isinstance(tag, dict) else tag for name, tag in tags.items()}
    lists = {name: tasks for name, tasks in inner.items() if isinstance(tasks, list)}
    if not lists:
        raise ValueError(_("it has neither `tasks` nor `userStories`"))
    plan = Plan("Task Master", [], done_mark=(r'("status"\s*:\s*")(?!done")[\w -]+', r"\1done"))
    for tag, listed in lists.items():
        tasks = msgspec.convert(listed, list[_Task], strict=False)
        steps = [_step(task, tag if len(lists) > 1 else "") for task in tasks]
        for task, step in zip(tasks, steps, strict=True):
            if task.status in ("cancelled", "deferred"):
                step.is_done = True
                plan.left_out.append(LeftOut(1, task.title, task.status))
        plan.steps += _linked(steps, [task.dependencies for task in tasks])
    return plan


def _subtask(one: _Task | str) -> str:
    if isinstance(one, str):
        return f"- [ ] {one}"
    if one.status == "done":
        return f"- [x] {one.title}"
    return _joined(f"- [ ] {one.title}", one.description, one.details).replace("\n", "\n  ")


def _step(task: _Task, tag: str) -> Step:
    subtasks = "\n".join(map(_subtask, task.subtasks or []))
    step = Step(task.title, 1, str(task.id), _joined(task.description, task.details, subtasks), tag)
    if task.test_strategy:
        step.criteria = [checks.criterion(" ".join(task.test_strategy.split()))]
    step.priority = priority_in(str(task.priority))
    step.is_done = task.status in ("done", "completed")
    step.note = tag
    return step
