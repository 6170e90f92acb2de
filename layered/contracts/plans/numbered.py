"""Kiro's and OpenSpec's tasks.md: boxes numbered 1, 1.1, 1.2, of which the innermost are tasks."""

import re

from layered.contracts.plans import checks, markdown
from layered.contracts.plans.model import Plan, Step
from layered.contracts.plans.tree import Node

_NUMBERED = re.compile(r"(\d{1,3}(?:\.\d{1,3}[a-z]?)*)(?:[.、)]\s*|\s+)(\S.*)")


def read(root: Node) -> Plan | None:
    boxes = [node for node in root.walk() if node.is_box]
    labels = {node: match[1] for node in boxes if (match := _NUMBERED.match(node.plain))}
    others = [node for node in boxes if labels.keys().isdisjoint([node, *node.above()])]
    others = [node for node in others if not any(map(checks.is_test_list, node.above()))]
    if not labels or len(others) > len(labels):
        return None
    steps: list[Step] = []
    units: list[Node] = []
    groups: dict[str, Node] = {}
    needed: list[Step] = []
    order = list(labels)
    for node, following in zip(order, [*order[1:], None], strict=True):
        label = labels[node]
        if following and (labels[following].startswith(f"{label}.") or node in following.above()):
            groups[label] = node
            if not _is_work_itself(node, following):
                continue
            node.below = [line for line in node.below if line.number < following.number]
            node.children = [child for child in node.children if child.number < following.number]
        outer = groups.get(label.rpartition(".")[0])
        if outer and outer not in node.above():  # Kiro often leaves a group's steps unindented.
            node.parent = outer
        step = markdown.step_of(node, node.plain, label)
        step.after = list(needed)
        if not node.is_optional:  # Nothing waits for an optional step.
            needed = [step]
        steps.append(step)
        units.append(node)
    has_numbered_headings = any(n.is_heading and _NUMBERED.match(n.plain) for n in root.walk())
    name = "OpenSpec" if has_numbered_headings and not groups else "Kiro"
    return markdown.plan_around(root, name, steps, units)


def _is_work_itself(node: Node, first_inner: Node) -> bool:
    """Whether a step with details of its own is followed by substeps that only test it."""
    has_details = any(child.number < first_inner.number for child in node.children)
    return has_details and bool(re.search(r"\btests?\b|测试", first_inner.plain, re.IGNORECASE))
