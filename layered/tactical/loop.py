"""Serves one lane: sees a task, claims it, has the core do it, and publishes the verdict."""

import os
import time
from collections.abc import Callable
from contextlib import closing

from msgspec.structs import replace

from layered.checkout.checkout import Checkout
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks.runnable import awaits_set_up
from layered.contracts.stops import Stopped
from layered.dispatch import local, outside
from layered.dispatch.losses import release_with_pause
from layered.dispatch.port import LanePort
from layered.errors import LayeredError, SetupError
from layered.git.repository import GitError
from layered.messages import N_, _
from layered.state import budget
from layered.state.entries import Entry
from layered.state.lines import Joined
from layered.store import lanes, records, saves, verdicts
from layered.store.workspace import RESULT, TASK, Workspace, slot
from layered.system.process import Supervisor
from layered.system.watcher import POLL_S, Watcher
from layered.tactical import core, prepare
from layered.tactical.assignment import Assignment
from layered.tactical.in_worktree import WorktreeDispatch


class Executor:
    """Serves one lane. With no strategist, it also hands out and settles what is saved there."""

    def __init__(
        self, ws: Workspace, lane: int, on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._ws = ws
        self._lane = lane
        self._on_change = on_change
        self._lock = ws.control.lane_lock(lane)
        self._strategist = ws.control.strategist_lock()
        self._supervisor = Supervisor(ws.control.disk, f"lane-{lane}")
        self._watcher = Watcher([ws.root])
        self._stopping = False
        self._looked_at = 0.0
        self.handled: list[str] = []
        self.refused = False

    def stop(self) -> None:
        """Ask the executor to stop. Safe in a signal handler, and from another thread."""
        self._stopping = True
        self._watcher.wake()

    def serve(self, *, once: bool = False) -> None:
        ws, lane = self._ws, self._lane
        if not self._lock.own():
            text = N_("lane {lane} has an executor already (PID {holder})")
            raise LayeredError(
                _(text, lane=lane, holder=self._lock.holder() or "unknown"),
                fix=_("stop that one, or serve another lane with --lane {lane}", lane=lane + 1),
            )
        folder = slot(lane, TASK).rpartition("/")[0]
        try:
            ws.disk.make_folder(folder)
            self._watcher.watch(ws.root / folder)
            local.recover(ws, lane)
            ws.record(Joined(lane, os.getpid()), durable=False)
            while not self._stopping:
                with self._supervisor.holding(self._lock):
                    wait_s = self._step()
                if once and (self.handled or self.refused):
                    break
                self._watcher.wait(wait_s)
        finally:
            self._watcher.close()
            self._supervisor.close()
            self._lock.release()

    def _step(self) -> float:
        """Do the lane's task if one is ready. Returns the seconds to wait before the next step."""
        ws, lane = self._ws, self._lane
        ws.refresh()
        alone = not self._strategist.is_held()
        wait_s = self._lead_own_lane() if alone else POLL_S
        state = ws.ledger.lane(lane)
        if not (task_id := state.task) or ws.ledger.phase_in(lane) == "judged":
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
            verdicts.settle_lane(ws, lane)
            self._on_change()
        return 0

    def _lead_own_lane(self) -> float:
        ws, lane = self._ws, self._lane
        seq = ws.ledger.seq
        if ws.ledger.phase_in(lane) == "judged":
            verdicts.settle_lane(ws, lane)
        left_s = saves.adopt(ws, lane)
        self.refused = not left_s and slot(lane, TASK) in ws.ledger.invalid
        is_usable = not left_s and slot(lane, TASK) not in ws.ledger.flags
        saves.sweep_lane(ws, lane)
        if is_usable and not ws.ledger.lane(lane).task:
            for entry in budget.startable(ws.ledger, ws.settings, time.time())[0]:
                if entry.home == lane and not entry.base:
                    lanes.dispatch(ws, entry.id, lane)
                    break
            else:
                asking = ws.ledger.waiting_tasks().difference(self.handled)
                ours = (entry.id for entry in ws.ledger.open.values() if entry.home == lane)
                self.handled += [name for name in ours if name in asking]
        if ws.ledger.seq != seq:
            self._on_change()
        return left_s or POLL_S

    def _interrupted(self) -> bool:
        """Whether to stop. With no strategist, it also looks for edits of the running task."""
        if time.monotonic() - self._looked_at > POLL_S / 2:
            self._looked_at = time.monotonic()
            if not self._strategist.is_held():
                ws = self._ws
                saves.adopt(ws, self._lane)
                if entry := ws.ledger.open.get(ws.ledger.lane(self._lane).task or ""):
                    records.notice_edit_while_running(ws, entry)
        return self._stopping

    def _run(self, entry: Entry, data: bytes) -> None:
        ws, lane = self._ws, self._lane
        port = LanePort(ws, lane, self._interrupted)
        self._looked_at = time.monotonic()
        assignment = replace(
            prepare.assignment_for(ws, entry, data, port.dispatch),
            result_slot=str(ws.root / slot(lane, RESULT)),
        )
        try:
            if entry.base:
                WorktreeDispatch(ws, entry, assignment, port, self._supervisor).run(lane)
            else:
                self._run_in_place(entry, assignment, port)
        except (GitError, SetupError) as error:
            release_with_pause(ws, lane, error)
        except Stopped as stopped:
            lanes.release(ws, lane, stopped)

    def _run_in_place(self, entry: Entry, assignment: Assignment, port: LanePort) -> None:
        ws = self._ws
        checkout = Checkout(ws.project, ws.root)
        environment = checkout.environment(
            ws.settings, port, self._supervisor, entry.id, assignment.next_attempt
        )
        may_write = local.task_policy(ws, entry.id).may_write
        with (
            local.holding_tree(ws, port, self._supervisor, shared=not may_write),
            closing(checkout),
        ):
            if checkout.has_state(ws.settings) or awaits_set_up(ws.settings, ws.project):
                checkout.set_up(environment, has_work=bool(assignment.trail.originals))
            result = core.execute(assignment, checkout, environment, ws.templates, ScratchTrees(ws))
        local.record_verdict(ws, self._lane, port, result)
