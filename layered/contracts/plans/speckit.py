"""spec-kit's tasks.md: boxes numbered T001, in phases, where [P] may run beside its neighbours."""

import re

from layered.contracts.models import MANUAL
from layered.contracts.plans import markdown
from layered.contracts.plans.model import Plan, Step
from layered.contracts.plans.tree import Node

_NUMBERED = re.compile(
    rf"\[?({markdown.TASK_NUMBER}(?:[a-z]|\.\d+|-\d+)?)\]?[:：.]?\s+(?=.)"
    r"(?P<tags>(?:\[[^\]]{1,20}\]\s*(?!\())*)(?P<title>.*)"
)


def read(root: Node) -> Plan | None:
    found = [(n, match) for n in root.walk() if n.is_box and (match := _NUMBERED.match(n.plain))]
    numbered = {node for node, _ in found}
    found = [(node, match) for node, match in found if numbered.isdisjoint(node.above())]
    if not found:
        return None
    steps: list[Step] = []
    earlier: list[Step] = []  # What the steps in `together` wait for.
    together: list[Step] = []
    section = None
    was_parallel = False
    for node, match in found:
        is_parallel = "[P]" in match["tags"]
        step = markdown.step_of(node, f"{match[1]} {match['title']}", match[1])
        step.is_manual |= bool(MANUAL.search(match["tags"]))
        if not (is_parallel and was_parallel and node.parent is section):
            earlier, together = together, []
        step.after = list(earlier)
        together.append(step)
        steps.append(step)
        section, was_parallel = node.parent, is_parallel
    return markdown.plan_around(root, "spec-kit", steps, [node for node, _ in found])
