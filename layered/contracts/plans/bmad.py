"""A BMAD story: numbered acceptance criteria, and tasks in order that cite them as `(AC: 1, 3)`."""

import re

from layered.contracts.plans import checks, markdown
from layered.contracts.plans.model import Plan, in_sequence
from layered.contracts.plans.tree import Node, text_of

_CITED = re.compile(r"[(（]\s*ACs?\b[:：]?([^)）]*)[)）]|[(（]\s*AC(\d[^)）]*)[)）]", re.IGNORECASE)
_NUMBERS = re.compile(r"(\d{1,3})(?:\s?[-–]\s?#?(\d{1,3}))?")


def _section(root: Node, pattern: str) -> Node | None:
    headings = (node for node in root.walk() if node.is_heading)
    return next((node for node in headings if re.match(pattern, node.plain, re.IGNORECASE)), None)


def _cited_by(task: Node, count: int) -> list[int]:
    """The places of the criteria that a task or its subtasks cite."""
    found: set[int] = set()
    for node in [task, *task.walk()]:
        for said in map("".join, _CITED.findall(node.plain)):
            found.update(range(count) if "all" in said.lower() else [])
            for first, last in _NUMBERS.findall(said):
                found.update(range(int(first) - 1, int(last or first)))
    return sorted(found.intersection(range(count)))


def read(root: Node) -> Plan | None:
    tasks, wanted = _section(root, r"tasks ?(/|&|and) ?subtasks"), _section(root, "acceptance crit")
    if not tasks or not wanted:
        return None
    units = [n for n in tasks.walk() if n.is_box and not any(one.is_box for one in n.above())]
    if not units:
        return None
    criteria = [
        checks.criterion(" ".join([node.text, *text_of(node.below).split()]))
        for node in wanted.children
    ]
    steps, uncited = [], set(range(len(criteria)))
    notes = _section(root, "dev notes")
    for node in units:
        step = markdown.step_of(node, _CITED.sub("", node.plain).strip())
        step.goal = text_of(node.below)
        cited = _cited_by(node, len(criteria))
        step.criteria += [criteria[place] for place in cited]
        step.background = text_of(notes.below) if notes else ""
        uncited.difference_update(cited)
        steps.append(step)
    plan = markdown.plan_around(root, "BMAD", in_sequence(steps), units)
    plan.at_the_end = [criteria[place] for place in sorted(uncited)]
    plan.used.update(line.number for line in ([*notes.own, *notes.below] if notes else []))
    return plan
