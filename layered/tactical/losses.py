"""An attempt whose work is gone, with its worker or its worktree. It counts as spent."""

import time
from typing import Literal

import msgspec

from layered.checks import local
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import advice, phrase
from layered.contracts.units import clock
from layered.store import lanes, records
from layered.store.port import LanePort
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Memo

Loss = Literal["worker_lost", "worktree_lost"]


def write_off(ws: Workspace, lane: int, port: LanePort, loss: Loss, detail: str = "") -> None:
    """The task goes back to the queue or, after its last attempt, fails."""
    memo = local.remembered(ws, port.task, "memo.json", Memo)
    memo.attempt, memo.report, memo.error = 0, None, ""
    ws.disk.write(record_path(port.task, "memo.json"), msgspec.json.encode(memo))
    with ws.commit(exclusive=False):
        entry, task = ws.entry(port.task), records.read(ws, port.task)
    if entry.attempt - entry.attempts_before < (task.options.attempts or ws.settings.attempts):
        lanes.release(ws, lane, phrase(loss, "en", detail=detail))
        return
    language = task.language
    why = phrase(loss, language, detail=detail)
    result = Result(language=language, title=task.title, id=entry.id, status="failed", summary=why)
    result.time = clock(max(time.time() - entry.started, 0))
    result.problems = [Problem(why, phrase("high", language), advice(loss, language, entry.id))]
    result.options.dispatch, result.options.attempt = port.dispatch, entry.attempt
    result.options.reason = loss
    lanes.record_verdict(ws, lane, port.dispatch, result)
