"""Reads problems that are written as headings or as a list, and not as the template's table."""

import re

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import fields_on, read_field, read_items, read_tables, value
from layered.contracts.markdown.outline import heading_text
from layered.contracts.models import Problem
from layered.contracts.readers.reading import Reading

_NUMBER = re.compile(
    r"^(?:(?:问题|issue|problem|finding) ?#?)?\d{1,3}\s?[.、:：)]\s*", re.IGNORECASE
)
_LIGHTS = {"🔴": "high", "🟠": "medium", "🟡": "medium", "🟢": "low", "🔵": "low"}
_TAGGED = re.compile(r"[\[(（【]([^\[\]()（）【】]{1,12})[\])）】]|^\*\*([^*]{1,12})\*\*")


def listed_problems(reading: Reading) -> list[Problem]:
    lines = reading.lines_of("problems")
    tabled = {line.number for table in read_tables(lines) for line in table.lines}
    lines = [line for line in lines if line.number not in tabled]
    headings = [line for line in lines if line.kind == "heading"]
    if any(not _severity(heading_text(line.name)) for line in headings):
        return _under_headings(reading, lines)
    found: list[Problem] = []
    severity = ""
    level_at = {line.number: heading_text(line.name) for line in headings}  # As in `### High`.
    outer = None
    for item in reading.items(lines):
        while level_at and (first := next(iter(level_at))) < item.number:
            severity = level_at.pop(first)
        text = reading.take(item)
        field = read_field(Line(item.number, text))
        column = vocabulary.lookup("columns.problems", field.name) if field else None
        is_nested = outer is not None and item.indent > outer + 1
        if not item.listed and tabled and item.number > max(tabled):
            reading.taken.difference_update(line.number for line in item.lines)  # A last remark.
        elif found and (is_nested or (column in ("severity", "advice") and not item.listed)):
            _add_detail(found[-1], Line(item.number, text))
        else:
            outer = item.indent if item.listed else None
            found.append(_problem(text, reading))
            found[-1].severity = found[-1].severity or severity
    return [one for one in found if not vocabulary.is_no_problem(one.problem)]


def _under_headings(reading: Reading, lines: list[Line]) -> list[Problem]:
    found: list[Problem] = []
    texts = {item.number: item.raw for item in read_items(lines)}
    severity = ""
    for line in lines:
        name = heading_text(line.name) if line.kind == "heading" else ""
        if name and _severity(name):
            severity = name
        elif name:
            found.append(_problem(_NUMBER.sub("", name), reading))
            found[-1].severity = found[-1].severity or severity
        elif found and line.number in texts:
            _add_detail(found[-1], Line(line.number, texts[line.number]))
        elif line.kind != "text" or not found:
            continue
        reading.taken.add(line.number)
    return found


def _severity(text: str) -> str | None:
    bare = re.sub(r"(?i)(severity|priority|issues?|问题|风险|危|严重度)\W*$", "", text)
    found = vocabulary.lookup("values.severity", bare)
    return None if found == "none" else found


def _problem(text: str, reading: Reading) -> Problem:
    tags = (bracketed or bold for bracketed, bold in _TAGGED.findall(text))
    severity = next((tag for tag in tags if _severity(tag)), "")
    if not severity and (light := _LIGHTS.get(text[:1])):
        severity = vocabulary.label("values.severity", light, reading.language)
    return Problem(text.lstrip("".join(_LIGHTS) + " "), severity)


def _add_detail(problem: Problem, line: Line) -> None:
    def column(name: str) -> str | None:
        return vocabulary.lookup("columns.problems", name)

    fields = fields_on(line, column)
    if not fields:
        problem.problem += f" — {value(line.text)}"
    for field in fields:
        if column(field.name) == "severity":
            problem.severity = value(field.raw)
        elif column(field.name) == "advice":
            problem.advice = value(field.raw)
        else:
            problem.problem += f" — {value(field.raw)}"
