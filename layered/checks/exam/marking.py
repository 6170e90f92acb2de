"""Decides which rows of an exam count, and which of their tests fail."""

import re
from collections.abc import Sequence

from layered.checkout.tracking.work import Work
from layered.checks.exam.hall import Hall, Marks, bare_name
from layered.checks.exam.reply import is_quoted
from layered.contracts.exam import Exam, Requirement, RowFault

# How runners say that a test file imports a name which is not there.
_NOT_THERE = re.compile(
    r"""(?:cannot\ import\ name | No\ module\ named | has\ no\ (?:attribute|exported\ member)
        | provide\ an\ export\ named | Named\ export | Cannot\ find\ (?:module|package)
        | Failed\ to\ (?:load\ url|resolve\ import) | undefined: | unresolved\ imports?
        | cannot\ find\ \w+ | no\ (?:method|field)(?:\ named|\ or\ method)?)
        \ ['"`]?([\w./:@-]+)""",
    re.VERBOSE,
)


def lacks_a_name_from(text: str, output: str) -> bool:
    """Whether tests could not be loaded for lack of a name that `text` specifies."""
    words = set(re.findall(r"\w+", text, re.ASCII))
    paths = (re.sub(r"\.[cm]?[jt]sx?$", "", path) for path in _NOT_THERE.findall(output))
    return any(re.split(r"[./:]", path.rstrip(".:"))[-1] in words for path in paths)


def fault_of(row: Requirement, asked: str, now: Marks, before: Marks) -> RowFault:
    """Why a row does not count. `before` has the marks of the old code."""
    if row.quote is not None and not is_quoted(row.quote, asked):
        return "not_quoted"
    if not row.tests:
        return "no_finding" if row.met is None or row.quote is None else ""
    marks = {(now if row.quote else before).tests.get(name) for name in row.tests}
    if marks & {None, "skipped"}:
        return "no_such_test"
    if row.quote is None:
        return "" if marks == {"passed"} else "fails_before"
    return "not_loaded" if "unloaded" in marks and not lacks_a_name_from(asked, now.output) else ""


def _tests_of(rows: Sequence[Requirement]) -> list[str]:
    return [name for row in rows for name in row.tests_in_force]


def vet(exam: Exam, asked: str, hall: Hall | None, work: Work | None) -> None:
    """Run a new exam's tests, and settle for each row whether it counts."""
    for row in exam.requirements:
        row.fault = ""
    now = before = Marks()
    if hall and work:
        now = hall.run(exam.files, _tests_of(exam.requirements))
        guards = [row for row in exam.requirements if row.quote is None]
        before = hall.run(exam.files, _tests_of(guards), work.base)
    for row in exam.requirements:
        row.fault = fault_of(row, asked, now, before)
    _note(exam, now, work)


def mark(exam: Exam, hall: Hall, work: Work) -> None:
    """Run the tests again. One that is now skipped, or is not reached, has failed."""
    _note(exam, hall.run(exam.files, _tests_of(exam.requirements)), work)


def _note(exam: Exam, marks: Marks, work: Work | None) -> None:
    for row in exam.requirements:
        row.failing = [name for name in row.tests_in_force if marks.tests.get(name) != "passed"]
    exam.output = marks.output
    exam.tested_tree = work.result.tree if work else ""


def withdraw(exam: Exam, names: Sequence[str]) -> None:
    wanted = set(map(bare_name, names))
    for row in exam.requirements:
        row.withdrawn += [name for name in row.tests_in_force if bare_name(name) in wanted]
        row.failing = [name for name in row.failing if name not in row.withdrawn]
        if row.withdrawn and not row.tests_in_force:
            row.fault = "withdrawn"
