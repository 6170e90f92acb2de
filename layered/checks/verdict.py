"""The verdict: a pure function of what was reported and what was seen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from layered.checkout.tracking.changes import Changes
from layered.checks.agent_report import claims_in
from layered.checks.exam import showing
from layered.checks.pleas import Plea
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.proof.owed import FirstTests
from layered.checks.review import Finding
from layered.checks.wording import evidence_of, listed
from layered.contracts.account import Account
from layered.contracts.exam import Exam
from layered.contracts.markdown.text import code
from layered.contracts.models import (
    Criterion,
    ExceptionKind,
    Language,
    Proof,
    Remark,
    Result,
    Status,
    Task,
    Verification,
)
from layered.contracts.phrases import phrase
from layered.environment import CommandRun
from layered.system.disk import digest

_VARYING = re.compile(r"\d+[.:]\d+|0x[0-9a-f]+|\d+ ?ms\b|/tmp\S+")


@dataclass(slots=True)
class Facts:
    task: Task
    report: Result | None = None  # None in mode `checks`, and when the agent failed.
    agent_error: str = ""
    was_cancelled: bool = False
    must_change_a_file: bool = False
    is_as_it_was: bool = False  # It was sent back, and has changed nothing since.
    checks: dict[str, CommandRun] = field(default_factory=dict)
    project_checks: list[str] = field(default_factory=list)  # Those that are not the task's own.
    evidence: Evidence | None = None  # None where the checks were not compared.
    needs_proof: bool = False
    findings: dict[str, Finding] = field(default_factory=dict)
    review_objections: list[str] = field(default_factory=list)
    review_problem: str = ""
    exam: Exam | None = None
    disputes: list[str] = field(default_factory=list)  # The worker's, of the exam's tests.
    changes: Changes = field(default_factory=lambda: Changes(None, [], [], ""))
    missing: list[str] = field(default_factory=list)
    tampered: list[str] = field(default_factory=list)  # By an earlier task.
    written_read_only: list[str] = field(default_factory=list)
    wiped: list[str] = field(default_factory=list)
    links_out: list[str] = field(default_factory=list)
    not_redone: list[str] = field(default_factory=list)  # Dropped in a conflict.
    notes: list["Objection"] = field(default_factory=list)  # Worth saying, and no obstacle.
    plea: Plea | None = None
    tests_first: FirstTests | None = None
    remarks: list[Remark] = field(default_factory=list)
    must_not_land: list[str] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    unreached: list[str] = field(default_factory=list)  # Functions that the worker is to hear of.

    @property
    def is_unchanged(self) -> bool:
        return self.must_change_a_file and (self.changes.paths == [] or self.is_as_it_was)

    def is_excepted(self, kind: ExceptionKind) -> bool:
        return bool(self.plea and self.plea.kind == kind and self.plea.stands)

    def compared(self, command: str) -> Compared:
        found = self.evidence.checks.get(command) if self.evidence else None
        return found or Compared(self.checks[command])


@dataclass(frozen=True, slots=True)
class Objection:
    """One reason why a task is not done. `code` is the result's `reason`."""

    code: str
    detail: str = ""
    words: str = ""  # Its cause, where that says more than the code's own phrase.

    def in_words(self, language: Language) -> str:
        return self.words or phrase(self.code, language, detail=self.detail)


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
    def exam_shown(self) -> list[showing.Shown]:
        return showing.shown_to_worker(self.facts.exam) if self.facts.exam else []

    def evidence_for(self, command: str, language: Language = "en") -> str:
        return evidence_of(self.facts.compared(command), language)

    @property
    def is_a_reminder(self) -> bool:
        """Whether the work only goes back for tests, which costs no attempt."""
        return [objection.code for objection in self.objections] == ["unreached"]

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
        plea, report = self.facts.plea, self.facts.report
        if self.facts.was_cancelled or (plea and not plea.has_examiner):
            return False
        if report and report.status != "done":  # Only one that gives no reason is asked again.
            return "check_failed" in codes and not claims_in(report)
        return bool(codes)

    @property
    def fingerprint(self) -> str:
        """A digest that is equal for the same failure with no change in between."""
        outputs = [(run.code, _VARYING.sub("", run.output)) for run in self.failed_checks]
        return digest(repr((self.objections, outputs, self.facts.changes.fingerprint)).encode())


