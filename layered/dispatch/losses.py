"""Ends a dispatch that its surroundings failed: its worker, its worktree, or git."""

import time
from functools import partial
from typing import Literal

import msgspec

from layered.checks import next_step
from layered.checks.findings import Finding
from layered.checks.policy import Policy
from layered.checks.results import lone_problem, stamped
from layered.checks.verdict import Verdict, judge
from layered.contracts.markdown.text import clip
from layered.contracts.phrases import phrase
from layered.contracts.request_kinds import EVERY_AGENT
from layered.contracts.stops import StopCode, Stopped
from layered.contracts.wire import Question
from layered.dispatch.memo import Memo
from layered.dispatch.port import LanePort
from layered.errors import LayeredError, SetupError
from layered.git.repository import GitError
from layered.messages import _
from layered.store import lanes, records, requests, verdicts
from layered.store.workspace import Workspace, record_path

Loss = Literal["worker_lost", "worktree_lost"]


def pause_for(error: LayeredError, agent: str) -> Question:
    """The request for a failure of git, setup or the machine, which is no fault of the agent."""
    ask = partial(Question.pause, agent, clip(error.problem, 2000))
    if isinstance(error, SetupError):
        return ask(error.fix or _("correct `setup` under [worktree]"), cause="setup")
    if isinstance(error, GitError):
        return ask(error.fix or _("mend what git names"), cause="git")
    return ask(error.fix or _("mend that"), cause="machine")


def pause_all(ws: Workspace, error: LayeredError) -> None:
    """Hold every task with one request: each would meet the same fault."""
    requests.ask(ws, None, pause_for(error, EVERY_AGENT))


def judge_or_pause(findings: list[Finding]) -> Verdict:
    """The verdict, unless every later task would meet the same obstacle. That is an error."""
    verdict = judge(findings)
    if next_step.next_step(verdict, attempts_left=1) == "pause":
        raise next_step.pause_for(verdict)
    return verdict


def release_with_pause(ws: Workspace, lane: int, error: LayeredError) -> None:
    pause_all(ws, error)
    code: StopCode = "setup_failed" if isinstance(error, SetupError) else "git_failed"
    lanes.release(ws, lane, Stopped(code))


def write_off(ws: Workspace, lane: int, port: LanePort, loss: Loss, detail: str = "") -> None:
    """Count a lost attempt as spent. The task is queued again or, after its last, fails."""
    memo = records.remembered(ws, port.task, "memo.json", Memo)
    memo.end_attempt()
    ws.disk.write(record_path(port.task, "memo.json"), msgspec.json.encode(memo))
    with ws.commit(exclusive=False):
        entry = ws.entry(port.task)
        task = records.read(ws, port.task)
    if Policy(task, ws.settings).attempts_left(entry.attempts_used):
        lanes.release(ws, lane, Stopped(loss, phrase(loss, ws.language, detail=detail)))
        return
    duration_s = max(time.time() - entry.started, 0)
    result = stamped(lone_problem(task, loss, detail), port.dispatch, entry.attempt, duration_s)
    verdicts.record(ws, lane, port.dispatch, result)
