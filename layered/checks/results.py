"""Puts a verdict into words, as the task's result."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from layered.checks.exam import showing
from layered.checks.pleas import Plea
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.verdict import Facts, Judgement, Objection, naming
from layered.checks.wording import doubt_text, evidence_of, listed
from layered.contracts.exam import Exam
from layered.contracts.markdown.text import clip, code, fence, shorten
from layered.contracts.models import (
    Extra,
    ExtraSection,
    Problem,
    Result,
    ResultOptions,
    Task,
)
from layered.contracts.phrases import advice, phrase
from layered.contracts.units import clock

_MOST_LISTED = 100  # Changed files or tests in a result.
_REPORTED = ("reported_failed", "reported_partial")


def _notes_on_tests(facts: Facts) -> list[Objection]:
    found = [
        Objection("was_red", f"{code(command)} ({evidence_of(Compared(run), facts.task.language)})")
        for command, run in facts.checks.items()
        if run.is_excused and not facts.tests_first
    ]
    if facts.tests_first and facts.tests_first.owed:
        found.append(Objection("owed", listed(facts.tests_first.owed, 20)))
    if evidence := facts.evidence:
        lists = {f"tests_{kind}": names for kind, names in evidence.changed_by_kind.items()}
        lists["flaky"] = evidence.flaky
        if evidence.state == "proven":
            lists["reach_skipped"] = evidence.reach.skipped
        found += [Objection(key, listed(names, 20)) for key, names in lists.items() if names]
    return found


def _notes_on_the_plea(plea: Plea | None) -> list[Objection]:
    if not plea:
        return []
    states = {None: "asked", True: "granted", False: "refused"}
    state = states[plea.is_granted] if plea.can_be_granted else "void"
    return [Objection(f"exception_{state}", f"{code(plea.kind)} {plea.why}".strip())]


def _capped(names: Sequence[str]) -> list[str]:
    found = [shorten(name, 200) for name in names[:_MOST_LISTED]]
    return found + ([f"… +{len(names) - _MOST_LISTED}"] if len(names) > _MOST_LISTED else [])


def _add_proof(result: Result, evidence: Evidence) -> None:
    options, language = result.options, result.language
    options.tests_changed = _capped(evidence.changed)
    if evidence.weakened:
        diff = fence(evidence.test_diff, "diff")
        section = ExtraSection(phrase("test_diff", language), diff)
        result.extra = Extra(result.extra.fields, [*result.extra.sections, section])
    if result.status == "done" and evidence.checks and not evidence.owed:
        options.proof = evidence.state
        blind = [one for one in evidence.checks.values() if one.blind_to]
        if evidence.state == "unknown" and (doubt := evidence.doubt):
            options.proof_reason = shorten(doubt_text(doubt, language), 300)
        elif evidence.reach.is_missed:
            names = listed([function.name for function in evidence.reach.unnoticed])
            options.proof_reason = phrase("unreached", language, detail=names)
        elif evidence.state == "unproven" and blind:
            reason = f"{code(blind[0].after.command)}: {evidence_of(blind[0], language)}"
            options.proof_reason = shorten(reason, 300)


def _add_exam(result: Result, exam: Exam, disputes: list[str]) -> None:
    options = result.options
    if exam.has_failed:
        options.exam = "failed"
    elif exam.tested and result.status == "done":
        options.exam = "passed"
    if exam.asked:
        options.requirements, options.requirements_tested = exam.asked, exam.tested
    section = showing.section(exam, disputes, result.language)
    result.extra = Extra(result.extra.fields, [section, *result.extra.sections])


def _unjudged(judgement: Judgement) -> list[str]:
    """What was asked, and rests on the worker's word alone."""
    facts = judgement.facts
    claimed = {row.criterion for row in judgement.verification if row.verdict == "claimed"}
    found = [criterion.text for criterion in facts.task.criteria if criterion.text in claimed]
    if facts.exam:
        found += [row.quote for row in facts.exam.rows("untested") if row.quote]
    elif not facts.findings:
        found += facts.task.constraints
    return list(dict.fromkeys(found))


