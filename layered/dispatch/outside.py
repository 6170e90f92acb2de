"""Results from outside: a chat window or a script answered a dispatch that no executor claimed.

Such a result is a report like any other, so the checks are still run here.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from layered.agents.caller import Caller
from layered.checkout.changes import ChangeTracker, Trail
from layered.checks.examine import Examiner
from layered.checks.verdict import Judgement, to_result
from layered.contracts.encoding import decode
from layered.contracts.models import Result
from layered.contracts.reader import parse_result, parse_task
from layered.contracts.units import clock
from layered.contracts.wire import AttemptBegan, Question, Stopped
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.errors import InvalidError
from layered.store import lanes, records, requests
from layered.store.workspace import RESULT, Workspace, record_path, slot
from layered.system import survivors
from layered.system.process import Supervisor


@dataclass(frozen=True, slots=True)
class Arrival:
    """What lies in the result slot. With no report and no time to rest, nothing usable does."""

    report: Result | None = None
    quiet_left_s: float = 0


def watch_tree(ws: Workspace, task_id: str) -> None:
    """Note the tree before a stranger gets the task, so that its changes can be told."""
    trail = local.remembered(ws, task_id, "trail.json", Trail)
    protect = [*ws.settings.protect, *records.read(ws, task_id).options.protect]
    tree = ChangeTracker(ws.project, ws.root, protect)
    tree.end(trail)  # What a stranger did under an earlier dispatch still counts.
    tree.begin(trail)
    assert trail.before
    trail.before.for_stranger = True
    ws.disk.write(record_path(task_id, "trail.json"), msgspec.json.encode(trail))


def look(ws: Workspace, lane: int) -> Arrival:
    """An invalid or stale result is refused, and the dispatch stays open for a better one."""
    state, name = ws.ledger.lane(lane), slot(lane, RESULT)
    file = lanes.read_result_slot(ws, lane) if state.task and not state.claimed else None
    if not state.task or not file or file.mark == state.result_mark or not file.data.strip():
        ws.flag(name, "")
        return Arrival()
    if left := ws.quiet_left_s(name, file):
        return Arrival(quiet_left_s=left)
    try:
        report = parse_result(file.data).valid(ws.shown(name))
        check_is_for(report, state.task, state.dispatch, f"{ws.shown(name)}:1")
    except InvalidError as error:
        ws.flag(name, str(error), task=state.task)
        return Arrival()
    ws.flag(name, "")
    if report.id is None and state.after_cancel and not _is_wanted(ws, lane, file.mark):
        return Arrival()
    return Arrival(report)


def check_is_for(report: Result, task_id: str, dispatch: int, where: str) -> None:
    fix = f"write the result of {task_id}"
    if report.id not in (None, task_id):
        problem = f"stale result: it is for {report.id}, and the lane waits for {task_id}"
        raise InvalidError(problem, fix=fix, where=where)
    if report.options.dispatch not in (None, dispatch):
        problem = f"stale result: it answers dispatch {report.options.dispatch}, not {dispatch}"
        raise InvalidError(problem, fix=fix, where=where)


def _is_wanted(ws: Workspace, lane: int, mark: str) -> bool:
    """After a cancel, a result without an ID may be the late answer to the cancelled task."""
    entry = ws.entry(ws.ledger.lane(lane).task or "")
    for answer in requests.answers(ws, entry):
        if answer.request.subject == mark:
            return answer.option == "use"
    message = (
        f"{ws.shown(slot(lane, RESULT))} has no task ID, and the lane's last task was taken back. "
        f"Is this the result of {entry.id}?"
    )
    question = Question(kind="result", message=message, options=["use", "ignore"], subject=mark)
    requests.ask(ws, entry.id, question)
    return False


def examine(
    ws: Workspace,
    lane: int,
    report: Result,
    interrupted: Callable[[], bool],
    send_back: Callable[[Judgement], bool] = lambda judgement: False,
) -> Judgement | None:
    """Record the verdict on a report, unless `send_back` keeps the task open. None: not now."""
    owner = f"judge-{lane}"
    lock = ws.control.lock(owner)
    if not lock.take():
        return None
    supervisor = Supervisor(ws.control.disk, owner)
    supervisor.locks.append(lock)
    try:
        survivors.end_all(ws.control.disk, owner)
        state = ws.refresh().lane(lane)
        if not state.task or state.claimed or state.verdict or report.id not in (None, state.task):
            return None
        port = LanePort(ws, lane, interrupted)
        with local.holding_tree(ws, port, supervisor, shared=False):
            return _examine(ws, lane, report, port, supervisor, send_back)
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
    send_back: Callable[[Judgement], bool],
) -> Judgement | None:
    entry = ws.entry(port.task)
    if not (data := lanes.frozen_text(ws, entry)):
        lanes.release(ws, lane, "the approved text was lost")
        return None
    attempt = entry.attempt + 1
    variables = {
        "LAYERED_TASK_ID": entry.id,
        "LAYERED_ATTEMPT": str(attempt),
        **local.variables(ws),
    }
    answers = requests.answers(ws, entry)
    caller = Caller(ws.settings, ws.project, port, supervisor, variables, answers=answers)
    trail = local.remembered(ws, entry.id, "trail.json", Trail)
    task = parse_task(data).document
    task.id = entry.id
    examiner = Examiner(
        task, decode(data).text, caller, ws.templates, ws.root, trail, local.tampered(ws)
    )
    examiner.tree.end(trail)
    ws.disk.write(record_path(entry.id, "trail.json"), msgspec.json.encode(trail))
    judgement = examiner.examine(attempt, report)
    port.emit(AttemptBegan(attempt))
    if send_back(judgement):
        lanes.bounce(ws, lane, to_result(judgement, []))
        watch_tree(ws, entry.id)
    else:
        result, duration_s = to_result(judgement, []), max(time.time() - entry.started, 0)
        result.time = result.time or clock(duration_s)
        result.options.dispatch, result.options.attempt = port.dispatch, attempt
        result.options.duration_ms = round(duration_s * 1000)
        local.record_verdict(ws, lane, port, result)
    return judgement
