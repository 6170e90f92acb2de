"""Results from outside: a chat window or a script answered a dispatch that no executor claimed.

Such a result is a report like any other, so the checks are still run here.
"""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from layered.agents.caller import Caller
from layered.agents.prompts import CallHistory
from layered.agents.protocol import as_told
from layered.checkout.checkout import Checkout
from layered.checks.agent_report import why_stale
from layered.checks.attempt import Judgement, judge_attempt
from layered.checks.change import Change
from layered.checks.next_step import next_step, pause_for
from layered.checks.policy import Policy
from layered.checks.results import stamped, to_result
from layered.checks.rules import Attempt
from layered.contracts.encoding import decode
from layered.contracts.models import Result
from layered.contracts.reader import Parsed, parse_result, parse_task
from layered.contracts.replies.reports import find_report
from layered.contracts.stops import Stopped
from layered.contracts.wire import AttemptBegan, Question
from layered.dispatch import local, trails
from layered.dispatch.losses import pause_all
from layered.dispatch.port import LanePort
from layered.errors import InvalidError, SetupError
from layered.messages import _
from layered.secrets import cleaner_for
from layered.store import exams, lanes, records, requests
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
    tree = Checkout(ws.project, ws.root).tracker(local.task_policy(ws, task_id).watch, task_id)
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
        data = cleaner_for(ws.settings, ws.project).file(file.data)
        report = _report_in(data, state.task).valid(ws.shown(name))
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
    if why := why_stale(report, task_id, dispatch):
        fix = _("write the result of {task_id}", task_id=task_id)
        raise InvalidError(_("stale result: {why}", why=why), fix=fix, where=where)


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
    *,
    may_go_back: bool = False,
) -> Judgement | None:
    """Record the verdict on a report, unless the task `may_go_back` for another attempt.

    Returns None if the report cannot be judged now.
    """
    owner = f"judge-{lane}"
    lock = ws.control.lock(owner)
    with lock.held(wait_s=0) as is_ours, closing(Supervisor(ws.control.disk, owner)) as supervisor:
        if not is_ours:
            return None
        survivors.end_all(ws.control.disk, owner)
        state = ws.refresh().lane(lane)
        if ws.ledger.phase_in(lane) != "dispatched" or report.id not in (None, state.task):
            return None
        port = LanePort(ws, lane, interrupted)
        work = partial(_examine, ws, lane, report, port, supervisor, may_go_back)
        try:
            with supervisor.holding(lock), local.holding_tree(ws, port, supervisor, shared=False):
                return local.with_restarts(port, work)
        except SetupError as error:
            pause_all(ws, error)
        except Stopped:
            pass
    return None


def _examine(
    ws: Workspace,
    lane: int,
    report: Result,
    port: LanePort,
    supervisor: Supervisor,
    may_go_back: bool,
) -> Judgement | None:
    entry = ws.entry(port.task)
    if not (data := records.frozen_text(ws, entry)):
        lanes.release(ws, lane, Stopped("text_lost"))
        return None
    attempt = entry.attempt + 1
    task = replace(parse_task(data).document, id=entry.id)
    checkout = Checkout(ws.project, ws.root)
    trail = trails.load(ws, entry.id)
    policy = Policy(task, ws.settings)
    tracker = checkout.tracker(policy.watch, entry.id)
    tracker.end(trail)
    trails.save(ws, entry.id, trail)
    environment = checkout.environment(ws.settings, port, supervisor, entry.id, attempt)
    caller = Caller(environment, history=CallHistory(requests.answers(ws, entry)))
    with local.trials(ws) as trials:
        change = Change(
            task=task,
            text=decode(data).text,
            policy=policy,
            said=[as_told(note) for note in entry.notes],
            goal=ws.ledger.told_of_the_goal(entry),
            checkout=checkout,
            report=report,
            paper=exams.sealed(ws, entry.id),
            attempts_before=entry.attempts_before,
            weakened=trails.weakened(ws),
            owed=ws.ledger.owed_tests(),
            caller=caller,
            templates=ws.templates,
            trials=trials,
        )
        could_write = task.mode != "checks"
        left = Attempt(
            tracker=tracker, trail=trail, tampered=trails.tampered(ws), could_write=could_write
        )
        judgement = judge_attempt(change, left)
    trails.save(ws, entry.id, trail)
    attempts_left = policy.attempts_left(exams.attempts_used(ws, entry) + 1) if may_go_back else 0
    step = next_step(judgement.verdict, attempts_left)
    if step == "pause":
        watch_tree(ws, entry.id)
        raise pause_for(judgement.verdict)
    port.emit(AttemptBegan(attempt))
    result = to_result(judgement.change, judgement.verdict)
    if step == "try_again":
        lanes.bounce(ws, lane, result)
        watch_tree(ws, entry.id)
        return judgement
    result = stamped(result, port.dispatch, attempt, max(time.time() - entry.started, 0))
    local.record_verdict(ws, lane, port, replace(result, time=report.time or result.time))
    return judgement
