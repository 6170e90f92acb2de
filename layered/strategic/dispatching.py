"""Which task goes to which lane, and from which commit."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

from layered.contracts.encoding import decode
from layered.contracts.wire import Question, Request
from layered.dispatch import outside
from layered.git import worktrees
from layered.state import budget
from layered.state.entries import Entry
from layered.state.lines import GoalSet
from layered.store import lanes, records, requests
from layered.store.workspace import Workspace


@dataclass(frozen=True, slots=True)
class RunOptions:
    """How one run of the strategist goes."""

    watch: bool = False
    confirm: bool = False
    # Whether somebody is being asked a request right now, so that it is worth waiting for.
    is_asked: Callable[[Request], bool] = lambda request: False
    jobs: int = 1
    lanes: list[int] = field(default_factory=list)  # Used even with no live executor.


class ExecutorPool(Protocol):
    """Whatever serves the lanes of a run. Only the strategist's thread calls it."""

    is_remote: bool  # Then no task works in place.

    def start(self, wake: Callable[[], None]) -> None:
        """Called first, once the strategist has the workspace."""

    def serve_lanes(self, blocked_lanes: set[int]) -> None:
        """Keep enough lanes served. A draft or a broken file holds those in `blocked_lanes`."""

    def runnable(self, ready: list[Entry]) -> Iterable[Entry]: ...

    def stop(self) -> None: ...


def wanted_lanes(ws: Workspace, size: int, blocked_lanes: set[int]) -> set[int]:
    busy = {number for number, lane in ws.ledger.lanes.items() if lane.task}
    return {
        *[n for n in range(1, size + len(blocked_lanes) + 1) if n not in blocked_lanes][:size],
        *busy,
    }


class Dispatcher:
    """`look_again` asks for the strategist's next step within so many seconds."""

    def __init__(
        self,
        ws: Workspace,
        options: RunOptions,
        pool: ExecutorPool | None,
        look_again: Callable[[float], None],
    ) -> None:
        self._ws, self._options, self._pool, self._look_again = ws, options, pool, look_again
        self._is_remote = bool(pool and pool.is_remote)
        self._branch = worktrees.current_branch(ws.project)

    def fill(self, usable: list[int]) -> bool:
        """Fill the free lanes. True if a task is ready, whether or not it got one."""
        ws, ledger = self._ws, self._ws.ledger
        free = [lane for lane in usable if not ledger.lane(lane).task]
        confirming = sum(request.kind == "confirm" for request in ledger.requests.values())
        if confirming >= max(len(usable), 1):
            return False  # One question for each lane, or the guardian would face the whole queue.
        if usable and not free:
            return False
        ready, resting = budget.startable(ledger, ws.settings, time.time())
        able = self._pool.runnable(ready) if self._pool else ready
        for entry in islice(able, max(len(free) - confirming, 0)):
            if (
                not entry.began_seq
                and entry.mode != "checks"
                and budget.exhausted(ledger, ws.settings, time.time(), new_task=True)
            ):
                break
            lane = entry.home if entry.home in free else free[0]
            free.remove(lane)
            if self._options.confirm and not self._is_confirmed(entry):
                continue
            if entry.mode == "plan":
                self._open_plan(entry)
                continue
            # An executor of ours that has only just died is replaced, and no stranger comes.
            is_served = bool(self._pool) or ws.control.lane_lock(lane).is_held()
            if not entry.answered and not is_served:
                outside.watch_tree(ws, entry.id)
            base = self._base_for(entry) if (is_served and not entry.answered) or entry.base else ""
            if self._is_remote and not base and not entry.answered:
                cause = f"the branch {self._onto(entry)}, where it is to land, is gone"
                requests.ask(ws, entry.id, Question.pause("git", cause, "make it again"))
            elif not lanes.dispatch(ws, entry.id, lane, base, self._onto(entry) if base else None):
                self._look_again(0.05)
        return bool(ready or resting)

    def _is_confirmed(self, entry: Entry) -> bool:
        ws = self._ws
        if entry.attempt > entry.attempts_before or entry.answered:
            return True  # It has begun, and only goes on.
        if entry.source == "planner" and ws.control.approved(entry.id):
            return True  # With its whole plan.
        for answer in requests.answers(ws, entry):
            if (answer.request.kind, answer.request.subject) == ("confirm", entry.digest):
                return True
        commands = [f"$ {command}" for command in records.read(ws, entry.id).commands]
        message = "\n".join([f"Hand out {entry.id}: {entry.title}?", *commands])
        options = ["confirm", "cancel"]
        question = Question(kind="confirm", message=message, options=options, subject=entry.digest)
        with ws.commit() as ledger:
            if (
                entry.id not in ledger.waiting_tasks()
            ):  # By its plan's request, which has only just come.
                requests.ask(ws, entry.id, question)
        return False

    def _onto(self, entry: Entry) -> str | None:
        """The branch that was checked out when its first run began."""
        return entry.onto if entry.base else self._branch

    def _base_for(self, entry: Entry) -> str:
        """The commit for a task's worktree, or "" to work in place. A task stays where it began."""
        ws = self._ws
        has_begun = entry.began_seq and entry.attempt > entry.attempts_before
        if has_begun and not entry.base and not self._is_remote:
            return ""
        is_parallel = self._options.jobs > 1 or (
            not self._pool and len(ws.control.served_lanes()) > 1
        )
        if entry.base or is_parallel or self._is_remote:
            return worktrees.tip(ws.project, self._onto(entry)) or ""
        has_landed = any(ended.landed for ended in ws.ledger.last_ended())
        return (has_landed and worktrees.gathered(ws.project, self._branch)) or ""

    def _open_plan(self, entry: Entry) -> None:
        ws = self._ws
        with ws.commit() as ledger:
            if (
                entry.status is None
                and entry.id not in ledger.waiting_tasks()
                and (data := records.cleared_text(ws, entry))
            ):
                ws.record(GoalSet(decode(data).text, task=entry.id))
        self._look_again(0.01)
