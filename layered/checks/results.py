"""Puts a verdict into words: the task's result, and what the worker is told."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from layered.checks.agent_report import DISPUTE, lines_labelled
from layered.checks.change import Change
from layered.checks.exam import showing
from layered.checks.exam.marking import Marked
from layered.checks.exceptions import Plea
from layered.checks.findings import Finding, held
from layered.checks.proof.evidence import Compared, Doubt, Evidence
from layered.checks.verdict import Verdict
from layered.checks.wording import doubt_text, evidence_of, listed
from layered.contracts.markdown.text import clip, code, fence, shorten
from layered.contracts.models import (
    Criterion,
    Extra,
    ExtraSection,
    Language,
    Problem,
    Proof,
    Remark,
    Result,
    ResultOptions,
    Task,
    Verification,
)
from layered.contracts.phrases import advice, phrase
from layered.contracts.templates import Templates
from layered.contracts.units import clock

_MOST_LISTED = 100  # Changed files or tests in a result.
_REPORTED = ("reported_failed", "reported_partial")


def evidence_in(verdict: Verdict) -> Evidence:
    """What the checks showed. Under an exception, a weakened test was changed on purpose."""
    checks = verdict.evidence(Compared)
    if not verdict.has("tests_weakened"):
        checks = [
            replace(one, weakened=(), changed=[*one.changed, *one.weakened]) for one in checks
        ]
    return Evidence.of(checks)


def in_words(finding: Finding, language: Language) -> str:
    """Say what became of a finding, with its cause."""
    subject = finding.subject
    match finding.evidence:
        case Compared() as check if finding.code == "check_failed":
            return phrase("in_check", language, cause=evidence_of(check, language), detail=subject)
        case Compared(obstacle=Doubt() as doubt) | (Doubt() as doubt):
            why = doubt_text(doubt, language)
            return phrase("check_unknown", language, detail=subject, why=why)
        case Compared() as check:
            subject += f" ({evidence_of(Compared(check.after), language)})"
        case Marked() as row if finding.outcome == "unknown":
            why = showing.in_words(row, language)
            return phrase("check_unknown", language, detail=subject, why=why)
    return phrase(finding.code, language, detail=subject)


def problem_of(finding: Finding, task: Task) -> Problem:
    language, key = task.language, finding.code
    if isinstance(check := finding.evidence, Compared) and check.obstacle:
        key = f"unknown.{check.obstacle.code}"
    severity = phrase("low" if finding.outcome == "held" else "high", language)
    return Problem(in_words(finding, language), severity, advice(key, language, task.id or ""))


def causes(change: Change, verdict: Verdict) -> list[Problem]:
    """Why the task is not done. A worker who gave up is heard first."""
    report, task = change.report or Result(), change.task
    said = shorten(report.summary or next((row.problem for row in report.problems), ""), 400)
    first = [one for one in verdict.against if one.code == "wiped"]
    found = [problem_of(one, task) for one in first]
    if said and (gave_up := [one for one in verdict.against if one.code in _REPORTED]):
        first += gave_up
        found.append(problem_of(Finding("agent_says", said), task))
    return found + [problem_of(one, task) for one in verdict.against if one not in first]


def verification(change: Change, verdict: Verdict) -> list[Verification]:
    """A row for each criterion. A project's check that merely stays green has none."""
    language, checks = change.task.language, evidence_in(verdict).checks
    exam = verdict.evidence(Marked)
    rows = [_verify(one, change, verdict) for one in change.task.criteria]
    for one in (one for one in checks.values() if not one.is_own):
        if one.went_green or one.weakened or not one.after.passed:
            text = phrase("project_check", language, detail=code(one.after.command))
            rows.append(_verify_by(text, [one], language))
    if change.policy.examination == "whole":
        text = phrase("whole_change", language)
        rows += filter(None, [showing.verification_of(text, exam, language)])
    if change.policy.is_examined and exam:
        whole: Proof = "checked" if any(one.row.tests for one in exam) else "reviewed"
        if verdict.has("not_reviewed"):
            whole = "unknown"
        if verdict.has("exam_failed"):
            whole = "failed"
        headline = showing.headline(exam, language)
        rows.insert(0, Verification(phrase("exam", language), whole, headline))
    return rows


def _verify(criterion: Criterion, change: Change, verdict: Verdict) -> Verification:
    language, text = change.task.language, criterion.text
    if verdict.has("agent_failed"):
        return Verification(text, "failed", phrase("not_run", language))
    if criterion.commands:
        checks = evidence_in(verdict).checks
        return _verify_by(text, [checks[command] for command in criterion.commands], language)
    if examined := showing.verification_of(text, verdict.evidence(Marked), language):
        return examined
    if change.report and change.report.status == "done":
        return Verification(text, "claimed", phrase("claimed", language))
    return Verification(text, "failed", phrase("unclaimed", language))


def _verify_by(text: str, checks: list[Compared], language: Language) -> Verification:
    for one in checks:
        if one.obstacle or one.weakened or not one.after.passed:
            proof: Proof = "unknown" if one.obstacle else "failed"
            return Verification(text, proof, evidence_of(one, language))
    telling = max(reversed(checks), key=lambda one: (bool(one.went_green), not one.blind_to))
    proof = "claimed" if telling.blind_to else "checked"
    return Verification(text, proof, evidence_of(telling, language))


