"""Serves one lane: sees a task, claims it, has the core do it, and publishes the verdict."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from layered.agents.caller import Caller
from layered.checkout.worktree import Worktree
from layered.contracts.wire import Stopped
from layered.dispatch import local, outside
from layered.dispatch.losses import pause_for_git, write_off
from layered.dispatch.port import LanePort
from layered.errors import LayeredError
from layered.git import worktrees
from layered.git.repository import GitError
from layered.state import budget
from layered.state.entries import Entry
from layered.state.lines import Joined
from layered.store import lanes, saves
from layered.store.workspace import RESULT, TASK, Workspace, slot
from layered.system.process import Supervisor
from layered.system.watcher import POLL_S, Watcher
from layered.tactical import core, prepare
from layered.tactical.assignment import Assignment


class Executor:
    """With no strategist it also adopts, hands out and settles what is saved in its own lane."""

    def __init__(
        self, ws: Workspace, lane: int, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._ws, self._lane, self._on_change = ws, lane, on_change
        self._lock = ws.control.lane_lock(lane)
        self._strategist = ws.control.strategist_lock()
        self._supervisor = Supervisor(ws.control.disk, f"lane-{lane}")
        self._watcher: Watcher | None = None
        self._stopping = False
        self._looked_at = 0.0
        self.handled: list[str] = []
        self.refused = ""

    def stop(self) -> None:
        """Safe in a signal handler, and from another thread."""
        self._stopping = True
        if self._watcher:
            self._watcher.wake()

    def serve(self, *, once: bool = False) -> None:
        ws, lane = self._ws, self._lane
        if not self._lock.own():
            raise LayeredError(
                f"lane {lane} has an executor already (PID {self._lock.holder() or 'unknown'})",
                fix=f"stop that one, or serve another lane with --lane {lane + 1}",
            )
        self._supervisor.locks.append(self._lock)
        folder = (ws.root / slot(lane, TASK)).parent
        try:
            ws.disk.make_folder(slot(lane, TASK).rpartition("/")[0])
            self._watcher = Watcher([ws.root, folder])
            local.recover(ws, lane)
            ws.record(Joined(lane, os.getpid()), durable=False)
            while not self._stopping:
                wait_s = self._step()
                if once and (self.handled or self.refused):
                    break
                self._watcher.wait(wait_s)
        finally:
            if self._watcher:
                self._watcher.close()
            self._supervisor.close()
            self._lock.release()

    def _step(self) -> float:
        """Returns how long there is nothing to do for."""
        ws, lane = self._ws, self._lane
        ws.refresh()
        alone = not self._strategist.is_held()
        wait_s = self._lead_own_lane() if alone else POLL_S
        state = ws.ledger.lane(lane)
        if not (task_id := state.task) or state.verdict:
            return wait_s
        arrival = outside.look(ws, lane)
        if arrival.quiet_left_s or task_id in ws.ledger.waiting_tasks():
            return arrival.quiet_left_s or wait_s
        if arrival.report:
            if not alone or not outside.examine(ws, lane, arrival.report, self._interrupted):
                return wait_s
        elif claimed := lanes.claim(ws, lane):
            self._run(*claimed)
        else:
            return wait_s
        self.handled.append(task_id)
        if not self._strategist.is_held():
            lanes.settle(ws, lane)
            self._on_change()
        return 0

    def _lead_own_lane(self) -> float:
        ws, lane = self._ws, self._lane
        seq = ws.ledger.seq
        if ws.ledger.lane(lane).verdict:
            lanes.settle(ws, lane)
        found = saves.adopt(ws, lane)
        self.refused = found.refused
        saves.sweep_lane(ws, lane)
        if found.usable and not ws.ledger.lane(lane).task:
            for entry in budget.startable(ws.ledger, ws.settings, time.time())[0]:
                if entry.home == lane and not entry.base:
                    lanes.dispatch(ws, entry.id, lane)
                    break
            else:
                asking = [
                    e.id
                    for e in ws.ledger.open.values()
                    if e.home == lane and e.id in ws.ledger.waiting_tasks()
                ]
                self.handled += [name for name in asking if name not in self.handled]
        if ws.ledger.seq != seq:
            self._on_change()
        return found.quiet_left_s or POLL_S

    def _interrupted(self) -> bool:
        """Called while the agent works, so a save over the busy lane is kept even with no lead."""
        if time.monotonic() - self._looked_at > POLL_S / 2:
            self._looked_at = time.monotonic()
            if not self._strategist.is_held():
                saves.adopt(self._ws, self._lane)
        return self._stopping

    def _run(self, entry: Entry, data: bytes) -> None:
        ws, lane = self._ws, self._lane
        port = LanePort(ws, lane, self._interrupted)
        self._looked_at = time.monotonic()
        assignment = prepare.assignment_for(ws, entry, data, port.dispatch)
        assignment.workspace, assignment.variables = str(ws.root), local.variables(ws)
        assignment.result_slot = str(ws.root / slot(lane, RESULT))
        folder = ws.project
        try:
            with self._folder(entry, assignment, port) as folder:
                result = core.execute(
                    assignment,
                    folder,
                    port,
                    settings=ws.settings,
                    templates=ws.templates,
                    supervisor=self._supervisor,
                )
                lands = assignment.branch and result.status == "done"
                commit = worktrees.resolve(folder, "HEAD") if lands else None
        except GitError as error:
            if folder != ws.project and not Worktree(ws, entry.id).exists:
                write_off(ws, lane, port, "worktree_lost")
            else:
                pause_for_git(ws, lane, entry, error)
        except Stopped as stopped:
            lanes.release(ws, lane, str(stopped))
        else:
            local.record_verdict(ws, lane, port, result, commit or "")
            if entry.base and not assignment.branch:
                Worktree(ws, entry.id).remove()

    @contextmanager
    def _folder(self, entry: Entry, assignment: Assignment, port: LanePort) -> Iterator[Path]:
        """The project, in turn with other tasks; or the task's own worktree."""
        ws, reads_only = self._ws, prepare.reads_only(assignment)
        if not entry.base:
            with local.holding_tree(ws, port, self._supervisor, shared=reads_only):
                yield ws.project
            return
        tree = Worktree(ws, entry.id)
        assignment.branch = None if reads_only else worktrees.branch_of(entry.id)
        assignment.twin = str(tree.twin(ws.root) or "")
        is_new = tree.make(entry.base, assignment.branch)
        if entry.landing_failure and entry.attempt == entry.attempts_before:
            # After a `retry`: the tree was the user's.
            worktrees.keep_uncommitted(tree.path, f"{assignment.branch}-kept-{port.dispatch}")
        caller = Caller(ws.settings, tree.folder, port, self._supervisor)
        prepare.move_in(
            ws, tree, assignment, caller, entry.base, entry.landing_failure, is_new=is_new
        )
        yield tree.folder