def causes(judgement: Judgement) -> list[Objection]:
    """The objections, each led by its cause. A worker who gave up is heard first."""
    facts, language = judgement.facts, judgement.facts.task.language
    report = facts.report or Result()
    said = report.summary or next((row.problem for row in report.problems), "")
    checks = {code(command): facts.compared(command) for command in facts.checks}
    found = []
    for one in judgement.objections:
        if one.code == "check_failed":
            cause = evidence_of(checks[one.detail], language)
            one = replace(one, words=phrase("in_check", language, cause=cause, detail=one.detail))
        elif one.code in _REPORTED and said:
            one = replace(one, words=phrase("agent_says", language, detail=shorten(said, 400)))
        found.append(one)
    return sorted(
        found, key=lambda one: (one.code != "wiped", not (said and one.code in _REPORTED))
    )


def to_result(
    judgement: Judgement, denied: Sequence[str] = (), refused: Sequence[str] = ()
) -> Result:
    """The report, under the status and with the evidence that the executor vouches for."""
    facts = judgement.facts
    task, language = facts.task, facts.task.language

    def problem(objection: Objection, severity: str) -> Problem:
        text = objection.in_words(language)
        return Problem(
            text, phrase(severity, language), advice(objection.code, language, task.id or "")
        )

    notes = [Objection("denied", code(action)) for action in dict.fromkeys(denied[:20])]
    refused = [*refused, *(line for run in facts.checks.values() for line in run.refusals)]
    notes += [Objection("sandbox_refused", code(line)) for line in dict.fromkeys(refused[:20])]
    notes += [Objection("tampered", code(name)) for name in facts.tampered[:5]]
    notes += _notes_on_the_plea(facts.plea) + facts.notes + _notes_on_tests(facts)
    if facts.not_redone and all(one.code != "not_redone" for one in judgement.objections):
        notes.append(naming("not_redone", facts.not_redone))
    report = facts.account.over(facts.report) if facts.report else Result()
    if task.mode == "checks":
        passed = sum(run.passed for run in facts.checks.values())
        report.summary = phrase("checks_only", language, passed=passed, total=len(facts.checks))
    problems = [problem(objection, "high") for objection in causes(judgement)]
    result = msgspec.structs.replace(report, language=language, title=task.title, id=task.id)
    result.status = judgement.status
    result.verification = judgement.verification
    if report.title not in ("", task.title):
        result.extra.fields[phrase("reported_as", language)] = report.title
    result.summary = clip(report.summary, 50_000)
    result.problems = problems + report.problems + [problem(note, "low") for note in notes]
    reason = judgement.objections[0].code if judgement.objections else None
    result.options = ResultOptions(reason=reason, changed_files=_capped(facts.changes.paths or []))
    result.options.remarks = facts.remarks
    if facts.evidence:
        _add_proof(result, facts.evidence)
    if facts.exam and facts.exam.is_vetted:
        _add_exam(result, facts.exam, facts.disputes)
    if result.status == "done":
        result.options.exception = facts.plea.kind if facts.plea else None
        result.options.owed = _capped(facts.tests_first.owed) if facts.tests_first else []
        result.options.claimed = _capped(_unjudged(judgement))
    facts.account.add_landed(result.options)
    remarks = result.options.remarks
    result.problems += [Problem(str(one), phrase("low", language)) for one in remarks]
    return result


def lone_problem(task: Task, reason: str, detail: str = "") -> Result:
    """A failed result for a task that could not be examined at all."""
    language = task.language
    why = phrase(reason, language, detail=detail)
    problem = Problem(why, phrase("high", language), advice(reason, language, task.id or ""))
    return Result(
        language=language,
        title=task.title,
        id=task.id,
        status="failed",
        summary=why,
        problems=[problem],
        options=ResultOptions(reason=reason),
    )


def stamped(result: Result, dispatch: int | None, attempt: int | None, duration_s: float) -> Result:
    """The result with the facts that every verdict carries in its front matter."""
    options = msgspec.structs.replace(
        result.options, dispatch=dispatch, attempt=attempt, duration_ms=round(duration_s * 1000)
    )
    return msgspec.structs.replace(result, time=clock(duration_s), options=options)
