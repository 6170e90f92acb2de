"""Ends a dispatch that its surroundings failed: its worker, its worktree, or git."""

import time
from typing import Literal

import msgspec

from layered.contracts.markdown.text import shorten
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import advice, phrase
from layered.contracts.units import clock
from layered.contracts.wire import Question
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.git.repository import GitError
from layered.state.entries import Entry
from layered.store import lanes, records, requests
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Memo

Loss = Literal["worker_lost", "worktree_lost"]


def pause_for_git(ws: Workspace, lane: int, entry: Entry, error: GitError) -> None:
    agent = entry.agent or ws.settings.default_agent or ""
    requests.ask(ws, entry.id, Question.pause(agent, shorten(error.problem, 400), "mend that"))
    lanes.release(ws, lane, "git failed")


def write_off(ws: Workspace, lane: int, port: LanePort, loss: Loss, detail: str = "") -> None:
    """The work is gone and the attempt spent. The task is queued or, after its last, fails."""
    memo = local.remembered(ws, port.task, "memo.json", Memo)
    memo.end_attempt()
    ws.disk.write(record_path(port.task, "memo.json"), msgspec.json.encode(memo))
    with ws.commit(exclusive=False):
        entry, task = ws.entry(port.task), records.read(ws, port.task)
    if entry.has_attempt_left(task.options.attempts or ws.settings.attempts):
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
