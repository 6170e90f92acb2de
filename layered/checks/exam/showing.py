"""Says how an exam went: as findings, to the guardian, and in part to the worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from layered.checks.change import Change
from layered.checks.exam.marking import Marked
from layered.checks.exam.reply import is_quoted
from layered.checks.findings import Finding, held, unknown
from layered.checks.verdict import Verdict, judge
from layered.contracts import escape
from layered.contracts.exam import File, Paper, Row, Test
from layered.contracts.markdown.text import code, fence, shorten
from layered.contracts.models import ExtraSection, Language, Proof, Verification
from layered.contracts.phrases import phrase
from layered.messages import spoken_language


def requirement(row: Row, language: Language) -> str:
    return shorten(row.quote or phrase("exam.old_behaviour", language), 300)


def shows_only_old_behaviour(paper: Paper, rows: Sequence[Marked]) -> bool:
    """Whether a task should change behaviour, and all its rows were true before."""
    is_excepted = any(key.startswith("no-change") and yes for key, yes in paper.rulings.items())
    is_all_old = bool(rows) and all(one.standing == "still_holds" for one in rows)
    return is_all_old and paper.changes_behaviour and not is_excepted


def findings_of(paper: Paper, rows: Sequence[Marked], change: Change) -> list[Finding]:
    language, is_an_exam = change.task.language, change.policy.is_examined
    found = []
    for one in rows:
        subject = f"“{requirement(one.row, language)}”"
        if one.outcome == "unknown":
            found.append(unknown("not_reviewed", subject, one))
        elif one.outcome == "failed":
            subject += f": {one.row.seen}" if one.standing == "unmet" else ""
            reason = "exam_failed" if is_an_exam else "review_failed"
            found.append(Finding(reason, subject, evidence=one))
        else:
            found.append(held(subject=subject, evidence=one))
    if shows_only_old_behaviour(paper, rows):
        found.append(unknown("not_reviewed", phrase("exam.only_old", language)))
    reason = "exam_failed" if is_an_exam else "review_objected"
    return found + [
        Finding(reason, shorten(str(one), 600), evidence=one) for one in paper.objections
    ]


def lost(paper: Paper, attempt: int, findings: Sequence[Finding]) -> dict[int, frozenset[str]]:
    """The attempts that only tests have failed, with this one if that is so."""
    failed = [one.evidence for one in findings if one.outcome == "failed"]
    rows = [one for one in failed if isinstance(one, Marked) and one.failing]
    keys = frozenset(one.row.key_of(test) for one in rows for test in one.failing)
    others = {number: some for number, some in paper.lost.items() if number != attempt}
    return others | ({attempt: keys} if keys and len(rows) == len(failed) else {})


@dataclass(frozen=True, slots=True)
class Shown:
    """A requirement whose tests fail, with the one test that the worker may see."""

    quote: str | None
    test: Test | None  # None if it was withdrawn.
    fails: bool  # Otherwise only a test that is not shown fails.
    output: str


def shown_to_worker(paper: Paper, rows: Sequence[Marked]) -> list[Shown]:
    """Only a row's first test is ever shown, so hard-coding that one gains nothing."""
    hidden = [test for one in rows for test in one.row.tests[1:]]
    found = []
    for one in (one for one in rows if one.standing == "failed"):
        first = one.row.tests[0]
        output = one.marks[first].output if first in one.marks else ""
        output = _without_source(output, paper.sheets.get(one.row.sheet, {}))
        if any(test.run == first.run or test.name in output + first.run for test in hidden):
            first, output = Test(first.name, ""), ""  # Its command also runs a hidden test.
        is_in_force = one.row.tests[0] in one.marks
        fails = one.row.tests[0] in one.failing
        found.append(Shown(one.row.quote, first if is_in_force else None, fails, output))
    return found


def _without_source(output: str, files: Mapping[str, File]) -> str:
    """Runners print the lines around a failure, and those may belong to a hidden test."""
    lines = (line.strip() for file in files.values() for line in file.text.splitlines())
    source = tuple(line for line in lines if len(line) > 3)
    return "\n".join(
        line for line in output.split("\n") if line.lstrip()[:1] == ">" or not line.endswith(source)
    )


