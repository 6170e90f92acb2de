"""A table with a task in each row, as chats like to write one."""

import re
from typing import cast

from layered.contracts import vocabulary
from layered.contracts.markdown.inline import read_tables, value
from layered.contracts.markdown.text import spans
from layered.contracts.models import Criterion, Priority
from layered.contracts.plans import checks
from layered.contracts.plans.model import Plan, Step
from layered.contracts.plans.tree import Node
from layered.contracts.readers.result import read_status

_READ = ("id", "title", "goal", "priority", "after", "criteria", "command", "status")


def _column(name: str) -> str | None:
    keys = (vocabulary.lookup(t, name) for t in ("columns.plan", "fields.task", "sections.task"))
    return "id" if name == "#" else next(filter(None, keys), None)


def priority_in(text: str) -> Priority | None:
    return cast(Priority | None, vocabulary.lookup("values.priority", text))


def read(root: Node) -> Plan | None:
    steps: dict[str, Step] = {}
    used: set[int] = set()
    for table in read_tables(root.below):
        keys = list(map(_column, table.header))
        if "title" not in keys or not {"criteria", "priority", "after"} & set(keys):
            continue
        used.add(table.lines[0].number)
        for line, cells in table.rows:
            row = {key: value(cell) for key, cell in zip(keys, cells, strict=False)}
            if row.get("title"):
                used.add(line.number)
                label = row.get("id", "").strip("*` ") or str(len(steps) + 1)
                step = _step(row, line.number, steps)
                others = zip(keys, table.header, cells, strict=False)
                notes = [f"{name}: {cell}" for key, name, cell in others if key not in _READ]
                step.goal = "\n".join([step.goal, *notes]).strip()
                steps[label if label not in steps else f"{label}@{line.number}"] = step
    return Plan("table", list(steps.values()), used=used) if steps else None


def _step(row: dict[str | None, str], line: int, earlier: dict[str, Step]) -> Step:
    step = Step(row["title"].strip("* "), line, goal=row.get("goal", ""))
    step.priority = priority_in(row.get("priority", ""))
    step.is_done = read_status(row.get("status", ""))[0] == "done"
    names = re.findall(r"[A-Za-z\d.-]+", row.get("after", ""))
    step.needs = [earlier[name] for name in names if name in earlier]
    texts = [text.strip(" -•") for text in re.split(r"<br\s*/?>", row.get("criteria", ""))]
    step.criteria = [checks.criterion(t) for t in texts if t and not vocabulary.is_nothing(t)]
    commands = [span.code for span in spans(row.get("command", "")) if span.code]
    step.criteria += [Criterion(command=command.removeprefix("$ ")) for command in commands]
    return step