def feedback(
    templates: Templates, verdict: Verdict, language: Language = "en", can_answer: bool = True
) -> str:
    """Tell a worker what it can mend, and never a test that is hidden."""
    evidence = evidence_in(verdict)
    failed = verdict.failed_checks[:5]
    return templates.render(
        "parts/failures",
        language=language,
        failures=[one for one in verdict.against if one.outcome == "failed"],
        remarks=verdict.evidence(Remark),
        shown=showing.shown_to_worker(verdict.paper, verdict.evidence(Marked)),
        can_answer=can_answer,
        may_dispute=can_answer and not verdict.paper.disputes,
        pleas=[one for one in verdict.findings if isinstance(one.evidence, Plea)],
        evidence=evidence,
        checks=[(run, evidence_of(evidence.checks[run.command], language)) for run in failed],
    )


def _capped(names: Sequence[str]) -> list[str]:
    found = [shorten(name, 200) for name in names[:_MOST_LISTED]]
    return found + ([f"… +{len(names) - _MOST_LISTED}"] if len(names) > _MOST_LISTED else [])


def _add_proof(result: Result, change: Change, verdict: Verdict) -> None:
    options, language, evidence = result.options, result.language, evidence_in(verdict)
    options.tests_changed = _capped(evidence.changed)
    if evidence.weakened:
        section = ExtraSection(phrase("test_diff", language), fence(evidence.test_diff, "diff"))
        result.extra = Extra(result.extra.fields, [*result.extra.sections, section])
    if result.status != "done" or not change.policy.is_compared:
        return
    options.owed = _capped(evidence.owed)
    blind = [one for one in evidence.checks.values() if one.blind_to]
    unwatched = Doubt("not_watched" if change.checkout.place.in_git else "no_git")
    if any(one.is_tested for one in verdict.evidence(Marked)):
        options.proof = "proven"
    elif evidence.checks and not evidence.owed:
        options.proof = evidence.state if change.work else "unknown"
    if options.proof == "unknown":
        options.proof_reason = shorten(doubt_text(evidence.doubt or unwatched, language), 300)
    elif options.proof == "unproven" and blind:
        reason = f"{code(blind[0].after.command)}: {evidence_of(blind[0], language)}"
        options.proof_reason = shorten(reason, 300)


def _add_exam(result: Result, change: Change, verdict: Verdict) -> None:
    options, rows = result.options, verdict.evidence(Marked)
    tested, asked = showing.counts(rows)
    if verdict.has("exam_failed"):
        options.exam = "failed"
    elif tested and result.status == "done":
        options.exam = "passed"
    if asked:
        options.requirements, options.requirements_tested = asked, tested
    disputes = lines_labelled(DISPUTE, change.report or Result())
    section = showing.section(verdict, disputes, result.language)
    result.extra = Extra(result.extra.fields, [section, *result.extra.sections])


def notes_on(verdict: Verdict, denied: Sequence[str], refused: Sequence[str]) -> list[Finding]:
    """What the guardian should know, though it is no fault."""
    evidence = evidence_in(verdict)
    refused = [*refused, *(line for run in evidence.runs.values() for line in run.refusals)]
    lists = {f"tests_{kind}": names for kind, names in evidence.changed_by_kind.items()}
    lists["flaky"] = evidence.flaky
    return [
        *(held("denied", code(action)) for action in dict.fromkeys(denied[:20])),
        *(held("sandbox_refused", code(line)) for line in dict.fromkeys(refused[:20])),
        *(one for one in verdict.findings if one.outcome == "held" and one.code),
        *(held(key, listed(names, 20)) for key, names in lists.items() if names),
    ]


def to_result(
    change: Change, verdict: Verdict, denied: Sequence[str] = (), refused: Sequence[str] = ()
) -> Result:
    """The report, under the status and with the evidence that the executor vouches for."""
    task, language = change.task, change.task.language
    report = change.account.over(change.report) if change.report else Result()
    if task.mode == "checks":
        passed = [one.after.passed for one in verdict.evidence(Compared)]
        report.summary = phrase("checks_only", language, passed=sum(passed), total=len(passed))
    result = msgspec.structs.replace(report, language=language, title=task.title, id=task.id)
    result.status = verdict.status
    result.verification = verification(change, verdict)
    if report.title not in ("", task.title):
        result.extra.fields[phrase("reported_as", language)] = report.title
    result.summary = clip(report.summary, 50_000)
    notes = [problem_of(note, task) for note in notes_on(verdict, denied, refused)]
    result.problems = [*causes(change, verdict), *report.problems, *notes]
    options = ResultOptions(reason=verdict.reason, changed_files=_capped(change.paths))
    result.options, options.remarks = options, verdict.evidence(Remark)
    _add_proof(result, change, verdict)
    if change.policy.is_examined and verdict.evidence(Marked):
        _add_exam(result, change, verdict)
    if result.status == "done":
        options.exception = next((plea.kind for plea in verdict.evidence(Plea)), None)
        claimed = [row.criterion for row in result.verification if row.verdict == "claimed"]
        options.claimed = _capped(claimed)
    change.account.add_landed(options)
    result.problems += [Problem(str(one), phrase("low", language)) for one in options.remarks]
    return result


def lone_problem(task: Task, reason: str, detail: str = "") -> Result:
    """A failed result for a task that could not be examined at all."""
    problem = problem_of(Finding(reason, detail), task)
    return Result(
        language=task.language,
        title=task.title,
        id=task.id,
        status="failed",
        summary=problem.problem,
        problems=[problem],
        options=ResultOptions(reason=reason),
    )


def stamped(result: Result, dispatch: int | None, attempt: int | None, duration_s: float) -> Result:
    """The result with the facts that every verdict carries in its front matter."""
    options = msgspec.structs.replace(
        result.options, dispatch=dispatch, attempt=attempt, duration_ms=round(duration_s * 1000)
    )
    return msgspec.structs.replace(result, time=clock(duration_s), options=options)
