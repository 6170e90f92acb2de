"""Gathers the findings about a change: cheap sources first, and the exam only if those hold."""

from collections.abc import Sequence

from layered.checks.change import Change
from layered.checks.commands import checks_for
from layered.checks.exam.marking import Marked
from layered.checks.exam.sitting import sit
from layered.checks.exceptions import with_exceptions
from layered.checks.findings import Finding, held, unknown
from layered.checks.gate import Gate
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.proof.runs import Baseline
from layered.checks.remarks.reading import read
from layered.checks.verdict import judge
from layered.checks.wording import listed
from layered.contracts.markdown.text import code
from layered.contracts.models import Result
from layered.contracts.phrases import phrase

_OUTPUT_FILE = "attempts/{attempt}/check-{number}.txt"


def gather(change: Change, earlier: Sequence[Finding] = ()) -> list[Finding]:
    """Return all the findings. `earlier` are those of the rules about the tree and the report."""
    policy, gate = change.policy, gate_for(change)
    evidence = gate.run()
    others = [*earlier, *read(change, evidence)]
    exam: list[Finding] = []

    def findings() -> list[Finding]:
        found = [*of_checks(evidence), *others]
        found += _of_the_proof(change, evidence, found)
        rulings = change.paper.rulings | judge(exam).paper.rulings
        report = change.report or Result()
        return [*with_exceptions(found, report, rulings, has_examiner=policy.is_examined), *exam]

    try:
        if policy.needs_proof:
            evidence = gate.prove()
        if all(one.outcome == "held" or one.mended_by == "examiner" for one in findings()):
            exam = sit(change, findings())
            if not any(isinstance(row := one.evidence, Marked) and row.is_tested for one in exam):
                evidence = gate.prove()  # Only now can it change what the ✅ rests on.
    finally:
        change.trials.drop_all_but(change.work.base if change.work else None)
    return findings()


def gate_for(change: Change) -> Gate:
    task, policy, caller = change.task, change.policy, change.caller
    checks = checks_for(caller.environment, task.commands, policy.always, caller.history.answers)
    baseline = None
    if policy.is_compared and change.work and checks:
        baseline = Baseline(
            change.work,
            change.trials,
            guards_tests=True,
            is_like_scratch=change.is_like_scratch,
            may_change_tests=policy.may_change_tests,
            named=policy.named,
            inherited=change.weakened,
            writes_tests_first=policy.writes_tests_first,
            owed=change.owed,
        )
    return Gate(change.checkout, [checks], baseline, _OUTPUT_FILE, asks_about_timeouts=True)


def of_checks(evidence: Evidence) -> list[Finding]:
    found = list(map(of_check, evidence.checks.values()))
    if weakened := evidence.weakened:
        names = listed(weakened, 20)
        found.append(Finding("tests_weakened", names, evidence=evidence, exception="tests-change"))
    return found


def of_check(check: Compared) -> Finding:
    command = code(check.after.command)
    if check.obstacle:
        return unknown("check_unknown", command, check)
    if not check.after.passed:
        return Finding("check_failed", command, evidence=check)
    return held("was_red" if check.after.is_excused and not check.owed else "", command, check)


def _of_the_proof(change: Change, evidence: Evidence, others: list[Finding]) -> list[Finding]:
    """What a task must show beyond passing. That is only asked once all else holds."""
    policy = change.policy
    if not policy.is_compared or not change.work or not change.paths:
        return []
    if policy.writes_tests_first and evidence.owed:
        return [held("owed", listed(evidence.owed, 20))]
    if any(one.outcome != "held" for one in others):
        return []
    if policy.writes_tests_first and evidence.checks:
        return [Finding("not_red")]
    if policy.needs_proof and evidence.state == "unknown":
        return [unknown("unproven", phrase("the_proof", change.task.language), evidence.doubt)]
    return [Finding("unproven")] if policy.needs_proof and evidence.state == "unproven" else []
