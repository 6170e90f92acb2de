"""Ends a dispatch that its surroundings failed: its worker, its worktree, or git."""

import time
from typing import Literal

import msgspec

from layered.checkout.worktree import SetupError
from layered.checks.policy import policy_for
from layered.checks.verdict import lone_problem, stamped
from layered.contracts.markdown.text import shorten
from layered.contracts.phrases import phrase
from layered.contracts.stops import StopCode, Stopped
from layered.contracts.wire import Question
from layered.dispatch import local
from layered.dispatch.memo import Memo
from layered.dispatch.port import LanePort
from layered.errors import LayeredError
from layered.git.repository import GitError
from layered.state.entries import Entry
from layered.store import lanes, records, requests
from layered.store.workspace import Workspace, record_path

Loss = Literal["worker_lost", "worktree_lost"]


def pause_for(error: LayeredError, agent: str) -> Question:
    """The request for a failure of git, setup or the machine, which is no fault of the agent."""
    problem = shorten(error.problem, 400)
    if isinstance(error, SetupError):
        return Question.pause(agent, problem, "correct `setup` under [worktree]", cause="setup")
    if isinstance(error, GitError):
        return Question.pause(agent, problem, "mend what git names", cause="git")
    return Question.pause(agent, problem, error.fix or "mend that", cause="machine")


def release_with_pause(ws: Workspace, lane: int, entry: Entry, error: LayeredError) -> None:
    """Queue the task again, and hold all tasks of its agent: they would fail in the same way."""
    requests.ask(ws, entry.id, pause_for(error, entry.agent or ws.settings.default_agent or ""))
    code: StopCode = "setup_failed" if isinstance(error, SetupError) else "git_failed"
    lanes.release(ws, lane, Stopped(code))


def write_off(ws: Workspace, lane: int, port: LanePort, loss: Loss, detail: str = "") -> None:
    """Count a lost attempt as spent. The task is queued again or, after its last, fails."""
    memo = local.remembered(ws, port.task, "memo.json", Memo)
    memo.end_attempt()
    ws.disk.write(record_path(port.task, "memo.json"), msgspec.json.encode(memo))
    with ws.commit(exclusive=False):
        entry = ws.entry(port.task)
        task = records.read(ws, port.task)
    if policy_for(task, ws.settings).attempts_left(entry.attempts_used):
        lanes.release(ws, lane, Stopped(loss, phrase(loss, "en", detail=detail)))
        return
    duration_s = max(time.time() - entry.started, 0)
    result = stamped(lone_problem(task, loss, detail), port.dispatch, entry.attempt, duration_s)
    lanes.record_verdict(ws, lane, port.dispatch, result)
