"""Results from outside: a chat window or a script answered a dispatch that no executor claimed.

Such a result is a report like any other, so the checks are still run here.
"""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import replace

from layered.agents.caller import Caller
from layered.agents.prompts import CallHistory
from layered.checkout.checkout import Checkout
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks import examine as examination
from layered.checks.examine import Attempt
from layered.checks.policy import policy_for
from layered.checks.proof.trials import Trials
from layered.checks.results import stamped, to_result
from layered.checks.verdict import Judgement
from layered.contracts.encoding import decode
from layered.contracts.models import Result
from layered.contracts.reader import Parsed, parse_result, parse_task
from layered.contracts.replies.reports import find_report
from layered.contracts.stops import Stopped
from layered.contracts.wire import AttemptBegan, Question
from layered.dispatch import local, trails
from layered.dispatch.port import LanePort
from layered.errors import InvalidError
from layered.messages import _
from layered.store import exams, lanes, requests
from layered.store.workspace import RESULT, Workspace, slot
from layered.system import survivors
from layered.system.process import Supervisor


@dataclass(frozen=True, slots=True)
class Arrival:
    """What the result slot holds: a report, a save whose quiet time is not over, or neither."""

    report: Result | None = None
    quiet_left_s: float = 0


def watch_tree(ws: Workspace, task_id: str) -> None:
    """Take a snapshot before an outside executor gets the task, to see what it changes."""
    trail = trails.load(ws, task_id)
    policy = local.task_policy(ws, task_id)
    tree = Checkout(ws.project, ws.root).tracker(policy.protect, task_id, policy.is_test)
    tree.end(trail)  # What an outside executor did under an earlier dispatch still counts.
    tree.begin(trail, ws.entry(task_id).attempt + 1, for_stranger=True)
    trails.save(ws, task_id, trail)


def look(ws: Workspace, lane: int) -> Arrival:
    """Look for a new result from outside in the lane's result slot.

    An invalid or stale result is refused, and the dispatch stays open for a better one.
    """
    state = ws.ledger.lane(lane)
    name = slot(lane, RESULT)
    file = lanes.read_result_slot(ws, lane) if ws.ledger.phase_in(lane) == "dispatched" else None
    if not state.task or not file or file.mark == state.result_mark or not file.data.strip():
        ws.flag(name, "")
        return Arrival()
    if left := ws.quiet_left_s(name, file):
        return Arrival(quiet_left_s=left)
    try:
        report = _report_in(file.data, state.task).valid(ws.shown(name))
        check_is_for(report, state.task, state.dispatch, f"{ws.shown(name)}:1")
    except InvalidError as error:
        ws.flag(name, error, task=state.task)
        return Arrival()
    ws.flag(name, "")
    if report.id is None and state.after_cancel and not _is_wanted(ws, lane, file.mark):
        return Arrival()
    return Arrival(report)


def _report_in(data: bytes, task_id: str) -> Parsed[Result]:
    try:
        return find_report(decode(data).text, task_id)
    except InvalidError:
        return parse_result(data)  # Its diagnostic says why the bytes are no text.


def check_is_for(report: Result, task_id: str, dispatch: int, where: str) -> None:
    fix = _("write the result of {task_id}", task_id=task_id)
    if report.id not in (None, task_id):
        problem = _(
            "stale result: it is for {id}, and the lane waits for {task_id}",
            id=report.id,
            task_id=task_id,
        )
        raise InvalidError(problem, fix=fix, where=where)
    if report.options.dispatch not in (None, dispatch):
        problem = _(
            "stale result: it answers dispatch {dispatch}, not {wanted}",
            dispatch=report.options.dispatch,
            wanted=dispatch,
        )
        raise InvalidError(problem, fix=fix, where=where)


def _is_wanted(ws: Workspace, lane: int, mark: str) -> bool:
    """Whether the guardian wants a result without an ID used. Asks if that is not known yet.

    After a cancel, such a result may be the late answer to the cancelled task.
    """
    entry = ws.entry(ws.ledger.lane(lane).task or "")
    for answer in requests.answers(ws, entry):
        if answer.request.subject == mark:
            return answer.option == "use"
    message = _(
        "{path} has no task ID, and the lane's last task was taken back. Is this the "
        "result of {id}?",
        path=ws.shown(slot(lane, RESULT)),
        id=entry.id,
    )
    question = Question(kind="result", message=message, options=["use", "ignore"], subject=mark)
    requests.ask(ws, entry.id, question)
    return False


def examine(
    ws: Workspace,
    lane: int,
    report: Result,
    interrupted: Callable[[], bool],
    send_back: Callable[[Judgement], bool] | None = None,
) -> Judgement | None:
    """Record the verdict on a report, unless `send_back` keeps the task open.

    Returns None if the report cannot be judged now.
    """
    owner = f"judge-{lane}"
    lock = ws.control.lock(owner)
    if not lock.take():
        return None
    supervisor = Supervisor(ws.control.disk, owner)
    try:
        survivors.end_all(ws.control.disk, owner)
        state = ws.refresh().lane(lane)
        if ws.ledger.phase_in(lane) != "dispatched" or report.id not in (None, state.task):
            return None
        port = LanePort(ws, lane, interrupted)
        with supervisor.holding(lock), local.holding_tree(ws, port, supervisor, shared=False):
            return local.with_restarts(
                port, lambda: _examine(ws, lane, report, port, supervisor, send_back)
            )
    except Stopped:
        return None
    finally:
        supervisor.close()
        lock.release()


def _examine(
    ws: Workspace,
    lane: int,
    report: Result,
    port: LanePort,
    supervisor: Supervisor,
    send_back: Callable[[Judgement], bool] | None,
) -> Judgement | None:
    entry = ws.entry(port.task)
    if not (data := lanes.frozen_text(ws, entry)):
        lanes.release(ws, lane, Stopped("text_lost"))
        return None
    attempt = entry.attempt + 1
    task = replace(parse_task(data).document, id=entry.id)
    checkout = Checkout(ws.project, ws.root)
    trail = trails.load(ws, entry.id)
    policy = policy_for(task, ws.settings)
    tracker = checkout.tracker(policy.protect, entry.id, policy.is_test)
    tracker.end(trail)
    trails.save(ws, entry.id, trail)
    environment = checkout.environment(ws.settings, port, supervisor, entry.id, attempt)
    caller = Caller(environment, history=CallHistory(requests.answers(ws, entry)))
    with closing(Trials(ScratchTrees(ws), checkout.repository)) as trials:
        left = Attempt(
            checkout=checkout,
            tracker=tracker,
            trail=trail,
            trials=trials,
            task_text=decode(data).text,
            templates=ws.templates,
            tampered=trails.tampered(ws),
            weakened=trails.weakened(ws),
            owed=ws.ledger.owed_tests(),
            exam=exams.sealed(ws, entry.id),
            could_write=task.mode != "checks",
            can_be_reminded=send_back is not None,
        )
        judgement = examination.examine(caller, task, report, left)
    trails.save(ws, entry.id, trail)
    if not judgement.is_a_reminder:
        port.emit(AttemptBegan(attempt))
    if judgement.is_a_reminder or (send_back and send_back(judgement)):
        lanes.bounce(ws, lane, to_result(judgement))
        watch_tree(ws, entry.id)
        return judgement
    duration_s = max(time.time() - entry.started, 0)
    result = stamped(to_result(judgement), port.dispatch, attempt, duration_s)
    local.record_verdict(ws, lane, port, replace(result, time=report.time or result.time))
    return judgement
