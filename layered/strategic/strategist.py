"""The strategist's loop: settle what has ended, take up hand edits, hand out what is next."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from layered.checks import local, outside
from layered.contracts.encoding import decode
from layered.contracts.models import Result
from layered.contracts.wire import Question, Request
from layered.errors import LayeredError
from layered.git import worktrees
from layered.store import budget, lanes, records, requests, saves
from layered.store.entries import Entry
from layered.store.lines import Aimed
from layered.store.watcher import POLL_S, Watcher
from layered.store.workspace import TASK, Workspace, record_path, slot
from layered.strategic import goals
from layered.strategic.landing import MergeQueue
from layered.strategic.planning import Planning, can_plan
from layered.strategic.state_file import StateFile, bring_up_to_date


@dataclass(frozen=True, slots=True)
class Plan:
    """How one run of the strategist goes."""

    watch: bool = False
    confirm: bool = False
    # Whether somebody is being asked a request right now, so that it is worth waiting for.
    is_asked: Callable[[Request], bool] = lambda request: False
    jobs: int = 1
    lanes: list[int] = field(default_factory=list)  # Used even with no live executor.


class Strategist:
    """`staff` starts executors. It is told the lanes that a draft or a broken file holds."""

    def __init__(self, ws: Workspace, plan: Plan, staff: Callable[[set[int]], None] | None) -> None:
        self._ws, self._plan, self._staff = ws, plan, staff
        self._lock = ws.control.strategist_lock()
        self._watcher: Watcher | None = None
        self._stopping = False
        self._judging: dict[int, Future[object]] = {}
        self._judges = ThreadPoolExecutor(thread_name_prefix="judge")
        self._merges = ThreadPoolExecutor(1, thread_name_prefix="merge")
        self._queue: MergeQueue | None = None
        self._planning: Future[object] | None = None
        self._branch = worktrees.current_branch(ws.project)
        self._record_times: dict[str, int] = {}
        self._scanned_at = -POLL_S
        self._rests: list[float] = []  # Of the saves that this step saw.

    def stop(self) -> None:
        """Safe in a signal handler, and from another thread."""
        self._stopping = True
        self.wake()

    def wake(self) -> None:
        if self._watcher:
            self._watcher.wake()

    def lead(self, before_last_look: Callable[[], None] = lambda: None) -> None:
        ws = self._ws
        if not self._lock.own():
            raise LayeredError(
                f"this workspace has a strategist already (PID {self._lock.holder() or 'unknown'})",
                fix="`layered add` queues work for that one; `layered status` shows it",
            )
        try:
            self._watcher = Watcher([ws.root])
            requests.withdraw(ws, "agent")  # Starting again is the guardian's way to say "retry".
            state_file = StateFile(ws)
            try:
                self._loop(state_file, self._watcher)
            finally:
                self._stopping = True
                self._judges.shutdown()
                self._merges.shutdown()
                if self._queue:
                    self._queue.close()
                before_last_look()
            for lane in list(ws.refresh().lanes):
                self._settle(lane)
            state_file.keep(now=True)
            ws.journal.save_index()
        finally:
            if self._watcher:
                self._watcher.close()
            self._lock.release()
        if ws.refresh() and state_file.is_behind:
            bring_up_to_date(ws, wait=False)

    def _loop(self, state_file: StateFile, watcher: Watcher) -> None:
        ws = self._ws
        while not self._stopping:
            seq = ws.refresh().seq
            busy = self._step(state_file, thorough=False)
            if not busy and not self._plan.watch and not self._step(state_file, thorough=True):
                if ws.refresh().seq == seq:
                    return
                continue
            due = [state_file.due_in_s] if state_file.is_behind and not self._rests else []
            watcher.wait(min([POLL_S, *self._rests, *due]))

    def _step(self, state_file: StateFile, *, thorough: bool) -> bool:
        """True while there is something to wait for."""
        ws = self._ws
        self._rests = []
        known = lanes.known_lanes(ws)
        slots = {lane: self._tend(lane) for lane in known}
        if thorough or time.monotonic() - self._scanned_at >= POLL_S:
            self._scan(known)
        self._rest(state_file.keep())
        held = {lane for lane, found in slots.items() if not found.usable and not found.rest_left_s}
        usable = self._lanes(held)
        # A save that still rests may change what is next.
        could_start = self._dispatch([] if self._rests else usable) and bool(usable or self._staff)
        ledger = ws.ledger
        waiting = ledger.held()
        running = any(
            lane.task and ((lane.claimed and not lane.verdict) or lane.task not in waiting)
            for lane in ledger.lanes.values()
        )
        running = self._pursue_goals() or running or bool(self._judging)
        asking = any(map(self._plan.is_asked, ledger.answerable()))
        return running or could_start or asking or bool(self._rests)

    def _rest(self, left_s: float) -> None:
        if left_s:
            self._rests.append(left_s)

    def _settle(self, lane: int) -> None:
        if (verdict := self._ws.ledger.lane(lane).verdict) and not verdict.commit:
            lanes.settle(self._ws, lane)
        local.recover_if_dead(self._ws, lane)

    def _tend(self, lane: int) -> saves.Slot:
        ws = self._ws
        assert self._watcher
        self._watcher.watch((ws.root / slot(lane, TASK)).parent)
        self._settle(lane)
        if (job := self._judging.get(lane)) and job.done():
            self._judging.pop(lane).result()
        verdict = ws.ledger.lane(lane).verdict
        if verdict and lane not in self._judging and verdict.task not in ws.ledger.held():
            self._queue = queue = self._queue or MergeQueue(ws.reopen(), lambda: self._stopping)
            self._judging[lane] = self._waking(self._merges.submit(queue.land, lane))
        if lane not in self._judging:
            arrival = outside.look(ws, lane)
            self._rest(arrival.rest_left_s)
            if arrival.report and ws.ledger.lane(lane).task not in ws.ledger.held():
                self._judge(lane, arrival.report)
        # The result comes first: a chat may have written it, and then the next task over this one.
        found = saves.adopt(ws, lane)
        self._rest(found.rest_left_s)
        state = ws.ledger.lane(lane)
        if state.task and not state.claimed and not state.verdict and found.usable:
            lanes.republish(ws, lane)
        return found

    def _judge(self, lane: int, report: Result) -> None:
        """On a thread, so that a long check holds up no other lane."""
        ws = self._ws.reopen()

        def examine() -> None:
            if not outside.examine(ws, lane, report, lambda: self._stopping):
                time.sleep(0.2)  # Somebody else is at it.

        self._judging[lane] = self._waking(self._judges.submit(examine))

    def _waking(self, job: "Future[object]") -> "Future[object]":
        job.add_done_callback(lambda _: self.wake())
        return job

    def _pursue_goals(self) -> bool:
        """One round of planning at a time. True while one runs, or waits for its agent to rest."""
        ws = self._ws
        if self._planning and self._planning.done():
            self._planning.result()
            self._planning = None
            ws.refresh()
        if self._planning or self._rests:
            return bool(self._planning)
        ledger = ws.ledger
        due = next((goal for goal in ledger.goals.values() if goals.is_due(ledger, goal)), None)
        if not due or (
            budget.exhausted(ledger, ws.settings, time.time(), new_task=True) and ledger.open
        ):
            return False
        may, rests = can_plan(ws, time.time())
        if may:
            planning = Planning(
                ws.reopen(), due.task, lambda: self._stopping, confirm=self._plan.confirm
            )
            self._planning = self._waking(self._judges.submit(planning.run))
        return may or rests

    def _onto(self, entry: Entry) -> str | None:
        """The branch that was checked out when its first run began."""
        return entry.onto if entry.base else self._branch

    def _base_for(self, entry: Entry) -> str:
        """The commit for a task's worktree, or "" to work in place. A task stays where it began."""
        ws = self._ws
        if entry.began_seq and not entry.base and entry.attempt > entry.attempts_before:
            return ""
        is_parallel = self._plan.jobs > 1 or (
            not self._staff and len(ws.control.served_lanes()) > 1
        )
        if entry.base or is_parallel:
            return worktrees.tip(ws.project, self._onto(entry)) or ""
        has_landed = any(ended.landed for ended in ws.ledger.last_ended())
        return (has_landed and worktrees.gathered(ws.project, self._branch)) or ""

    def _open_plan(self, entry: Entry) -> None:
        ws = self._ws
        with ws.commit() as ledger:
            if (
                entry.status is None
                and entry.id not in ledger.held()
                and (data := records.cleared_text(ws, entry))
            ):
                ws.record(Aimed(decode(data).text, task=entry.id))
        self._rest(0.01)

    def _scan(self, known: list[int]) -> None:
        """Look for what gives no event: edits of queued records, and displaced saves."""
        ws = self._ws
        self._scanned_at = time.monotonic()
        seen, self._record_times = self._record_times, {}
        for entry in ws.ledger.queue():
            info = ws.disk.stat(record_path(entry.id))
            changed = info.st_ctime_ns if info else 0
            if seen.get(entry.id) != changed and (left := records.notice_edit(ws, entry)):
                self._rest(left)
                self._scanned_at -= POLL_S
            else:
                self._record_times[entry.id] = changed
        for lane in known:
            self._rest(POLL_S / 2 * saves.sweep_lane(ws, lane))
        for path in [path for path in ws.ledger.flags if path.startswith("kept/")]:
            if not ws.disk.stat(path):
                ws.flag(path, "")
        if not os.path.isdir(ws.root):
            raise LayeredError("the workspace was deleted", where=str(ws.root))
        ws.journal.save_index()

    def _lanes(self, held: set[int]) -> list[int]:
        if self._staff:
            self._staff(held)
        served = self._ws.control.served_lanes()
        return sorted({*served, *self._plan.lanes, *[1] * (not self._staff)} - held)

    def _dispatch(self, usable: list[int]) -> bool:
        """Fill the free lanes. True if a task is ready, whether or not it got one."""
        ws, ledger = self._ws, self._ws.ledger
        free = [lane for lane in usable if not ledger.lane(lane).task]
        confirming = sum(request.kind == "confirm" for request in ledger.requests.values())
        if confirming >= max(len(usable), 1):
            return False  # One question for each lane, or the guardian would face the whole queue.
        if usable and not free:
            return False
        ready, resting = budget.startable(ledger, ws.settings, time.time())
        for entry in ready[: max(len(free) - confirming, 0)]:
            if (
                not entry.began_seq
                and entry.mode != "checks"
                and budget.exhausted(ledger, ws.settings, time.time(), new_task=True)
            ):
                break
            lane = entry.home if entry.home in free else free[0]
            free.remove(lane)
            if self._plan.confirm and not self._is_confirmed(entry):
                continue
            if entry.mode == "plan":
                self._open_plan(entry)
                continue
            is_served = ws.control.lane_lock(lane).is_held()
            if not entry.answered and not is_served:
                outside.watch_tree(ws, entry.id)
            base = self._base_for(entry) if (is_served and not entry.answered) or entry.base else ""
            if not lanes.dispatch(ws, entry.id, lane, base, self._onto(entry) if base else None):
                self._rest(0.05)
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
            if entry.id not in ledger.held():  # By its plan's request, which has only just come.
                requests.ask(ws, entry.id, question)
        return False
