"""Merges what several models found into one result. Pure."""

import re
from dataclasses import dataclass

from layered.agents.progress.board import Board, Model
from layered.contracts import vocabulary
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import ExtraSection, Language, Problem, Result, Status
from layered.contracts.phrases import perspective, phrase
from layered.contracts.replies.reports import find_findings, has_the_form

_PLACE = re.compile(r"([\w.-]{1,80}\.[A-Za-z]\w{0,7}):(\d{1,7})")
_TERM = re.compile(r"[a-z0-9_]{3,}|(?=([\u4e00-\u9fff]{2}))")
_RANKS = ("high", "medium", "low", None, "none")
_SHORT_ANSWER = 300  # Characters. The summary shows such an answer whole.
_MOST_ROWS = 60  # Of each model.


@dataclass(frozen=True, slots=True)
class _Found:
    by: str
    row: Problem
    place: tuple[str, int] | None
    terms: frozenset[str]
    level: str | None


def _found(by: str, row: Problem) -> _Found:
    place = _PLACE.search(row.problem)
    text = re.sub(r"\S*" + re.escape(place[0]), " ", row.problem) if place else row.problem
    terms = frozenset(match[1] or match[0] for match in _TERM.finditer(text.casefold()))
    level = vocabulary.lookup("values.severity", row.severity)
    return _Found(by, row, (place[1], int(place[2])) if place else None, terms, level)


def _is_same(one: _Found, other: _Found) -> bool:
    """Whether two findings describe the same problem.

    The test is strict, because a wrong merge would hide a finding's author.
    """
    shared = len(one.terms & other.terms) / max(len(one.terms | other.terms), 1)
    if one.place and other.place:
        near = one.place[0] == other.place[0] and abs(one.place[1] - other.place[1]) <= 3
        return near and shared >= (0.1 if one.place == other.place else 0.3)
    return shared >= 0.6 or one.row.problem == other.row.problem


def _belongs_in(group: list[_Found], found: _Found) -> bool:
    """Whether `found` is the group's problem, and comes from a model that is not yet in it."""
    return _is_same(group[0], found) and all(member.by != found.by for member in group)


def merge_problems(rows: dict[str, list[Problem]], language: Language) -> list[Problem]:
    groups: list[list[_Found]] = []
    for found in (_found(name, row) for name in rows for row in rows[name][:_MOST_ROWS]):
        if group := next((group for group in groups if _belongs_in(group, found)), None):
            group.append(found)
        else:
            groups.append([found])
    groups.sort(key=lambda group: (min(_RANKS.index(found.level) for found in group), -len(group)))
    return [_merged(group, language) for group in groups]


def _merged(group: list[_Found], language: Language) -> Problem:
    authors = [found.by for found in group]
    rows = [found.row for found in group]

    def combine(texts: list[str]) -> str:
        """Give a text once if every author wrote it, and otherwise each with its author's name."""
        said = [
            (name, shorten(text, 500)) for name, text in zip(authors, texts, strict=True) if text
        ]
        if len({text for _, text in said}) == 1 and len(said) == len(group):
            return said[0][1]
        return " / ".join(f"{name}: {text}" for name, text in said)

    levels = {found.level or found.row.severity.casefold() for found in group if found.row.severity}
    severity = next((row.severity for row in rows if row.severity), "")
    if len(levels) > 1:
        severity = f"{phrase('conflict', language)}: {combine([row.severity for row in rows])}"
    problem = f"[{', '.join(authors)}] {combine([row.problem for row in rows])}"
    return Problem(problem, severity, combine([row.advice for row in rows]))


def _label(model: Model, language: Language) -> str:
    view = perspective(model.perspective, language)
    return f"{model.name} ({view})" if view else model.name


def degraded_note(board: Board, language: Language) -> str:
    """Which models a collab lost, and which perspectives went with them."""
    missing = ", ".join(perspective(name, language) for name in board.missing_dimensions)
    return phrase("degraded", language, detail=board.reason(language), missing=missing or "—")


def to_report(board: Board, language: Language) -> Result:
    """Merge the models' answers into one report.

    Its status is done unless a model says otherwise. The checks still decide.
    """
    results = {model.name: find_findings(model.output) for model in board.survivors}
    said = {result.status for result in results.values()}
    status: Status = "done"
    if said == {"failed"}:
        status = "failed"
    elif said & {"partial", "failed"}:
        status = "partial"
    lines = [
        f"- **{_label(model, language)}**: "
        + shorten(results[model.name].summary or model.output, 600)
        for model in board.survivors
    ]
    if board.state == "DEGRADED":
        lines.insert(0, degraded_note(board, language))
    report = Result(language=language, status=status)
    report.summary = "\n".join(lines)
    report.problems = merge_problems(
        {name: result.problems for name, result in results.items()}, language
    )
    report.problems += [
        Problem(phrase("unstructured", language, name=model.name), phrase("low", language))
        for model in board.survivors
        if len(model.output) > _SHORT_ANSWER and not has_the_form(model.output)
    ]
    report.extra.sections = [
        ExtraSection(
            phrase("findings", language, name=_label(model, language)), clip(model.output, 40_000)
        )
        for model in board.survivors
    ]
    return report
