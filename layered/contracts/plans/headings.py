"""Plans whose units are headings: ralphex's, superpowers', and those that Claude Code writes."""

import re

from layered.contracts.markdown.inline import is_struck, read_field
from layered.contracts.plans import checks, markdown
from layered.contracts.plans.model import Plan, in_sequence
from layered.contracts.plans.tree import Node

_NUMBER = (
    r"(\d{1,3}(?:[.-]\d{1,3})*[a-z]?|[一二三四五六七八九十]{1,3}|[A-Z]\d{0,2}|I{2,3}|IV|VI{0,3})"
)
_AFTER = r"(?![A-Za-z0-9])"
# A task is a unit unless it holds tasks. A step or a phase is one unless it holds any unit.
_UNITS = [
    re.compile(rf"\W*(?:(?i:{words})\s?#?{_NUMBER}{_AFTER}{more})")
    for words, more in (
        ("phase|stage|milestone|sprint|part|阶段|里程碑", rf"|第\s?{_NUMBER}\s?(?:阶段|部分)"),
        ("step|步骤", rf"|第\s?{_NUMBER}\s?步"),
        ("task|iteration|任务", rf"|({markdown.TASK_NUMBER})\b"),
    )
]
_TASK = 2
_PLAIN_NUMBER = re.compile(r"(\d{1,3})[.、)]\s*\S")
_SAYS_DONE = re.compile(
    r"✅|✓|✔|\[x\]|[(\[（【—–-]\s*(?i:done|completed?|已完成)\s*[)\]）】]?\s*$|\b(DONE|COMPLETED?)\b"
)
_STATUS_DONE = re.compile(r"\W*(done|completed?|已?完成)\b", re.IGNORECASE)


def _rank(node: Node) -> tuple[int, str] | None:
    for rank, pattern in enumerate(_UNITS):
        if node.is_heading and (match := pattern.match(node.plain)):
            return rank, next(filter(None, match.groups()))
    return None


def _units(node: Node) -> list[tuple[Node, str]]:
    found = []
    for child in node.children:
        if not child.is_heading or checks.section_kind(child.plain) == "later":
            continue
        ranked = _rank(child)
        inner = _units(child)
        is_task = ranked is not None and ranked[0] == _TASK
        holds_tasks = any(_UNITS[_TASK].match(one.plain) for one, _ in inner)
        if ranked and (not inner or (is_task and not holds_tasks)):
            found.append((child, ranked[1]))
        else:
            found += inner
    return found


def _lift_out_of_a_section_on_checks(unit: Node) -> None:
    """ralphex puts its tasks right below `## Validation Commands`, of which they are no part."""
    section = unit.parent
    if section and section.parent and checks.section_kind(section.plain) == "commands":
        section.below = [line for line in section.below if line.number < unit.number]
        moved = [child for child in section.children if child.number >= unit.number]
        section.children = [child for child in section.children if child not in moved]
        at = section.parent.children.index(section) + 1
        section.parent.children[at:at] = moved
        for child in moved:
            child.parent = section.parent


def _numbered_in_steps(root: Node) -> list[tuple[Node, str]]:
    """Numbered headings or items under a heading such as `Steps`."""
    for section in root.walk():
        if section.is_heading and checks.section_kind(section.plain) == "steps":
            children = section.children
            found = [(n, m[1]) for n in children if (m := _PLAIN_NUMBER.match(n.plain))]
            items = [node for node in children if node.is_numbered]
            if found or items:
                return found or [(node, str(n)) for n, node in enumerate(items, 1)]
    return []


def _says_done(node: Node) -> bool:
    fields = [read_field(line) for line in node.lead()[:6] if line.kind == "text"]
    stated = [field.raw for field in fields if field and field.name.lower() in ("status", "状态")]
    return bool(_SAYS_DONE.search(node.plain) or (stated and _STATUS_DONE.match(stated[0])))


def read(root: Node) -> Plan | None:
    found = _units(root)
    for node, _label in found:
        _lift_out_of_a_section_on_checks(node)
    if len(found) < 2 and not any(_UNITS[_TASK].match(node.plain) for node, _ in found):
        found = _numbered_in_steps(root)
    if not found:
        return None
    steps = []
    for node, label in found:
        step = markdown.step_of(node, node.plain, label)
        is_marked = any(map(_says_done, [node, *filter(_rank, markdown.groups_of(node))]))
        step.is_done |= is_struck(node.text) or (is_marked and not step.boxes)
        steps.append(step)
    return markdown.plan_around(root, "headings", in_sequence(steps), [node for node, _ in found])
