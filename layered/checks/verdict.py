"""The verdict: a pure function of what was reported and what was seen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from layered.checkout.changes import Changes
from layered.checks.review import Finding
from layered.contracts.markdown.text import clip, code, shorten
from layered.contracts.models import (
    Criterion,
    Problem,
    Result,
    ResultOptions,
    Status,
    Task,
    Verification,
)
from layered.contracts.phrases import advice, phrase
from layered.contracts.units import clock, spoken
from layered.environment import CommandRun
from layered.system.disk import digest

_MOST_LISTED = 100  # Changed files in a result.
_VARYING = re.compile(r"\d+[.:]\d+|0x[0-9a-f]+|\d+ ?ms\b|/tmp\S+")


@dataclass(slots=True)
class Facts:
    task: Task
    report: Result | None = None  # None in mode `checks`, and when the agent failed.
    agent_error: str = ""
    was_cancelled: bool = False
    must_change_a_file: bool = False
    checks: dict[str, CommandRun] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)
    review_problem: str = ""
    changes: Changes = field(default_factory=lambda: Changes(None, [], [], ""))
    missing: list[str] = field(default_factory=list)
    tampered: list[str] = field(default_factory=list)  # By an earlier task.
    written_read_only: list[str] = field(default_factory=list)
    wiped: list[str] = field(default_factory=list)
    links_out: list[str] = field(default_factory=list)
    not_redone: list[str] = field(default_factory=list)  # Dropped in a conflict.
    remarks: list["Objection"] = field(default_factory=list)  # Worth saying, and no obstacle.


@dataclass(frozen=True, slots=True)
class Objection:
    """One reason why a task is not done. `code` is the result's `reason`."""

    code: str
    detail: str = ""


def naming(reason: str, paths: Sequence[str]) -> Objection:
    return Objection(reason, ", ".join(map(code, paths[:20])))


@dataclass(frozen=True, slots=True)
class Judgement:
    status: Status
    objections: list[Objection]
    verification: list[Verification]
    facts: Facts

    @property
    def failed_checks(self) -> list[CommandRun]:
        return [run for run in self.facts.checks.values() if not run.passed]

    @property
    def worth_another_attempt(self) -> bool:
        """Whether another attempt could help.

        It cannot if the agent only says that it cannot do more, or if the guardian must look first.
        """
        codes = {objection.code for objection in self.objections}
        if (
            codes & {"not_read_only", "wiped"}
            or codes == {"not_reviewed"}
            or self.facts.changes.settings
        ):
            return False
        if self.facts.was_cancelled:
            return False
        gave_up = bool(codes & {"reported_failed", "reported_partial"})
        return "check_failed" in codes if gave_up else bool(codes)

    @property
    def fingerprint(self) -> str:
        """A digest that is equal for the same failure with no change in between."""
        outputs = [(run.code, _VARYING.sub("", run.output)) for run in self.failed_checks]
        return digest(repr((self.objections, outputs, self.facts.changes.fingerprint)).encode())


def judge(facts: Facts) -> Judgement:
    verification = [_verify(criterion, facts) for criterion in facts.task.criteria]
    objections = _objections(facts)
    all_failed = bool(facts.checks) and not any(run.passed for run in facts.checks.values())
    said_failed = facts.report is not None and facts.report.status == "failed"
    status: Status = "partial" if objections else "done"
    if facts.agent_error or said_failed or all_failed:
        status = "failed"
    return Judgement(status, objections, verification, facts)


def _verify(criterion: Criterion, facts: Facts) -> Verification:
    language, text = facts.task.language, criterion.text
    if facts.agent_error:
        return Verification(text, "failed", phrase("not_run", language))
    if runs := [facts.checks[command] for command in criterion.commands]:
        run = next((run for run in runs if not run.passed), runs[-1])
        if run.code is None:
            return Verification(
                text, "failed", phrase("timed_out", language, limit=spoken(run.duration_s))
            )
        last = run.output.strip().rpartition("\n")[2].strip("=- ")
        evidence = phrase("exit", language, code=run.code) + (
            f": {code(shorten(last, 200))}" if last else ""
        )
        return Verification(text, "checked" if run.passed else "failed", evidence)
    if finding := facts.findings.get(text):
        return Verification(text, "reviewed" if finding.passed else "failed", finding.evidence)
    if facts.report and facts.report.status == "done":
        return Verification(text, "claimed", phrase("claimed", language))
    return Verification(text, "failed", phrase("unclaimed", language))


def _objections(facts: Facts) -> list[Objection]:
    if facts.agent_error:
        found = [Objection("agent_failed", facts.agent_error)]
    else:
        found = [
            Objection("check_failed", code(c)) for c, run in facts.checks.items() if not run.passed
        ]
    if facts.wiped:  # First, since it is what the guardian must act on.
        found.insert(0, naming("wiped", facts.wiped))
    found += [
        Objection("review_failed", text) for text, f in facts.findings.items() if not f.passed
    ]
    if facts.review_problem:
        found.append(Objection("not_reviewed", facts.review_problem))
    if facts.report and facts.report.status != "done":
        found.append(Objection(f"reported_{facts.report.status}"))
    for name, paths in (
        ("protected", facts.changes.protected),
        ("not_read_only", facts.written_read_only),
        ("missing_output", facts.missing),
        ("outside_link", facts.links_out),
    ):
        if paths:
            found.append(naming(name, paths))
    if facts.must_change_a_file and facts.changes.paths == [] and not facts.agent_error:
        lost = facts.not_redone
        found.append(naming("not_redone", lost) if lost else Objection("no_change"))
    return found


def to_result(judgement: Judgement, denied: Sequence[str] = ()) -> Result:
    """The report, under the status and with the evidence that the executor vouches for."""
    facts = judgement.facts
    task, language = facts.task, facts.task.language

    def problem(objection: Objection, severity: str) -> Problem:
        text = phrase(objection.code, language, detail=objection.detail)
        return Problem(
            text, phrase(severity, language), advice(objection.code, language, task.id or "")
        )

    remarks = [Objection("denied", code(action)) for action in dict.fromkeys(denied[:20])]
    remarks += [Objection("tampered", code(name)) for name in facts.tampered[:5]]
    remarks += facts.remarks
    if facts.not_redone and facts.changes.paths:
        remarks.append(naming("not_redone", facts.not_redone))
    report = facts.report or Result()
    if task.mode == "checks":
        passed = sum(run.passed for run in facts.checks.values())
        report.summary = phrase("checks_only", language, passed=passed, total=len(facts.checks))
    problems = [problem(objection, "high") for objection in judgement.objections]
    result = msgspec.structs.replace(report, language=language, title=task.title, id=task.id)
    result.status = judgement.status
    result.verification = judgement.verification
    if report.title not in ("", task.title):
        result.extra.fields[phrase("reported_as", language)] = report.title
    result.summary = clip(report.summary, 50_000)
    result.problems = problems + report.problems + [problem(remark, "low") for remark in remarks]
    changed = [shorten(name, 200) for name in facts.changes.paths or []]
    if len(changed) > _MOST_LISTED:
        changed[_MOST_LISTED:] = [f"… +{len(changed) - _MOST_LISTED}"]
    reason = judgement.objections[0].code if judgement.objections else None
    result.options = ResultOptions(reason=reason, changed_files=changed)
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
