"""Hands ready tasks to free lanes, each with the commit that its worktree starts from."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from layered.checkout.checkout import keeps_work_out
from layered.checkout.commits.target import Tip, home_of, tip_of
from layered.contracts.encoding import decode
from layered.contracts.wire import Question, Request
from layered.dispatch import outside
from layered.dispatch.losses import pause_all
from layered.git import branches, objects
from layered.git.repository import GitError, git_top
from layered.messages import _
from layered.state import budget
from layered.state.entries import Entry
from layered.state.lines import GoalSet
from layered.store import lanes, records, requests
from layered.store.workspace import Workspace
from layered.strategic.landing.queue import next_batch
from layered.strategic.placement import has_begun, needs_worktree, placements


@dataclass(frozen=True, slots=True)
class RunOptions:
    """How one run of the strategist goes."""

    watch: bool = False
    confirm: bool = False
    # Whether somebody is being asked a request right now, so that it is worth waiting for.
    is_asked: Callable[[Request], bool] = lambda request: False
    is_watched: bool = False  # Somebody is at the terminal or the page as the run begins.
    jobs: int = 1
    branch: str | None = None  # A name or a pattern.
    takes_over: bool = False  # From a run that has just ended, with that run's branch.
    say: Callable[[str], None] = lambda text: None
    lanes: list[int] = field(default_factory=list)  # Used even with no live executor.


class ExecutorPool(Protocol):
    """Whatever serves the lanes of a run. Only the strategist's thread calls it."""

    is_remote: bool  # Then no task works in place.

    def start(self, wake: Callable[[], None]) -> None:
        """Begin serving lanes. Called first, once the strategist has the workspace."""

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        """Keep enough lanes served. A draft or a broken file holds those in `blocked_lanes`."""

    def runnable(self, ready: list[Entry]) -> Iterable[Entry]:
        return ready

    def stop(self) -> None: ...


def wanted_lanes(ws: Workspace, size: int, blocked_lanes: set[int]) -> set[int]:
    busy = {number for number, lane in ws.ledger.lanes.items() if lane.task}
    return {
        *[n for n in range(1, size + len(blocked_lanes) + 1) if n not in blocked_lanes][:size],
        *busy,
    }


