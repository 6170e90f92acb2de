"""Says how an exam went: all of it to the guardian, and only a part to the worker."""

import re
import textwrap
from dataclasses import dataclass

from layered.checks.exam.hall import bare_name, file_of
from layered.checks.exam.reply import is_quoted
from layered.checks.syntax import functions_in
from layered.contracts import escape
from layered.contracts.exam import Exam, Requirement
from layered.contracts.markdown.text import clip, code, fence, shorten
from layered.contracts.models import ExtraSection, Language, Proof, Verification
from layered.contracts.phrases import phrase

_IMPORTS = re.compile(
    r"(?m)^(?:(?:from \S+ )?import [^\n({]*[({][^)}]*[)}].*|(?:from|import|use) .*|.*\brequire\(.*)"
)


@dataclass(frozen=True, slots=True)
class Shown:
    """A requirement whose tests fail, with the one test that the worker may see."""

    quote: str | None
    test: str
    source: str
    fails: bool  # Otherwise only a test that is not shown fails.


def source_of(name: str, exam: Exam) -> str:
    """One test with its file's imports. Empty in a language whose tests cannot be told apart."""
    if not (path := file_of(name, exam.files)):
        return ""
    text = exam.files[path]
    tests = (f for f in functions_in(path, text.encode()) if f.name == bare_name(name))
    if not (test := next(tests, None)):
        return ""
    head = text.encode()[: test.start].decode(errors="replace")
    parts = "\n".join(_IMPORTS.findall(head)), textwrap.dedent(test.text_in(text.encode()))
    return clip("\n\n".join(filter(None, parts)), 4000)


def shown_to_worker(exam: Exam) -> list[Shown]:
    """Only a row's first test is ever shown, so hard-coding that one gains nothing."""
    found = []
    for row in exam.rows("failed"):
        first = row.tests[0] if row.tests[0] not in row.withdrawn else ""
        found.append(Shown(row.quote, first, source_of(first, exam), first in row.failing))
    return found


def headline(exam: Exam, language: Language) -> str:
    if not exam.asked:
        return phrase("exam.in_prose", language)
    return phrase("note.examined", language, tested=exam.tested, asked=exam.asked)


def _requirement(row: Requirement, language: Language) -> str:
    return shorten(row.quote or phrase("exam.old_behaviour", language), 300)


def failures(exam: Exam, language: Language) -> list[str]:
    """A line for each thing that the exam holds against the work. None names a test."""
    found = [f"“{_requirement(row, language)}”" for row in exam.rows("failed")]
    found += [f"“{_requirement(row, language)}”: {row.seen}" for row in exam.rows("unmet")]
    return found + [shorten(str(flaw), 600) for flaw in exam.objections]


def _outcome(row: Requirement, test: str, language: Language) -> str:
    if test in row.withdrawn:
        return phrase("exam.withdrawn", language)
    if row.fault:
        return phrase("exam.untested", language, detail=phrase(f"exam.{row.fault}", language))
    if test:
        return phrase("exam.failed" if test in row.failing else "exam.passed", language)
    return phrase(f"exam.{row.standing}", language, detail=row.seen).rstrip(": ")


def section(exam: Exam, disputes: list[str], language: Language) -> ExtraSection:
    """The result's table and, for tests that still fail, both sides."""
    lines = [f"{headline(exam, language)} ({exam.examiner})", "", phrase("exam.columns", language)]
    for row in exam.requirements:
        for test in row.tests or [""]:
            cells = _requirement(row, language), test and code(test), _outcome(row, test, language)
            lines.append(f"| {' | '.join(map(escape.cell, cells))} |")
    for row in exam.rows("failed")[:10]:
        sources = filter(None, (source_of(name, exam) for name in row.failing))
        lines += [f"\n{fence(source)}" for source in sources]
        if row.seen:
            lines.append("\n" + phrase("exam.examiner_says", language, detail=row.seen))
    if exam.rows("failed"):
        lines.append(f"\n{fence(clip(exam.output.strip(), 4000))}")
    for dispute in dict.fromkeys([*exam.disputes, *disputes]):
        lines.append("\n" + phrase("exam.worker_says", language, detail=shorten(dispute, 600)))
    return ExtraSection(phrase("exam", language), "\n".join(lines))


def finding_on(criterion: str, exam: Exam, language: Language) -> Verification | None:
    """What the rows that quote a criterion have found."""
    rows = [
        row
        for row in exam.requirements
        if row.quote
        and not row.fault
        and (is_quoted(row.quote, criterion) or is_quoted(criterion, row.quote))
    ]
    if not rows:
        return None
    row = min(rows, key=lambda row: ("failed", "unmet", "met", "passed").index(row.standing))
    if not row.tests:
        return Verification(criterion, "reviewed" if row.met else "failed", row.seen)
    verdict: Proof = "failed" if row.failing else "checked"
    return Verification(criterion, verdict, phrase(f"exam.tests_{row.standing}", language))


def as_a_whole(exam: Exam, language: Language) -> Verification:
    verdict: Proof = "reviewed" if exam.rows("met") else "claimed"
    if exam.has_failed:
        verdict = "failed"
    elif exam.tested:
        verdict = "checked"
    return Verification(phrase("exam", language), verdict, headline(exam, language))
