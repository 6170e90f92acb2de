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
    """Each heading is a problem, or else each outer item. A heading such as `High` grades them."""
    lines = reading.lines_of("problems")
    tabled = {line.number for table in read_tables(lines) for line in table.lines}
    lines = [line for line in lines if line.number not in tabled]
    names = {line.number: heading_text(line.name) for line in lines if line.kind == "heading"}
    has_titles = not all(map(_severity, names.values()))
    items = {one.number: one for one in (read_items if has_titles else reading.items)(lines)}
    found: list[Problem] = []
    severity = ""
    outer = None
    for line in lines:
        if name := names.get(line.number):
            if has_titles:
                reading.taken.add(line.number)
            if _severity(name):
                severity = name
            else:
                found.append(_problem(_NUMBER.sub("", name), severity, reading))
        elif item := items.get(line.number):
            field = read_field(Line(0, value(item.raw)))
            is_detail = field and not item.listed and _column(field.name) in ("severity", "advice")
            is_nested = outer is not None and item.indent > outer + 1
            if not has_titles and not item.listed and tabled and line.number > max(tabled):
                continue  # A last remark.
            if found and (has_titles or is_nested or is_detail):
                _add_detail(found[-1], Line(line.number, reading.take(item)))
            elif not has_titles:
                outer = item.indent if item.listed else None
                found.append(_problem(reading.take(item), severity, reading))
    return [one for one in found if has_titles or not vocabulary.is_no_problem(one.problem)]


def _column(name: str) -> str | None:
    return vocabulary.lookup("columns.problems", name)


def _severity(text: str) -> str | None:
    bare = re.sub(r"(?i)(severity|priority|issues?|问题|风险|危|严重度)\W*$", "", text)
    found = vocabulary.lookup("values.severity", bare)
    return None if found == "none" else found


def _problem(text: str, graded: str, reading: Reading) -> Problem:
    tags = (bracketed or bold for bracketed, bold in _TAGGED.findall(text))
    severity = next((tag for tag in tags if _severity(tag)), "")
    if not severity and (light := _LIGHTS.get(text[:1])):
        severity = vocabulary.label("values.severity", light, reading.language)
    return Problem(text.lstrip("".join(_LIGHTS) + " "), severity or graded)


def _add_detail(problem: Problem, line: Line) -> None:
    fields = fields_on(line, _column)
    if not fields:
        problem.problem += f" — {value(line.text)}"
    for field in fields:
        if _column(field.name) == "severity":
            problem.severity = value(field.raw)
        elif _column(field.name) == "advice":
            problem.advice = value(field.raw)
        else:
            problem.problem += f" — {value(field.raw)}"
