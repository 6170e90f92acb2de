"""Judges one attempt, whoever did the work and wherever."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from layered.checkout.checkout import keeps_work_out
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking import autorun
from layered.checkout.tracking.trail import Trail
from layered.checkout.tracking.work import Version, Work, base_tree, work_in
from layered.checks.agent_report import COMMIT, lines_labelled
from layered.checks.attempt_record import attempt_record
from layered.checks.change import Change
from layered.checks.findings import Finding, held
from layered.checks.gather import gate_for, gather, of_check, of_checks
from layered.checks.proof.evidence import Compared
from layered.checks.rules import Attempt, of_the_agent, of_the_tree, of_the_users_files
from layered.checks.verdict import Verdict, all_hold, judge
from layered.checks.wording import listed
from layered.contracts.phrases import phrase
from layered.contracts.wire import Progress
from layered.environment import CommandRun
from layered.messages import spoken_language

_REFUTING = ("tests_weakened", "exam_failed")
_WARNED_OF = ("tampered", "tests_weakened")


@dataclass(frozen=True, slots=True)
class Judgement:
    change: Change  # As it was judged.
    verdict: Verdict


def start_baseline_checks(change: Change, trail: Trail) -> None:
    """Start the checks on the code as it was, to go on while the agent works."""
    if trail.before and (tree := base_tree(change.checkout.top, trail, trail.before.tree)):
        as_it_was = Work(Version(tree), Version(tree), trail.head, trail.began_at)
        gate_for(replace(change, work=as_it_was)).look_back()


def judge_attempt(change: Change, attempt: Attempt) -> Judgement:
    """Run the hooks, gather the findings, and commit the work where that is due."""
    environment, account = change.caller.environment, attempt.trail.account
    if change.report:
        subject = next(iter(lines_labelled(COMMIT, change.report)), "")
        account.hear(environment.attempt, change.report, subject.strip("`"))
    findings = _rejected(_before_the_checks(change, attempt))
    change = _as_it_stands(change, attempt)
    findings += [*of_the_agent(change, attempt), *of_the_tree(change, attempt)]
    lost = list(of_the_users_files(change, attempt))
    if not attempt.agent_error:
        with _watching_checks(change, attempt):
            findings = _gather_in_a_world(change, [*lost, *findings])
    findings = [*of_the_users_files(change, attempt), *(f for f in findings if f not in lost)]
    findings += _waiting_for_a_yes(change, attempt.trail)
    if all_hold(findings) and change.policy.commits_in_place and not change.checkout.branch:
        findings += _commit_in_place(change, attempt)
    verdict = judge(findings)
    _record(change, attempt, verdict)
    return Judgement(change, verdict)


def _watching_checks(change: Change, attempt: Attempt) -> AbstractContextManager[None]:
    place = change.checkout.place
    if (change.task.commands or change.policy.always) and place.in_git and not place.is_worktree:
        return attempt.tracker.over_checks(attempt.trail, autorun.may_run)
    return nullcontext()


def _gather_in_a_world(change: Change, findings: list[Finding]) -> list[Finding]:
    """A chat may work in place though the env files there name the user's own database."""
    checkout, work, ours = change.checkout, change.work, change.caller.environment
    if work and not checkout.place.is_worktree and keeps_work_out(checkout.folder, ours.settings):
        with change.trials.trees.open(work.result, work.head, ours) as (tree, there):
            caller = replace(change.caller, environment=there)
            return gather(replace(change, checkout=tree, caller=caller), findings)
    if checkout.has_state(ours.settings):  # Only what the files say may count.
        findings += _rejected(checkout.renew(ours))
    return gather(change, findings)


def _before_the_checks(change: Change, attempt: Attempt) -> CommandRun | None:
    """Hooks come before the checks. On a branch, so does the commit."""
    checkout = change.checkout
    if checkout.branch and not attempt.written_by_panel:
        return _commit(change, attempt)
    if change.policy.commits_in_place and not checkout.branch and not attempt.agent_error:
        return checkout.pre_commit(change.caller.environment, attempt.tracker, attempt.trail)
    return None


def _as_it_stands(change: Change, attempt: Attempt) -> Change:
    trail, checkout = attempt.trail, change.checkout
    changes = attempt.changes()
    return replace(
        change,
        work=None if changes.paths is None else work_in(checkout.top, trail),
        paths=changes.paths or [],
        fingerprint=changes.fingerprint,
        account=trail.account,
        is_like_scratch=checkout.place.is_worktree and not trail.ignored_made,
    )


def _waiting_for_a_yes(change: Change, trail: Trail) -> list[Finding]:
    checkout = change.checkout
    names = autorun.unasked(checkout.top, trail, "\n".join([change.text, *change.said]))
    if not checkout.place.is_worktree:
        autorun.hold_back(checkout.top, trail, names)
    return [Finding("needs_a_yes", listed(names, 20), mended_by=None)] if names else []


def _rejected(run: CommandRun | None) -> list[Finding]:
    """The finding for a hook or a set-up that has failed."""
    return [of_check(Compared(run))] if run else []


def _commit(change: Change, attempt: Attempt) -> CommandRun | None:
    checkout, trail = change.checkout, attempt.trail
    top, settings = checkout.repository, change.caller.settings
    message = commit_message(top, change.task, change.templates, settings, trail.account)
    return checkout.commit(change.caller.environment, attempt.tracker, trail, message)


def _commit_in_place(change: Change, attempt: Attempt) -> list[Finding]:
    trail = attempt.trail
    checked = dict(trail.finals)
    if mixed := change.checkout.own_part(attempt.tracker, trail)[1]:
        return [held("mixed_lines", listed(mixed, 20))]
    found = _rejected(_commit(change, attempt))
    if not found and trail.finals != checked:  # A hook has amended the commit.
        again = of_checks(gate_for(_as_it_stands(change, attempt)).run())
        found = [one for one in again if one.outcome != "held"]
    if left := change.checkout.left_in_submodules(attempt.tracker, trail):
        found.append(held("in_submodule", listed(left, 20)))
    return found if trail.watched else [*found, held("not_committed")]


def _record(change: Change, attempt: Attempt, verdict: Verdict) -> None:
    environment, trail = change.caller.environment, attempt.trail
    if change.report:
        trail.account.reports[-1].is_refuted = any(f.code in _REFUTING for f in verdict.against)
    if not attempt.agent_error:
        checks = verdict.evidence(Compared) if verdict.has("tests_weakened") else []
        trail.weakened = {name: pair for one in checks for name, pair in one.weakened_files.items()}
    for one in (one for one in verdict.findings if one.code in _WARNED_OF):
        note = phrase(one.code, spoken_language(), detail=one.subject)
        environment.port.emit(Progress("warning", environment.clean(note)))
    environment.port.emit(attempt_record(change, verdict))
