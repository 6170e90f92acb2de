"""Takes a task through its attempts to a verdict. It never opens the workspace."""

from contextlib import closing
from typing import TYPE_CHECKING

from msgspec.structs import replace

from layered.checkout.checkout import Checkout
from layered.checks.attempt import Judgement
from layered.checks.next_step import next_step, pause_for
from layered.checks.proof.trials import Trials
from layered.checks.results import feedback, lone_problem, stamped, to_result
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import advice, phrase
from layered.contracts.reader import parse_task
from layered.contracts.templates import Templates
from layered.contracts.wire import Progress, Usage
from layered.environment import Environment
from layered.messages import _
from layered.panels.findings import degraded_note
from layered.tactical import access, collab_task, discussion_task
from layered.tactical.assignment import Assignment
from layered.tactical.attempt import Job, PanelFailed
from layered.tactical.solo import work

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

_PANELS = {"collab": collab_task.findings, "discussion": discussion_task.decide}


def execute(
    assignment: Assignment,
    checkout: Checkout,
    environment: Environment,
    templates: Templates,
    scratch: "ScratchTrees",
) -> Result:
    """Take a task to its result.

    Raises Stopped if the task must wait. All that is needed to go on has then been emitted.
    """
    parsed = parse_task(assignment.text)
    task = replace(parsed.document, id=assignment.task_id)
    if parsed.errors:
        high = phrase("high", task.language)
        problems = [Problem(f"{e.line}: {e.message}", high, e.fix) for e in parsed.errors]
        refusal = replace(lone_problem(task, "invalid_task"), problems=problems)
        return stamped(refusal, assignment.dispatch, None, 0)
    if task.mode not in ("checks", "solo", *_PANELS):
        return stamped(lone_problem(task, "unsupported", task.mode), assignment.dispatch, None, 0)
    with closing(Trials(scratch, assignment.run_id)) as trials:
        job = Job(assignment, task, checkout, environment, templates, trials)
        try:
            judgement = _attempts(job)
        finally:
            job.save()
    return _result(job, judgement)


def _result(job: Job, judgement: Judgement) -> Result:
    """The verdict, with what the panel found and what the work cost."""
    memo, language, branch = job.memo, job.task.language, job.checkout.branch
    result = to_result(judgement.change, judgement.verdict, memo.denied, memo.refused)
    if found := memo.findings:
        if job.task.mode == "discussion":
            result.summary = f"{found.summary}\n\n{result.summary}".strip()
        if memo.board and memo.board.lost:
            note = degraded_note(memo.board, language)
            result.summary = f"{note}\n\n{result.summary}".strip()
        result.problems += found.problems
        result.extra.sections += found.extra.sections
    if branch and result.status != "done" and job.trail.commit != job.trail.base:
        where = phrase("on_branch", language, detail=branch)
        fix = advice("on_branch", language, job.assignment.task_id)
        result.problems.append(Problem(where, phrase("high", language), fix))
    if result.status != "done" and job.trail.account.landed:
        result.problems.append(Problem(phrase("earlier_round", language), phrase("low", language)))
    models = memo.board.models if memo.board else []
    sessions = {model.name: model.session_id for model in models if model.session_id}
    sessions |= memo.speakers
    sessions |= {name: session.id for name, session in memo.sessions.items()}
    options = replace(result.options, branch=branch, cost_usd=job.usage.cost_usd, sessions=sessions)
    if job.policy.successors and memo.costs:
        options.finished_by = job.agent if result.status == "done" else None
        options.costs = {name: _dollars(usage) for name, usage in memo.costs.items()}
    result = replace(result, options=options)
    return stamped(result, job.assignment.dispatch, job.attempt, memo.duration_s)


def _dollars(usage: Usage) -> str:
    return "unknown" if usage.cost_usd is None else f"{usage.cost_usd:.4f}"


def _attempts(job: Job) -> Judgement:
    memo = job.memo
    job.begin_attempt()
    if job.task.mode == "checks":
        return job.examine(None)
    if job.task.mode != "solo" and (judgement := _panel(job)):
        return judgement
    if job.attempts_used > job.policy.attempts and job.has_successor:
        job.hand_over(job.attempts_used - 1)  # The last agent's work could not land.
    if any(a.request.kind == "access" and a.option == "allow" for a in job.assignment.answers):
        memo.report = None if memo.refused else memo.report  # The agent itself was refused.
        memo.refused.clear()
    if job.policy.may_write and job.needs_a_call():
        access.ask_about_large_files(job)
    if not job.needs_a_call():  # The guardian may have mended the project since the report.
        job.tracker.begin(job.trail)
        job.tracker.end(job.trail)
    while True:
        while job.needs_a_call():
            memo.drop_report()  # A note that comes late is dealt with in the same attempt.
            work(job)
        judgement = job.examine(job.report(), memo.error, job.agent)
        if not job.new_notes() and not _goes_on(job, judgement):
            return judgement


def _goes_on(job: Job, judgement: Judgement) -> bool:
    """Take the step that follows a verdict. Returns whether that is another attempt."""
    memo, verdict = job.memo, judgement.verdict
    fingerprint = verdict.fingerprint(judgement.change.fingerprint)
    attempts_left = job.policy.attempts_left(job.attempts_used)
    is_stuck = fingerprint == memo.last_failure
    step = next_step(verdict, attempts_left, is_stuck=is_stuck, has_successor=job.has_successor)
    if step != "land":
        access.ask_about_hosts(job, verdict)
    if step == "pause":
        raise pause_for(verdict)
    has_failed = any(one.outcome == "failed" for one in verdict.findings)
    memo.lacks_only_evidence = step == "end" and not has_failed
    memo.last_failure, memo.feedback = fingerprint, ""
    if has_failed:
        failures = feedback(job.templates, verdict)
        memo.feedback = job.templates.render("prompts/feedback", verdict=verdict, failures=failures)
    if step == "end" and has_failed and is_stuck and attempts_left:
        job.port.emit(Progress("info", _("the same failure twice with no change: giving up early")))
    if step in ("land", "end"):
        return False
    if step == "escalate":
        job.hand_over(job.attempts_used)
    job.end_attempt()
    job.begin_attempt()
    return True


def _panel(job: Job) -> Judgement | None:
    """Have several agents go first. None if the default agent is to go on from their findings."""
    memo = job.memo
    if memo.findings is None:
        try:
            memo.findings = _PANELS[job.task.mode](job)
        except PanelFailed as failure:
            return job.examine(None, error=str(failure))
        job.save()
    hands_over = memo.findings.status is None or job.policy.must_change_a_file
    if (hands_over or job.new_notes()) and not memo.written:
        return None
    report = replace(memo.findings, status=memo.findings.status or "done")
    memo.findings = None
    return job.examine(report)
