"""Takes a task through its attempts to a verdict. It knows an assignment, a folder and a port."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from layered.checks.verdict import Judgement, to_result
from layered.contracts.models import Mode, Problem, Result, ResultOptions, Task
from layered.contracts.phrases import advice, phrase
from layered.contracts.reader import parse_task
from layered.contracts.templates import Templates
from layered.contracts.units import clock
from layered.contracts.wire import Port, Progress
from layered.settings.schema import Settings
from layered.system.process import Supervisor
from layered.tactical import collab_task, discussion_task
from layered.tactical.assignment import Assignment
from layered.tactical.attempt import Job, PanelFailed
from layered.tactical.solo import work

_PANELS: dict[Mode, Callable[[Job], Result]] = {
    "collab": collab_task.findings,
    "discussion": discussion_task.decide,
}


def execute(
    assignment: Assignment,
    folder: Path,
    port: Port,
    *,
    settings: Settings,
    templates: Templates,
    supervisor: Supervisor,
) -> Result:
    """Raises Stopped if the task must wait. All that is needed to go on has then been emitted."""
    parsed = parse_task(assignment.text)
    task = parsed.document
    task.id = assignment.task_id
    high = phrase("high", task.language)
    if parsed.errors:
        problems = [Problem(f"{e.line}: {e.message}", high, e.fix) for e in parsed.errors]
        return _refusal(assignment, task, "invalid_task", problems)
    if task.mode not in ("checks", "solo", *_PANELS):
        problem = phrase("unsupported", task.language, detail=task.mode)
        fix = advice("unsupported", task.language, task.id)
        return _refusal(assignment, task, "unsupported", [Problem(problem, high, fix)])
    job = Job(assignment, task, folder, port, settings, templates, supervisor)
    try:
        judgement = _attempts(job)
    finally:
        job.save()
    result = to_result(judgement, job.memo.denied)
    if found := job.memo.findings:
        result.summary = (
            f"{found.summary}\n\n{result.summary}".strip()
            if job.task.mode == "discussion"
            else result.summary
        )
        result.problems += found.problems
        result.extra.sections += found.extra.sections
    result.options.branch = assignment.branch
    if assignment.branch and result.status != "done" and job.trail.originals:
        where = phrase("on_branch", task.language, detail=assignment.branch)
        result.problems.append(
            Problem(where, high, advice("on_branch", task.language, assignment.task_id))
        )
    result.time = clock(job.memo.duration_s)
    result.options.dispatch, result.options.attempt = assignment.dispatch, job.attempt
    result.options.duration_ms = round(job.memo.duration_s * 1000)
    result.options.cost_usd = job.usage.cost_usd
    models = job.memo.board.models if job.memo.board else []
    result.options.sessions = {model.name: model.session_id for model in models if model.session_id}
    result.options.sessions |= job.memo.speakers
    result.options.sessions |= {name: session.id for name, session in job.memo.sessions.items()}
    return result


def _refusal(assignment: Assignment, task: Task, reason: str, problems: list[Problem]) -> Result:
    return Result(
        language=task.language,
        title=task.title,
        id=task.id,
        status="failed",
        time=clock(0),
        summary=problems[0].problem if reason == "unsupported" else phrase(reason, task.language),
        problems=problems,
        options=ResultOptions(assignment.dispatch, reason=reason),
    )


def _attempts(job: Job) -> Judgement:
    memo, task = job.memo, job.task
    last = job.assignment.attempts_before + (task.options.attempts or job.settings.attempts)
    job.begin_attempt()
    if task.mode == "checks":
        return job.examiner.examine(job.attempt, None)
    if task.mode != "solo" and (judgement := _panel(job)):
        return judgement
    while True:
        if memo.report is None and not memo.error:
            work(job)
        job.examiner.works_elsewhere = job.is_remote
        unheld = job.read_only and not job.examiner.enforces_read_only(job.agent)
        judgement = job.examiner.examine(job.attempt, job.report(), memo.error, read_only=unheld)
        if judgement.status == "done":
            return judgement
        memo.feedback = job.templates.render("prompts/feedback", judgement=judgement)
        if job.attempt >= last or not judgement.worth_another_attempt:
            return judgement
        if judgement.fingerprint == memo.last_failure:
            job.port.emit(
                Progress("info", "the same failure twice with no change: giving up early")
            )
            return judgement
        memo.last_failure = judgement.fingerprint
        job.end_attempt()
        job.begin_attempt()


def _panel(job: Job) -> Judgement | None:
    """Several agents go first. None if the default agent is to go on from what they found."""
    memo = job.memo
    if memo.findings is None:
        try:
            memo.findings = _PANELS[job.task.mode](job)
        except PanelFailed as failure:
            return job.examiner.examine(job.attempt, None, str(failure))
        job.save()
    hands_over = memo.findings.status is None or job.task.must_change_a_file
    if hands_over and not memo.written:
        return None
    report = msgspec.structs.replace(memo.findings, status=memo.findings.status or "done")
    memo.findings = None
    return job.examiner.examine(job.attempt, report, written=memo.written)
