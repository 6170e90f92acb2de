"""What the readers of Markdown plans share: a step from a node, and all around the steps."""

import re

from layered.contracts.models import MANUAL
from layered.contracts.plans import checks
from layered.contracts.plans.model import Plan, Step
from layered.contracts.plans.tree import Node, text_of
from layered.contracts.replies.coverage import LeftOut
from layered.messages import _

TASK_NUMBER = r"T\d{2,4}"  # As spec-kit writes it: T001.
_DEPENDS = re.compile(
    r"(?:depends? on|depending on|dependenc(?:y|ies)|blocked by|依赖于?|前置(?:任务)?"
    r"|(?:after|once|needs|requires)(?= (?:step|task) ?\d)|(?=(?:步骤|任务) ?\d+ ?完成之?后))"
    r"[*\s]*[:：]?([^\n)）。;；]{1,200})",
    re.IGNORECASE,
)
_NAMED = re.compile(
    rf"({TASK_NUMBER}[a-z]?|\d+(?:\.\d+)*)(?:\s?[-–~]\s?({TASK_NUMBER}|\d+(?:\.\d+)*))?"
)
# Between the names of dependencies there is nothing but these.
_BETWEEN = re.compile(r"(?:tasks?|steps?|phases?|and|任务|步骤|阶段|[和与及]|[\W_])*", re.I)


def step_of(node: Node, title: str, label: str = "") -> Step:
    """A step with the criteria that the node holds. All else below it is the goal."""
    criteria, taken = checks.criteria_in(node)
    goal = text_of(line for line in node.below if line.number not in taken)
    boxes = [one for one in [node, *node.walk()] if one.is_box]
    # What the phases or groups around it say of themselves, outermost first.
    said = (f"{one.plain}\n{text_of(one.lead()[:40])}".strip() for one in groups_of(node))
    step = Step(title, node.number, label, goal, "\n\n".join(said), criteria)
    step.boxes = [box.number for box in boxes if box.is_open]
    step.is_done = node.mark == "x" if node.is_box else bool(boxes) and not step.boxes
    step.is_manual = any(MANUAL.search(group.plain) for group in groups_of(node))
    if node.is_optional:
        step.note, step.priority = _("optional"), "P2"
    elif node.mark not in (None, " ", "x"):
        step.note = _("marked [{mark}], which is not done", mark=node.mark)
    return step


def add_named_dependencies(steps: list[Step]) -> None:
    """Read "depends on T002, T003". Only a step above counts, so that no cycle can come of it."""
    place = {step.label: index for index, step in enumerate(steps) if step.label}
    for index, step in enumerate(steps):
        for found in _DEPENDS.finditer(f"{step.title}\n{step.goal}"):
            end = 0
            for name in _NAMED.finditer(found[1]):
                if not _BETWEEN.fullmatch(found[1][end : name.start()]):
                    break
                end = name.end()
                first, last = place.get(name[1]), place.get(name[2] or name[1])
                if first is not None and last is not None:
                    step.needs += steps[first : min(last + 1, index)]


def plan_around(root: Node, format_name: str, steps: list[Step], units: list[Node]) -> Plan:
    """The plan with its header and its checks. Each open box that is no part of it is named."""
    add_named_dependencies(steps)
    plan = Plan(format_name, steps)
    used = {line.number for unit in units for line in [*unit.own, *unit.below]}
    groups = {outer for unit in units for outer in unit.above()}
    for node in root.walk():
        if not node.is_heading or node.number in used or node in groups:
            continue
        kind = checks.section_kind(node.plain)
        if kind == "commands":
            plan.for_each += checks.commands_under(node)
        elif kind == "each":
            plan.for_each += checks.criteria_under(node)
        elif checks.is_test_list(node):
            plan.at_the_end += checks.criteria_under(node)
        else:
            continue
        used.update(line.number for line in [*node.own, *node.below])
    for node in root.walk():
        if node.is_open and node.number not in used and node not in groups:
            heading = next((outer.plain for outer in node.above() if outer.is_heading), "")
            why = _("it is no step of the plan") + (f" ({heading})" if heading else "")
            plan.left_out.append(LeftOut(node.number, node.plain, why))
    first = min((unit.number for unit in units), default=0)
    inner = [one.number for one in groups if one.number < first and one.level != 1]
    end = min(inner, default=first)
    above = [line for line in root.below if line.number < end]
    plan.header = text_of(line for line in above if line.number not in used)
    said = [line for group in groups for line in [*group.own, *group.lead()[:40]]]
    plan.used = used | {line.number for line in [*said, *above]}
    return plan


def groups_of(node: Node) -> list[Node]:
    """The headings and items around a node, without the plan's title."""
    return [outer for outer in reversed(list(node.above())) if outer.level != 1]