def judge(facts: Facts) -> Judgement:
    verification = [_verify(criterion, facts) for criterion in facts.task.criteria]
    verification += _beyond_the_criteria(facts)
    if facts.exam and facts.exam.is_vetted:
        verification.insert(0, showing.as_a_whole(facts.exam, facts.task.language))
    objections = objections_to(facts)
    own = [run for command, run in facts.checks.items() if command not in facts.project_checks]
    all_failed = bool(own) and not any(run.passed for run in own)
    said_failed = facts.report is not None and facts.report.status == "failed"
    status: Status = "partial" if objections else "done"
    if facts.agent_error or said_failed or all_failed:
        status = "failed"
    return Judgement(status, objections, verification, facts)


def _verify(criterion: Criterion, facts: Facts) -> Verification:
    language, text = facts.task.language, criterion.text
    if facts.agent_error:
        return Verification(text, "failed", phrase("not_run", language))
    if criterion.commands:
        return _verify_by(
            text, [facts.compared(command) for command in criterion.commands], language
        )
    if facts.exam and (examined := showing.finding_on(text, facts.exam, language)):
        return examined
    if finding := facts.findings.get(text):
        return Verification(text, "reviewed" if finding.passed else "failed", finding.evidence)
    if facts.report and facts.report.status == "done":
        return Verification(text, "claimed", phrase("claimed", language))
    return Verification(text, "failed", phrase("unclaimed", language))


def _verify_by(text: str, checks: list[Compared], language: Language) -> Verification:
    if failed := [one for one in checks if one.weakened or not one.after.passed]:
        return Verification(text, "failed", evidence_of(failed[0], language))
    telling = max(reversed(checks), key=lambda one: (bool(one.went_green), not one.blind_to))
    verdict: Proof = "claimed" if telling.blind_to else "checked"
    return Verification(text, verdict, evidence_of(telling, language))


def _beyond_the_criteria(facts: Facts) -> list[Verification]:
    """A project's check that merely stays green says nothing of the task, so it has no row."""
    language, rows = facts.task.language, []
    for one in map(facts.compared, facts.project_checks):
        if one.went_green or one.weakened or not one.after.passed:
            text = phrase("project_check", language, detail=code(one.after.command))
            rows.append(_verify_by(text, [one], language))
    if finding := facts.findings.get(text := phrase("whole_change", language)):
        rows.append(
            Verification(text, "reviewed" if finding.passed else "failed", finding.evidence)
        )
    return rows


def objections_to(facts: Facts) -> list[Objection]:
    if facts.agent_error:
        found = [Objection("agent_failed", facts.agent_error)]
    else:
        found = [
            Objection("check_failed", code(c)) for c, run in facts.checks.items() if not run.passed
        ]
    if (
        facts.evidence
        and (weakened := facts.evidence.weakened)
        and not facts.is_excepted("tests-change")
    ):
        found.insert(0, Objection("tests_weakened", listed(weakened, 20)))
    if facts.wiped:  # First, since it is what the guardian must act on.
        found.insert(0, naming("wiped", facts.wiped))
    found += [
        Objection("review_failed", f"{finding.evidence} (“{text}”)".strip())
        for text, finding in facts.findings.items()
        if not finding.passed
    ]
    if facts.exam and not facts.exam.problem:
        failures = showing.failures(facts.exam, facts.task.language)
        found += [Objection("exam_failed", text) for text in failures]
    found += [Objection("review_objected", text) for text in facts.review_objections]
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
    if facts.tests_first and not facts.tests_first.owed and not found and not facts.is_unchanged:
        found.append(Objection("not_red"))
    if facts.is_excepted("no-change"):
        return found
    if facts.is_unchanged and not facts.agent_error:
        lost = facts.not_redone
        found.append(naming("not_redone", lost) if lost else Objection("no_change"))
    elif (lost := _dropped_in_silence(facts)) and not facts.agent_error:
        found.append(naming("not_redone", lost))
    if facts.must_not_land:
        found.append(Objection("must_not_land", "; ".join(facts.must_not_land[:20])))
    if not found and facts.unreached:
        found.append(Objection("unreached", listed(facts.unreached)))
    if not found and facts.needs_proof and facts.evidence and facts.evidence.state == "unproven":
        found.append(Objection("unproven"))
    return found


def _dropped_in_silence(facts: Facts) -> list[str]:
    """What landed may have made a change needless, but then the agent must name that file."""
    report = facts.report or Result()
    told = " ".join([report.summary, *(row.problem for row in report.problems)])

    def is_named(path: str) -> bool:
        whole = rf"(?<![\w./-])(\./)?{re.escape(path)}(?![\w/-]|\.\w)"
        return bool(re.search(whole, told, re.ASCII))

    return [path for path in facts.not_redone if not is_named(path)]