@dataclass
class Dispatcher:
    """Hands ready tasks to free lanes."""

    ws: Workspace
    options: RunOptions
    pool: ExecutorPool | None
    look_again: Callable[[float], None]  # Asks for the strategist's next step in so many seconds.

    def __post_init__(self) -> None:
        self._is_remote = bool(self.pool and self.pool.is_remote)
        self._checked_out = branches.current(self.ws.project)

    @property
    def _branch(self) -> str | None:
        return self.ws.ledger.gathering.branch or self._checked_out

    def fill(self, usable: list[int]) -> bool:
        """Fill the free lanes. True if a task is ready, whether or not it got one."""
        ws, ledger = self.ws, self.ws.ledger
        records.ask_for_manual_steps(ws)
        if usable and all(ledger.lane(lane).task for lane in usable):
            return False
        is_in_sequence = self.options.jobs == 1 and len(usable) == 1 and not self._is_remote
        if is_in_sequence and next_batch(ledger):
            return False  # On one lane, each task builds on the one before.
        confirming = sum(request.kind == "confirm" for request in ledger.requests.values())
        if confirming >= max(len(usable), 1):
            return False
        ready, waiting = budget.startable(ledger, ws.settings, time.time())
        runnable = self.pool.runnable(ready) if self.pool else ready
        for entry, lane in placements(ledger, ws.settings, runnable, usable, time.time):
            if ledger.is_paused():
                break
            if self.options.confirm and not self._is_confirmed(entry):
                continue
            if entry.mode == "plan":
                self._open_plan(entry)
            else:
                self._dispatch(entry, lane)
        return bool(ready or waiting)

    def _dispatch(self, entry: Entry, lane: int) -> None:
        ws = self.ws
        # A pool replaces an executor that has only just died, so none comes from outside.
        has_executor = bool(self.pool) or ws.control.lane_lock(lane).is_held()
        if not entry.answered and not has_executor:
            outside.watch_tree(ws, entry.id)
        try:
            seen_seq, base = self._base_for(entry, has_executor=has_executor)
        except GitError as error:
            pause_all(ws, error)
            return
        onto = self._onto(entry) if base else None
        if not lanes.dispatch(ws, entry.id, lane, base=base, onto=onto, seen_seq=seen_seq):
            self.look_again(0.05)

    def _is_confirmed(self, entry: Entry) -> bool:
        ws = self.ws
        if has_begun(entry) or entry.answered:
            return True  # It has begun, and only goes on.
        if entry.source == "planner" and ws.control.approved(entry.id):
            return True  # With its whole plan.
        for answer in requests.answers(ws, entry):
            if (answer.request.kind, answer.request.subject) == ("confirm", entry.digest):
                return True
        commands = [f"$ {command}" for command in records.read(ws, entry.id).commands]
        message = "\n".join(
            [_("Hand out {id}: {title}?", id=entry.id, title=entry.title), *commands]
        )
        options = ["confirm", "cancel"]
        question = Question(kind="confirm", message=message, options=options, subject=entry.digest)
        with ws.commit() as ledger:
            # The request about the task's plan may have come just now, and hold the task.
            if entry.id not in ledger.waiting_tasks():
                requests.ask(ws, entry.id, question)
        return False

    def _onto(self, entry: Entry) -> str | None:
        """The branch that a task lands on: that of the run in which it began."""
        if not entry.base:
            return self._branch
        has_landed_before = entry.earlier_landings or entry.undone_attempts
        if has_landed_before and not has_begun(entry) and (top := git_top(self.ws.project)):
            return entry.onto if home_of(top, entry.onto) == entry.onto else self._branch
        return entry.onto

    def _base_for(self, entry: Entry, *, has_executor: bool) -> tuple[int, str]:
        """The commit for a task's worktree, or "" to work in place, and the journal's end then."""
        ws = self.ws
        has_many_lanes = self.options.jobs > 1 or (
            not self.pool and len(ws.control.served_lanes()) > 1
        )
        is_parallel = has_many_lanes or bool(ws.ledger.gathering.branch)
        is_parallel = is_parallel or bool(keeps_work_out(ws.project, ws.settings))
        if needs_worktree(entry, is_parallel, is_remote=self._is_remote, has_executor=has_executor):
            # An attempt goes on where it was. A retry or a failed landing starts from the tip.
            goes_on = entry.base and has_begun(entry) and not entry.landing_failure
            if goes_on and not entry.wants_the_tip and objects.exists(ws.project, entry.base):
                return entry.base_seq, entry.base
            seq, tip = self._tip(self._onto(entry))
            return seq, tip.commit if tip else ""
        # While finished work waits on the integration branch, even a single lane must build on it.
        could_have_one = needs_worktree(entry, True, has_executor=has_executor)
        if could_have_one and any(ended.landed for ended in ws.ledger.last_ended()):
            seq, tip = self._tip(self._branch)
            if tip and tip.is_gathering:
                return seq, tip.commit
        return 0, ""

    def _tip(self, branch: str | None) -> tuple[int, Tip | None]:
        """The journal's end and then a branch's tip, which is None where git has no commit."""
        seq, top = self.ws.ledger.seq, git_top(self.ws.project)
        try:
            return seq, tip_of(top, branch) if top else None
        except GitError:
            if objects.head(self.ws.project):
                raise
            return seq, None

    def _open_plan(self, entry: Entry) -> None:
        ws = self.ws
        with ws.commit() as ledger:
            is_free = entry.status is None and entry.id not in ledger.waiting_tasks()
            if is_free and (data := records.cleared_text(ws, entry)):
                ws.record(GoalSet(decode(data).text, task=entry.id))
        self.look_again(0.01)
