"""The handoff through a lane: dispatch, claim, its result slot, and taking a task back."""

import os
from contextlib import suppress
from typing import Any

from layered.contracts import patch
from layered.contracts.models import Result
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result
from layered.contracts.stops import Stopped
from layered.contracts.wire import Question
from layered.contracts.writer import render
from layered.errors import InvalidError
from layered.messages import N_, _
from layered.state import phases, retries
from layered.state.entries import Entry
from layered.state.lines import Bounced, Claimed, Dispatched, Released, Settled
from layered.store import exams, records, requests
from layered.store.workspace import RESULT, TASK, Workspace, record_path, slot
from layered.system.disk import File, digest


def known_lanes(ws: Workspace) -> list[int]:
    folders = (int(name) for name in ws.disk.names("lanes") if name.isascii() and name.isdigit())
    return sorted({1, *ws.ledger.lanes, *(number for number in folders if number > 1)})


def read_result_slot(ws: Workspace, lane: int) -> File | None:
    """Read a lane's task-result.md. A link or a pipe is no result; a verdict replaces it."""
    with suppress(InvalidError):
        return ws.disk.read(slot(lane, RESULT))
    return None


def dispatch(ws: Workspace, task_id: str, lane: int, **start: Any) -> bool:
    """Hand a queued task out, unless it or the lane is not ready.

    `start` holds the fields of `Dispatched` that say where work in a worktree starts.
    """
    with ws.commit() as ledger:
        entry = ledger.open.get(task_id)
        if not entry or not phases.allows(entry.phase, "dispatch"):
            return False
        if ledger.lane(lane).task or task_id in ledger.waiting_tasks():
            return False
        old = ws.disk.read(slot(lane, TASK))
        if old and old.data.strip() and not ledger.lane(lane).knows(old.digest):
            return False  # A save that nobody has adopted is never replaced.
        facts = entry.digest
        if (data := records.cleared_text(ws, entry)) is None or entry.digest != facts:
            return False  # After an edit, the scheduler must look again.
        exams.seal_again(ws, task_id)
        number = ledger.dispatches + 1
        data = patch.set_option(data, "task", "dispatch", number)
        stale = None if entry.answered else read_result_slot(ws, lane)
        mark = stale.mark if stale else ""
        ws.record(Dispatched(number, lane, digest(data), mark, task=task_id, **start))
        ws.disk.exchange(slot(lane, TASK), data, expected=old.digest if old else "")
        return True


def republish(ws: Workspace, lane: int) -> None:
    """Finish a dispatch that a crash cut short."""
    with ws.commit() as ledger:
        state = ledger.lane(lane)
        old = ws.disk.read(slot(lane, TASK))
        if not state.task or ledger.phase_in(lane) != "dispatched":
            return
        if old and old.digest not in state.replaced:
            return
        if data := records.frozen_text(ws, ledger.open[state.task]):
            data = patch.set_option(data, "task", "dispatch", state.dispatch)
            ws.disk.exchange(slot(lane, TASK), data, expected=old.digest if old else "")
        else:
            release(ws, lane, Stopped("text_lost"))


def claim(ws: Workspace, lane: int) -> tuple[Entry, bytes] | None:
    """Take the lane's task, and return it with its text. The caller holds the lane's lock."""
    with ws.commit() as ledger:
        state = ledger.lane(lane)
        if not state.task or not phases.allows(ledger.phase_in(lane), "claim"):
            return None
        entry = ledger.open[state.task]
        if not (data := records.frozen_text(ws, entry)):
            release(ws, lane, Stopped("text_lost"))
            return None
        ws.record(Claimed(state.dispatch, os.getpid(), task=entry.id), durable=False)
        return entry, data


def release(ws: Workspace, lane: int, why: Stopped) -> None:
    """End a dispatch that has no verdict. Its agent must be gone."""
    with ws.commit() as ledger:
        state = ledger.lane(lane)
        if not state.task or not phases.allows(ledger.phase_in(lane), "release"):
            return
        entry = ledger.open[state.task]
        cancelled = state.cancelling and not state.restart
        why = Stopped("edited") if state.restart else why
        written = read_result_slot(ws, lane)
        has_new_result = written and written.mark != state.result_mark
        if entry.phase == "claimed" and (cancelled or has_new_result):
            # What an agent wrote there must not stay, looking like a verdict.
            language = records.read(ws, entry.id).language
            summary = phrase("cancelled" if cancelled else "no_verdict", language)
            note = Result(language=language, title=entry.title, id=entry.id, summary=summary)
            note.status = "failed" if cancelled else None
            note.options.reason = "cancelled" if cancelled else "no_verdict"
            publish_result(ws, lane, render(note, ws.templates).encode())
        if cancelled:
            exams.unseal(ws, entry.id)
            ws.record(Settled(task=entry.id, status="cancelled"))
            return
        ws.record(Released(state.dispatch, str(why), why.code, task=entry.id), durable=False)
        if retries.restart_delay_s(entry.faults) is None:
            requests.ask(ws, entry.id, too_many_restarts(why))


def too_many_restarts(why: Stopped) -> Question:
    text = N_("it was started {most_restarts} times in a row, and last {why}")
    problem = _(text, most_restarts=retries.MOST_RESTARTS + 1, why=why)
    return Question.pause("restarts", problem, _("find what stops it"), cause="restarts")


def is_our_result(ws: Workspace, lane: int, file: File) -> bool:
    """Whether layered wrote the file: a recorded verdict, or a note that stands in for one."""
    if file.digest == ws.ledger.lane(lane).result_digest:
        return True
    reason = parse_result(file.data).document.options.reason
    return reason in ("cancelled", "no_verdict", "invalid_task")


def publish_result(ws: Workspace, lane: int, data: bytes) -> None:
    """Write a lane's task-result.md, keeping a copy of what somebody else wrote there."""
    state = ws.ledger.lane(lane)
    old = read_result_slot(ws, lane)
    if old and old.data == data:
        return
    if old and old.data.strip() and not is_our_result(ws, lane, old):
        name = f"result-{old.digest[:8]}.md"
        is_report = state.task and old.mark != state.result_mark
        ws.disk.write(
            record_path(state.task or "", name) if is_report else f"kept/{name}", old.data
        )
    ws.disk.write(slot(lane, RESULT), data)


def bounce(ws: Workspace, lane: int, result: Result) -> None:
    """Put the evidence in place of an outside result, and keep the task open."""
    result.status = None
    result.options.reason = "no_verdict"
    with ws.commit() as ledger:
        if task_id := ledger.lane(lane).task:
            publish_result(ws, lane, render(result, ws.templates).encode())
            written = read_result_slot(ws, lane)
            ws.record(Bounced(written.mark if written else "", task=task_id))
