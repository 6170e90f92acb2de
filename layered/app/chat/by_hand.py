"""The strategist's steps one at a time, for a guardian who carries messages between chats."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from layered.app.chat import applying, seen
from layered.checks.attempt import Judgement
from layered.contracts.encoding import decode
from layered.contracts.models import Result, Status
from layered.contracts.replies import chatter, reports
from layered.contracts.replies.changes import split_change
from layered.contracts.replies.documents import Reply
from layered.contracts.stops import Stopped
from layered.dispatch import local, outside
from layered.errors import InvalidError, NeedsGuardian
from layered.messages import _
from layered.secrets import cleaner_for
from layered.state.entries import Entry
from layered.store import lanes, records, saves, verdicts
from layered.store.workspace import RESULT, TASK, Workspace, record_path, slot
from layered.strategic import debts
from layered.strategic.session_state.state_file import StateFile, bring_up_to_date


@contextmanager
def leading(ws: Workspace, lane: int) -> Iterator[bool]:
    """Act as the strategist for a moment, after taking up hand edits.

    Yields False if a strategist is running already.
    """
    lock = ws.control.strategist_lock()
    if not lock.own():
        ws.refresh()
        yield False
        return
    try:
        ws.refresh()
        verdicts.settle_lane(ws, lane)
        local.recover_if_dead(ws, lane)
        keeper = StateFile(ws)
        while left := (
            saves.adopt(ws, lane)
            or keeper.keep(now=True)
            or max((records.notice_edit(ws, entry) for entry in ws.ledger.queue()), default=0)
        ):
            time.sleep(left)
        saves.sweep_lane(ws, lane)
        records.ask_for_manual_steps(ws)
        yield True
    finally:
        lock.release()
        bring_up_to_date(ws, wait=False)


def hand_out(ws: Workspace, lane: int, *, leads: bool, only_saved: bool = False) -> Entry:
    """Return the lane's task, after handing out the next one if the lane was free."""
    ledger = ws.ledger
    held = ledger.lane(lane).task
    if ledger.phase_in(lane) == "claimed":
        problem = _("an executor is working on {task} in lane {lane}", task=held, lane=lane)
        raise InvalidError(problem, fix=_("wait for it, or use --lane {lane}", lane=lane + 1))
    if not held and (why := ledger.flags.get(slot(lane, TASK))):
        problem = _("lane {lane} holds a save that cannot be used\n{why}", lane=lane, why=why)
        raise InvalidError(problem)
    for entry in ledger.ready(None) if leads and not held else []:
        if entry.mode == "plan" or entry.base:
            continue  # These need `layered run`.
        if only_saved and entry.home != lane:
            break
        if not only_saved and not entry.answered:
            outside.watch_tree(ws, entry.id)
        if lanes.dispatch(ws, entry.id, lane) or entry.id in ledger.waiting_tasks():
            break
    task_id = ledger.lane(lane).task
    if task_id and task_id not in ledger.waiting_tasks():
        lanes.republish(ws, lane)
        return ledger.open[task_id]
    if ledger.requests:
        raise NeedsGuardian(_("a request must be answered first"), fix=_("see `layered inbox`"))
    if only_saved:
        problem = _("no task is handed out in lane {lane}", lane=lane)
        raise InvalidError(problem, fix=_("run `layered handoff`"))
    problems = "".join(f"\n{message}" for message in ledger.flags.values())
    if_empty = _("add one; `layered brief` briefs the strategist")
    fix = _("see `layered status`") if ledger.open else if_empty
    raise InvalidError(_("no task is ready{problems}", problems=problems), fix=fix)


def new_result(ws: Workspace, lane: int) -> bytes | None:
    """What was written in the result slot since the task was handed out."""
    file = lanes.read_result_slot(ws, lane)
    is_new = file and file.data.strip() and file.mark != ws.ledger.lane(lane).result_mark
    return file.data if file and is_new else None


def read_reply(
    ws: Workspace,
    lane: int,
    pasted: bytes | None,
    status: Callable[[str], Status | None],
    stated: Status | None,
    tell: Callable[[str], None],
) -> Result:
    """Read a chat's report. `stated` overrules its status; with neither, `status` is asked."""
    entry = ws.entry(ws.ledger.lane(lane).task or "")
    where = _("the reply") if pasted else ws.shown(slot(lane, RESULT))
    data = pasted or new_result(ws, lane)
    if not data and (entry.mode == "checks" or stated):
        return Result(status=stated or "done")
    if not data:
        problem = _("there is no result for {id} yet; anything in the file is from before it")
        fix = _("have the chat write it, or pipe its reply in: layered collect < reply.md")
        raise InvalidError(problem.format(id=entry.id), fix=fix, where=f"{where}:1")
    text = cleaner_for(ws.settings, ws.project).redacted(decode(data, f"{where}:1").text)
    if not stated:
        Reply(text).require_whole(where)
        _require_applied(ws, entry, text, where)
    if last := chatter.breaks_off(text):
        tell(_("The report may be cut off. It ends with: {text}", text=last))
    parsed, left_out = reports.read_reply(text, entry.id)
    report = parsed.document
    outside.check_is_for(report, entry.id, ws.ledger.lane(lane).dispatch, f"{where}:1")
    ws.disk.write(record_path(entry.id, f"attempts/{entry.attempt + 1}/reply.md"), text.encode())
    for one in left_out:
        tell(str(one))
    if parsed.errors:
        first = parsed.errors[0]
        if not (stated := stated or status(first.format(where).partition("\n")[0])):
            fix = _("{fix}; or say how it ended with --status done|partial|failed", fix=first.fix)
            raise NeedsGuardian(first.message, fix=fix, where=f"{where}:{first.line}")
        if not report.summary:
            report = Result(summary=text)
    report.status = stated or report.status
    return report


def _require_applied(ws: Workspace, entry: Entry, text: str, where: str) -> None:
    """Refuse a report whose change is only in its text, before that costs an attempt."""
    try:
        changes = split_change(text)[0]
        is_missing = changes and applying.worked_out(ws, changes, seen.load(ws, entry.id))
    except InvalidError:
        return  # It only quotes a part of what it did.
    if is_missing:
        problem = _("this change is not in the files, so nothing was judged and no attempt spent")
        fix = _("make it in the files and report again; `layered relay --inline` applies a chat's")
        raise InvalidError(problem, fix=fix, where=f"{where}:{changes[0].line}")


def judge(
    ws: Workspace, lane: int, report: Result, interrupted: Callable[[], bool]
) -> Judgement | None:
    """Examine a chat's report. The task stays out if an executor would get another attempt."""
    judgement = outside.examine(ws, lane, report, interrupted, may_go_back=True)
    verdicts.settle_lane(ws, lane)
    ws.flag(slot(lane, RESULT), "")
    if not ws.refresh().open:
        with suppress(Stopped):
            debts.look_at(ws, interrupted)
    return judgement
