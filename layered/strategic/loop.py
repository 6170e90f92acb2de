"""The strategist's loop: settle what has ended, take up hand edits, hand out what is next."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from layered.checkout.checkout import Checkout
from layered.checks.rules import is_sealed
from layered.contracts.models import Result
from layered.contracts.stops import Stopped
from layered.dispatch import local, outside
from layered.dispatch.losses import pause_all
from layered.errors import LayeredError, SetupError
from layered.git import objects
from layered.git.repository import GitError
from layered.messages import _
from layered.state import budget
from layered.state.entries import WORKERS
from layered.state.lines import Paused, Resumed
from layered.store import lanes, records, requests, saves, verdicts
from layered.store.workspace import TASK, Workspace, record_path, slot
from layered.strategic import debts
from layered.strategic.dispatching import Dispatcher, ExecutorPool, RunOptions
from layered.strategic.landing.preflight import preflight
from layered.strategic.landing.queue import land_waiting, next_batch
from layered.strategic.landing.run_branch import gather_on
from layered.strategic.planning import goals
from layered.strategic.planning.round import PlanningRound, can_plan
from layered.strategic.session_state.state_file import StateFile, bring_up_to_date
from layered.system.watcher import POLL_S, Watcher
from layered.worlds import ending
from layered.worlds.world import services_of

_MANY_LANES = 16
_MOST_THREADS = 64
_MOST_CHECKS_AT_ONCE = 16


class Strategist:
    """Runs the strategist's loop. With no `pool`, it waits for whoever serves the lanes."""

    def __init__(
        self, ws: Workspace, options: RunOptions, pool: ExecutorPool | None, uses_worktrees: bool
    ) -> None:
        self._ws = ws
        self._options = options
        self._pool = pool
        self._lock = ws.control.strategist_lock()
        self._watcher = Watcher([ws.root])
        self._stopping = False
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._jobs: dict[str, Future[object]] = {}
        self._for_landing = ws.reopen()
        self._uses_worktrees = uses_worktrees
        self._needs_preflight = self._uses_worktrees or bool(services_of(ws.project))
        self._dispatcher = Dispatcher(ws, options, pool, self._look_again)
        self._record_times: dict[str, int] = {}
        self._scanned_at = -POLL_S
        self._debts_seen_at = -1
        self._has_been_free = False  # Of the guardian's pause.
        self._waits_s: list[float] = []  # Of the saves that this step saw.

    def stop(self) -> None:
        """Ask the loop to stop. Safe in a signal handler, and from another thread."""
        self._stopping = True
        self._watcher.wake()

    def lead(self) -> None:
        ws = self._ws
        if not self._lock.own():
            raise LayeredError(
                _(
                    "this workspace has a strategist already (PID {holder})",
                    holder=self._lock.holder() or "unknown",
                ),
                fix=_("`layered add` queues work for that one; `layered status` shows it"),
            )
        try:
            ws.disk.back_up_settings(list(ws.templates.overrides))
            requests.withdraw(ws, "agent")  # Starting again is the guardian's way to say "retry".
            requests.withdraw(ws, "choices")
            ws.flag(WORKERS, "")
            self._begin()
            state_file = StateFile(ws)
            try:
                if self._pool:
                    self._pool.start(self._watcher.wake)
                self._loop(state_file)
            finally:
                self._stopping = True
                self._threads.shutdown()
                if self._pool:
                    self._pool.stop()
            for lane in list(ws.refresh().lanes):
                self._settle(lane)
            state_file.keep(now=True)
            ws.journal.save_index()
        finally:
            self._watcher.close()
            self._lock.release()
            ending.sweep()
        if ws.refresh() and state_file.is_behind:
            bring_up_to_date(ws, wait=False)

    def _begin(self) -> None:
        ws = self._ws
        if self._options.takes_over:
            if _has_work(ws):
                ws.record(Paused(is_takeover=True))
                self._options.say(_("The run stopped with work left. `layered resume` goes on."))
            return
        if (halt := ws.refresh().halt) and halt.is_takeover:
            ws.record(Resumed())
        gather_on(ws, self._options.branch, self._options.say)

    def _loop(self, state_file: StateFile) -> None:
        ws = self._ws
        while not self._stopping:
            seq = ws.refresh().seq
            began = time.thread_time()
            busy = self._step(state_file, thorough=False)
            if not busy and not self._options.watch and not self._step(state_file, thorough=True):
                if ws.refresh().seq == seq:
                    self._look_at_debts()
                    return
                continue
            if not busy:
                self._look_at_debts()
            if len(ws.ledger.lanes) > _MANY_LANES:
                # Something always changes, so take it in batches.
                time.sleep(min(4 * (time.thread_time() - began), POLL_S))
            due = [state_file.due_in_s] if state_file.is_behind and not self._waits_s else []
            self._watcher.wait(min([POLL_S, *self._waits_s, *due]))

    def _step(self, state_file: StateFile, *, thorough: bool) -> bool:
        """Tend each lane and hand out tasks. Returns whether there is something to wait for."""
        ws = self._ws
        self._waits_s = []
        known = lanes.known_lanes(ws)
        blocked_lanes = {lane for lane in known if self._tend(lane)}
        usable = self._lanes(blocked_lanes)  # Early, so that executors start up beside the rest.
        if thorough or time.monotonic() - self._scanned_at >= POLL_S:
            self._scan(known)
        self._look_again(state_file.keep())
        if self._needs_preflight:
            self._preflight()
        self._land()
        # A save that is still in its quiet time may change what is next.
        is_ready = self._dispatcher.fill([] if self._waits_s else usable)
        could_start = is_ready and bool(usable or self._pool)
        ledger = ws.ledger
        waiting = ledger.waiting_tasks()
        running = any(
            lane.task and (lane.task not in waiting or ledger.phase_in(number) == "claimed")
            for number, lane in ledger.lanes.items()
        )
        running = self._pursue_goals() or running or bool(self._jobs)
        asking = any(map(self._options.is_asked, ledger.answerable()))
        # A run that was paused waits for `resume`. One that starts in a pause ends at once.
        self._has_been_free |= not ledger.halt
        is_halted = bool(ledger.halt and self._has_been_free and _has_work(ws))
        return running or could_start or asking or is_halted or bool(self._waits_s)

    def _look_again(self, left_s: float) -> None:
        if left_s:
            self._waits_s.append(left_s)

    def _look_at_debts(self) -> None:
        """When nothing can run, see whether the latest work has made the owed tests pass."""
        ledger = self._ws.ledger
        is_red = ledger.owed or ledger.broken
        if is_red and self._debts_seen_at != ledger.dispatches and not ledger.is_paused():
            self._debts_seen_at = ledger.dispatches
            try:
                with suppress(Stopped):
                    debts.look_at(self._ws, lambda: self._stopping)
            except (GitError, SetupError) as error:
                pause_all(self._ws, error)

    def _preflight(self) -> None:
        """Once there is work for a parallel run, make sure that it could land."""
        ws, ledger = self._ws, self._ws.ledger
        if ledger.is_paused() or not (
            goals.next_due(ledger) or ledger.ready(ws.settings.default_agent)
        ):
            return
        try:
            if objects.head(ws.project):
                if self._pool and self._pool.is_remote:  # Its checks run on the workers.
                    objects.require_committing(ws.top)
                else:
                    say = self._options.say if self._uses_worktrees else None
                    preflight(ws, lambda: self._stopping, say)
        except (GitError, SetupError) as error:
            pause_all(ws, error)
        except Stopped:
            self._look_again(POLL_S)  # So that nothing is handed out in this step.
        else:
            self._needs_preflight = False

    def _start(self, name: str, work: Callable[[], object]) -> None:
        """Do work on a thread, so that a long check holds up no lane."""
        self._jobs[name] = self._threads.submit(work)
        self._jobs[name].add_done_callback(lambda __: self._watcher.wake())

    def _is_running(self, name: str) -> bool:
        if (job := self._jobs.get(name)) and job.done():
            self._jobs.pop(name).result()
            self._ws.refresh()
        return name in self._jobs

    def _land(self) -> None:
        if not self._is_running("landing") and next_batch(self._ws.ledger):
            at_once = min(2 * max(self._options.jobs, 2), _MOST_CHECKS_AT_ONCE)
            ws = self._for_landing
            self._start("landing", lambda: land_waiting(ws, lambda: self._stopping, at_once))

    def _settle(self, lane: int) -> None:
        if self._ws.ledger.phase_in(lane) == "judged":
            verdicts.settle_lane(self._ws, lane)
        local.recover_if_dead(self._ws, lane)

    def _tend(self, lane: int) -> bool:
        """Take up what was saved in a lane. True if a save that cannot be used blocks it."""
        ws = self._ws
        self._watcher.watch((ws.root / slot(lane, TASK)).parent)
        self._settle(lane)
        if not self._is_running(f"judge-{lane}"):
            arrival = outside.look(ws, lane)
            self._look_again(arrival.quiet_left_s)
            is_held_up = ws.ledger.lane(lane).task in ws.ledger.waiting_tasks()
            if arrival.report and not is_held_up and not ws.ledger.is_paused():
                self._start(
                    f"judge-{lane}", partial(self._judge, ws.reopen(), lane, arrival.report)
                )
        # The result comes first: a chat may have written it, and then the next task over this one.
        self._look_again(left_s := saves.adopt(ws, lane, self._is_sealed))
        is_flagged = slot(lane, TASK) in ws.ledger.flags
        if ws.ledger.phase_in(lane) == "dispatched" and not left_s and not is_flagged:
            lanes.republish(ws, lane)
        return is_flagged and not left_s

    def _is_sealed(self) -> bool:
        ws = self._ws
        return bool(self._pool) and is_sealed(Checkout(ws.project, ws.root), ws.settings)

    def _judge(self, ws: Workspace, lane: int, report: Result) -> None:
        if not outside.examine(ws, lane, report, lambda: self._stopping):
            time.sleep(0.2)  # Somebody else is at it.

    def _pursue_goals(self) -> bool:
        """Start a round of planning if one is due and none is running.

        Returns True if the round only waits for its agent's limit to end.
        """
        ws = self._ws
        if self._is_running("planning") or self._waits_s or ws.ledger.is_paused() or ws.ledger.halt:
            return False
        is_spent = budget.exhausted(ws.ledger, ws.settings, time.time(), new_task=True)
        if (is_spent and ws.ledger.open) or not (due := goals.next_due(ws.ledger)):
            return False
        may_plan, is_limited = can_plan(ws, time.time())
        if may_plan:
            planning = PlanningRound(
                ws.reopen(),
                due.task,
                lambda: self._stopping,
                confirm=self._options.confirm,
                lanes=self._options.jobs,
                is_watched=self._options.is_watched,
                say=self._options.say,
            )
            self._start("planning", planning.run)
        return is_limited

    def _scan(self, known: list[int]) -> None:
        """Look for what gives no event: edits of queued records, and displaced saves."""
        ws = self._ws
        self._scanned_at = time.monotonic()
        seen = self._record_times
        self._record_times = {}
        for entry in ws.ledger.queue():
            info = ws.disk.stat(record_path(entry.id))
            changed = info.st_ctime_ns if info else 0
            if seen.get(entry.id) != changed and (left := records.notice_edit(ws, entry)):
                self._look_again(left)
                self._scanned_at -= POLL_S
            else:
                self._record_times[entry.id] = changed
        for lane in known:
            if saves.sweep_lane(ws, lane):
                self._look_again(POLL_S / 2)
        for entry in ws.ledger.under_way():
            records.notice_edit_while_running(ws, entry)
        for path in [path for path in ws.ledger.flags if path.startswith("kept/")]:
            if not ws.disk.stat(path):
                ws.flag(path, "")
        if not os.path.isdir(ws.root):
            fix = _("run `layered restore`, then start again")
            raise LayeredError(_("the workspace was deleted"), fix=fix, where=str(ws.root))
        ws.journal.save_index()

    def _lanes(self, blocked_lanes: set[int]) -> list[int]:
        if self._pool:
            self._pool.serve_lanes(blocked_lanes)
        usable = {*self._ws.control.served_lanes(), *self._options.lanes}
        if not self._pool:
            usable.add(1)
        return sorted(usable - blocked_lanes)


def _has_work(ws: Workspace) -> bool:
    ledger = ws.refresh()
    return bool(
        goals.next_due(ledger) or ledger.ready(ws.settings.default_agent) or ledger.under_way()
    )