def counts(rows: Sequence[Marked]) -> tuple[int, int]:
    """How many requirements were tested, and of how many. Both are 0 if no row has a test."""
    quoted = [one for one in rows if one.row.quote]
    asked = {one.row.quote for one in quoted if any(other.row.tests for other in quoted)}
    return len(asked - {one.row.quote for one in quoted if not one.is_tested}), len(asked)


def headline(rows: Sequence[Marked], language: Language) -> str:
    tested, asked = counts(rows)
    key = "note.examined" if asked else "exam.in_prose"
    return phrase(key, language, tested=tested, asked=asked)


def in_words(one: Marked, language: Language) -> str:
    return phrase(f"exam.{one.standing}", language, detail=one.row.seen).rstrip(": ")


def progress_line(findings: Sequence[Finding]) -> str:
    verdict, language = judge(findings), spoken_language()
    if verdict.status == "done":
        return f"✓ {phrase('exam', language)}: {headline(verdict.evidence(Marked), language)}"
    first = verdict.against[0]
    subjects = "; ".join(one.subject for one in verdict.against if one.code == first.code)
    mark = "✗" if first.outcome == "failed" else "?"
    return shorten(f"{mark} {phrase(first.code, language, detail=subjects)}", 600)


def section(verdict: Verdict, disputes: Sequence[str], language: Language) -> ExtraSection:
    """The result's table, and both sides. Second tests stay hidden until the task is done."""
    paper, rows = verdict.paper, verdict.evidence(Marked)
    has_failed = verdict.has("exam_failed") or verdict.has("not_reviewed")
    title = phrase("exam.not_passed", language) if has_failed else headline(rows, language)
    lines = [f"{title} ({paper.examiner})", ""]
    lines += [phrase("exam.objection", language, detail=one) + "\n" for one in paper.objections]
    lines.append(phrase("exam.columns", language))
    for one in rows:
        quote = requirement(one.row, language)
        table = [] if one.row.tests else [(quote, "", in_words(one, language))]
        for number, test in enumerate(one.row.tests):
            is_hidden = number and verdict.status != "done"
            result = one.marks[test].result if test in one.marks else "withdrawn"
            outcome = "still_holds" if result == "passed" and one.row.is_old else result
            name = phrase("exam.hidden", language) if is_hidden else code(test.name)
            table.append((quote, name, phrase(f"exam.{outcome}", language)))
        lines += [f"| {' | '.join(map(escape.cell, cells))} |" for cells in table]
    for shown in shown_to_worker(paper, rows)[:10]:
        if shown.test and shown.output:
            lines.append("\n" + fence(f"$ {shown.test.run}\n{shown.output}"))
    for seen in (one.row.seen for one in rows if one.failing and one.row.seen):
        lines.append("\n" + phrase("exam.examiner_says", language, detail=seen))
    for dispute in dict.fromkeys([*paper.disputes, *disputes]):
        lines.append("\n" + phrase("exam.worker_says", language, detail=shorten(dispute, 600)))
    return ExtraSection(phrase("exam", language), "\n".join(lines))


def _proof_of(one: Marked) -> Proof:
    if one.outcome == "held":
        return "checked" if one.row.tests else "reviewed"
    return one.outcome


def verification_of(text: str, rows: Sequence[Marked], language: Language) -> Verification | None:
    """What the rows that quote a criterion have found."""
    quoting = [
        one
        for one in rows
        if one.row.quote and (is_quoted(one.row.quote, text) or is_quoted(text, one.row.quote))
    ]
    if not quoting:
        return None
    worst = min(
        quoting, key=lambda r: ("failed", "unknown", "reviewed", "checked").index(_proof_of(r))
    )
    is_read = worst.standing in ("met", "unmet")
    return Verification(
        text, _proof_of(worst), worst.row.seen if is_read else in_words(worst, language)
    )
