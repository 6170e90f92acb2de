"""Marks an exam: what each test's runs show, and where that leaves each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import structs

from layered.checkout.tracking.work import Version, Work
from layered.checks.exam.hall import Hall
from layered.checks.exam.reply import is_quoted, plain
from layered.checks.findings import Outcome
from layered.contracts.exam import Mark, Marks, Paper, Row, Test, TestResult
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun

# Each names a phrase.
Standing = (
    TestResult | Literal["still_holds", "met", "unmet", "no_finding", "not_quoted", "withdrawn"]
)
_WORST_FIRST = ("failed", "cannot_start", "flaky", "fails_before", "passes_before", "passed")
_CANNOT_START = (126, 127)  # How a shell says so.


@dataclass(frozen=True, slots=True)
class Marked:
    row: Row
    standing: Standing
    marks: dict[Test, Mark]  # Of its tests that are not withdrawn.

    @property
    def outcome(self) -> Outcome:
        if self.standing in ("passed", "still_holds", "met"):
            return "held"
        return "failed" if self.standing in ("failed", "unmet") else "unknown"

    @property
    def is_tested(self) -> bool:
        return self.standing == "passed"

    @property
    def failing(self) -> list[Test]:
        return [test for test, mark in self.marks.items() if mark.result == "failed"]


def mark_of(new: Sequence[CommandRun], old: CommandRun | None, *, is_old: bool) -> Mark:
    """`old` is the control: the run on the old code. With none, only the new code counts."""
    worst = min(new, key=lambda run: run.passed)
    if worst.code in _CANNOT_START and (not old or old.code in _CANNOT_START):
        return Mark("cannot_start", _output(worst))
    if not worst.passed and any(run.passed for run in new):
        return Mark("flaky", _output(worst))
    if old and is_old and not old.passed:
        return Mark("fails_before", _output(old))
    if not worst.passed:
        return Mark("failed", _output(worst))
    return Mark("passes_before" if old and old.passed and not is_old else "passed")


def _output(run: CommandRun) -> str:
    ending = "timed out" if run.code is None else f"exit {run.code}"
    return f"{clip(run.output.strip(), 4000)}\n[{ending}]".strip()


def run_tests(paper: Paper, hall: Hall, work: Work, known: Marks) -> Marks:
    """Run each test that is not `known` twice on the new code, and once on the old as a control."""
    marks = dict(known.by_test)
    for sheet, files in paper.sheets.items():
        tests = {
            row.key_of(test): (test.run, row.is_old)
            for row in paper.rows
            for test in paper.in_force(row)
            if row.sheet == sheet and test.run and row.key_of(test) not in marks
        }
        new = hall.run(work.result, files, [command for command, __ in tests.values()], times=2)
        controls = [c for c, is_old in tests.values() if is_old or new[c][0].code != 1]
        old = replace(hall, side="before").run(work.base, files, controls)
        for key, (command, is_old) in tests.items():
            marks[key] = mark_of(new[command], old.get(command, [None])[0], is_old=is_old)
    return Marks(work.result.tree, marks)


def run_again(paper: Paper, hall: Hall, version: Version) -> Paper:
    """Run the tests of an exam that has held on another tree. A failure is run once more."""
    marks = {}
    for sheet, files in paper.sheets.items():
        rows = (row for row in paper.rows if row.sheet == sheet)
        tests = {row.key_of(t): t.run for row in rows for t in paper.in_force(row) if t.run}
        runs = hall.run(version, files, list(tests.values()))
        runs |= hall.run(version, files, [c for c, (run,) in runs.items() if run.code])
        for key, command in tests.items():
            (run,) = runs[command]
            marks[key] = Mark("passed") if run.passed else Mark("failed", _output(run))
    return structs.replace(paper, marks=Marks(version.tree, marks))


def marked(paper: Paper, asked: str | None = None, criteria: Sequence[str] = ()) -> list[Marked]:
    """Each row as the paper's marks leave it. A criterion that has no row gets an empty one."""
    found = []
    for row in paper.rows:
        marks = {
            test: paper.marks.by_test.get(row.key_of(test), Mark("cannot_start"))
            for test in paper.in_force(row)
        }
        if marks or row.quote is not None:
            found.append(Marked(row, _standing(row, marks, asked), marks))
    quotes = [one.row.quote for one in found if one.row.quote and one.standing != "not_quoted"]
    missing = (text for text in criteria if not covers(quotes, text))
    return [*found, *(Marked(Row(text), "no_finding", {}) for text in missing)]


def _standing(row: Row, marks: dict[Test, Mark], asked: str | None) -> Standing:
    if row.quote is not None and asked is not None and not is_quoted(row.quote, asked):
        return "not_quoted"
    if not row.tests:
        return "no_finding" if row.met is None else "met" if row.met else "unmet"
    if not marks:
        return "withdrawn"
    worst = min((mark.result for mark in marks.values()), key=_WORST_FIRST.index)
    return "still_holds" if worst == "passed" and row.is_old else worst


def covers(quotes: Sequence[str], criterion: str) -> bool:
    """Whether rows quote all of a criterion, but for the words that join its parts."""
    parts = {plain(quote) for quote in quotes if is_quoted(quote, criterion)}
    is_whole = any(is_quoted(criterion, quote) for quote in quotes)
    return is_whole or sum(map(len, parts)) >= 0.8 * len(plain(criterion))
