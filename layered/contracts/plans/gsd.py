"""A plan of GSD: `<task>` elements in Markdown, which need not be well-formed XML."""

import html
import re
import textwrap

from layered.contracts.markdown.text import one_line, spans
from layered.contracts.models import Criterion
from layered.contracts.plans import checks
from layered.contracts.plans.model import Plan, Step, in_sequence
from layered.contracts.replies.coverage import LeftOut
from layered.messages import _

_TASK = re.compile(r"(?ms)^[ \t]*<task(?: ([^>\n]*))?>(.*?)</task>")
_PART = re.compile(r"(?s)<([\w-]+)>(.*?)</\1>")
_BULLET = re.compile(r"^\s*(?:[-*]|\d+\.) +(?:\[.\] +)?")
_SENTENCE = re.compile(r" (passes|succeeds|shows|returns|exits|runs|should|[—–-])( |\.?$)")
_FRAME = re.compile(r"(?ms)^<(objective|context|verification|success_criteria)>(.*?)</\1>")
_CRITERIA = ("verify", "done", "acceptance_criteria")


def _inside(match: re.Match[str]) -> str:
    return textwrap.dedent(match[2]).strip()


def _criteria(text: str) -> list[Criterion]:
    commands = re.findall(r"(?s)<automated>(.*?)</automated>", text)
    found = [Criterion(command=html.unescape(one_line(c))) for c in commands if c.strip()]
    rest = re.sub(r"(?s)<automated>.*?</automated>|</?manual>|```\w*", "", text)
    for line in filter(None, (_BULLET.sub("", one).strip() for one in rest.splitlines())):
        is_a_command = checks.is_check(line) and not spans(line) and not _SENTENCE.search(line)
        found.append(Criterion(command=line) if is_a_command else checks.criterion(line))
    return found


def _step(body: str, line: int) -> Step:
    parts = {match[1]: _inside(match) for match in _PART.finditer(body)}
    step = Step(one_line(parts.pop("name", "")), line)
    step.criteria = [one for name in _CRITERIA for one in _criteria(parts.pop(name, ""))]
    said = [parts.pop("action", ""), *(f"{name}: {text}" for name, text in parts.items())]
    step.goal = "\n\n".join(filter(None, [*said, _PART.sub("", body).strip()]))
    return step


def read(text: str) -> Plan | None:
    if "</task>" not in text:
        return None
    plan = Plan("GSD", [])

    def use(match: re.Match[str]) -> int:
        first = text.count("\n", 0, match.start()) + 1
        plan.used.update(range(first, first + match[0].count("\n") + 1))
        return first

    for match in _TASK.finditer(text):
        step = _step(match[2], use(match))
        if "checkpoint" in (match[1] or ""):
            step.is_manual, step.title = True, step.title or step.goal.partition("\n")[0]
            step.goal += f"\n\n({match[1]})"  # Its `gate` says whether it blocks.
        if step.title:
            plan.steps.append(step)
        else:
            plan.left_out.append(LeftOut(step.line, step.goal, _("it has no name")))
    for match in _FRAME.finditer(text):
        use(match)
        if match[1] in ("objective", "context"):
            plan.header = f"{plan.header}\n\n{_inside(match)}".strip()
        else:
            plan.at_the_end += _criteria(_inside(match))
    for match in re.finditer(r"(?m)^</?tasks>", text):
        use(match)
    in_sequence(plan.steps)
    return plan if plan.steps else None
