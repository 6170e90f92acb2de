"""A plain checklist, whose open boxes are independent tasks."""

import re

from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import read_items, value
from layered.contracts.models import Criterion, Language, Task
from layered.contracts.plans import checks, markdown
from layered.contracts.plans.model import Plan, Step, in_sequence
from layered.contracts.plans.tree import Node, text_of


def task_from_item(title: str, below: list[Line], language: Language) -> Task:
    """Make a task of a list item: check boxes below it are the criteria, and the rest the goal."""
    boxes = [item for item in read_items(below) if item.checked is not None]
    boxed = {line.number for item in boxes for line in item.lines}
    return Task(
        language=language,
        title=title,
        type="implement",
        priority="P1",
        goal=text_of(line for line in below if line.number not in boxed),
        criteria=[Criterion(value(item.raw), bool(item.checked)) for item in boxes],
    )


def _is_work(node: Node) -> bool:
    headings = [outer for outer in node.above() if outer.is_heading]
    is_later = any(checks.section_kind(one.plain) == "later" for one in headings)
    return not is_later and not any(map(checks.is_test_list, headings))


def read(root: Node) -> Plan | None:
    boxes = [node for node in root.walk() if node.is_box]
    boxes = [n for n in boxes if _is_work(n) and not any(outer.is_open for outer in n.above())]
    if all(node.plain.endswith(("?", "？")) for node in boxes):
        return None
    steps = list(map(_step, boxes))
    if all(node.is_numbered for node in boxes):
        in_sequence(steps)
    plan = markdown.plan_around(root, "checklist", steps, boxes)
    plan.header = re.sub(r"(?m)^#.*", "", plan.header).strip()  # Each step names its headings.
    return plan


def _step(node: Node) -> Step:
    step = markdown.step_of(node, node.text)
    task = task_from_item(node.text, node.below, "en")
    step.goal, step.criteria = task.goal, task.criteria
    step.background = " > ".join(h.plain for h in reversed(list(node.above())) if h.is_heading)
    return step
