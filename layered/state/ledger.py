"""The state of a workspace: a fold of its journal, with no I/O."""

from msgspec import Struct, field, structs

from layered.contracts.markdown.text import clip
from layered.contracts.models import Mode
from layered.contracts.request_kinds import EVERY_AGENT
from layered.contracts.stops import FAULTS
from layered.contracts.wire import Note, Request, TaskState, Usage
from layered.state import lines, phases, retries
from layered.state.archive import Archive
from layered.state.entries import TASK, Aim, Entry, Goal, Lane, Rest, Spent, Streak, slot
from layered.state.lines import Line
from layered.state.marks import Grounds
from layered.state.phases import Phase

RECENT = 50
_MOST_TOLD = 8


class Ledger(Struct):
    format: int = 0
    seq: int = 0
    open: dict[str, Entry] = {}
    ended: Archive = field(default_factory=Archive)
    recent: list[str] = []  # The tasks that ended last, oldest first.
    lanes: dict[int, Lane] = {}
    landing: list[str] = []  # The tasks that wait for the merge queue, first come first.
    unticked: list[str] = []  # Tasks that are done, and whose plan does not say so yet.
    requests: dict[str, Request] = {}
    flags: dict[str, str] = {}
    invalid: set[str] = set()  # The flagged files that have errors.
    streaks: dict[str, Streak] = {}
    busy: list[tuple[float, float | None]] = []  # When an agent could write in the workspace.
    counters: dict[str, int] = {}  # The highest number in the IDs of each day.
    goals: dict[str, Goal] = {}
    rests: dict[str, Rest] = {}
    spent: Spent = field(default_factory=Spent)
    keys: dict[str, str] = {}  # The tasks of the last thousand Idempotency-Keys.
    aims: list[Aim] = []
    planner_notes: list[Note] = []  # Those that no plan has been made with yet.
    halt: lines.Paused | None = None  # The guardian's pause.
    gathering: lines.Gathering = field(default_factory=lines.Gathering)
    gathered: dict[str, str] = {}  # The runs' branches, the latest last, each with its base.
    pull_requests: dict[str, str] = {}  # By branch.
    owed: dict[str, list[str]] = {}  # Tests that are red, by the task that wrote them first.
    broken: dict[str, list[str]] = {}  # Checks that fail after an undo, by task; "" is the project.
    dispatches: int = 0
    asked: int = 0
    calls: int = 0
    usage: Usage = Usage()

    # Questions

    def get(self, task_id: str) -> Entry | None:
        return self.open.get(task_id) or self.ended.get(task_id)

    def lane(self, number: int) -> Lane:
        return self.lanes.get(number) or Lane()

    def phase_in(self, lane: int) -> Phase | None:
        """The phase of the task in a lane, or None if the lane is free."""
        entry = self.open.get(self.lane(lane).task or "")
        return entry.phase if entry else None

    def queue(self) -> list[Entry]:
        queued = [entry for entry in self.open.values() if entry.phase == "queued"]
        return sorted(queued, key=lambda entry: entry.rank)

    def requests_of(self, task_id: str) -> list[Request]:
        return [request for request in self.requests.values() if request.task == task_id]

    def waiting_tasks(self) -> set[str]:
        """The tasks that wait for the guardian: for an answer, or for their file to be mended."""
        asking = {r.task for r in self.requests.values() if r.task and r.rules.holds_task}
        plans = (r.subject for r in self.requests.values() if r.kind in ("plan", "choices"))
        asking |= {part.partition(":")[0] for subject in plans for part in subject.split()}
        for number, lane in self.lanes.items():  # The text that was saved over it is not ready.
            entry = self.open.get(lane.saved_task or "")
            if entry and entry.phase == "queued" and slot(number, TASK) in self.flags:
                asking.add(entry.id)
        return asking | {path.split("/")[1] for path in self.flags if path.startswith("tasks/")}

    def answerable(self) -> list[Request]:
        """The open requests that are worth asking now."""
        return [r for r in self.requests.values() if not (r.rules.is_pause or r.rules.can_wait)]

    def paused_agents(self) -> set[str]:
        return {request.subject for request in self.requests.values() if request.rules.is_pause}

    def is_paused(self) -> bool:
        """Whether a fault of git or of the set-up holds up every task."""
        return EVERY_AGENT in self.paused_agents()

    def under_way(self) -> list[Entry]:
        """The tasks that are in a lane, and then those that wait to land."""
        in_lanes = [lane.task for lane in self.lanes.values() if lane.task]
        return [self.open[name] for name in [*in_lanes, *self.landing]]

    def blocked(self) -> dict[str, str]:
        """For each task that cannot start, the dependency that ended short of done."""
        found: dict[str, str] = {}
        dependants: dict[str, list[str]] = {}
        for entry in self.open.values():
            for name in entry.after:
                dependants.setdefault(name, []).append(entry.id)
        todo = [(n, n) for n in dependants if self._ending(n) not in (None, "done")]
        while todo:
            name, cause = todo.pop()
            for dependant in dependants.get(name, []):
                if dependant not in found and self.open[dependant].phase == "queued":
                    found[dependant] = cause
                    todo.append((dependant, cause))
        return found

    def states(self) -> dict[str, TaskState]:
        """The state of every open task, in the words that users see."""
        found: dict[str, TaskState] = {
            e.id: "queued" if e.phase == "queued" else "running" for e in self.open.values()
        }
        found |= dict.fromkeys(self.blocked(), "blocked")
        found |= dict.fromkeys(self.waiting_tasks() & found.keys(), "waiting")
        return found

    def due(self) -> list[Entry]:
        """The queued tasks that wait neither for another task nor for the guardian."""
        held = self.waiting_tasks()
        return [
            entry
            for entry in self.open.values()
            if entry.phase == "queued"
            and entry.id not in held
            and (not entry.after or all(self._ending(n) == "done" for n in entry.after))
        ]

    def ready(self, default_agent: str | None) -> list[Entry]:
        """The tasks that can start: hand saves first, then by priority, then in queue order."""
        paused = self.paused_agents()
        if EVERY_AGENT in paused:
            return []
        found = [
            entry
            for entry in self.due()
            if entry.mode != "manual"
            and not (
                paused and entry.mode != "checks" and (entry.agent or default_agent or "") in paused
            )
        ]
        return sorted(found, key=lambda entry: (entry.rank > 0, entry.priority, entry.rank))

    def _ending(self, task_id: str) -> str | None:
        return None if task_id in self.open else self.ended.status(task_id)

    def goal_above(self, entry: Entry) -> Goal | None:
        goal = self.goals.get(entry.parent)
        return goal if goal and not goal.achieved and entry.added_seq > goal.seq else None

    def choices_for(self, goal: Goal) -> list[str]:
        """What was decided and assumed for a goal, and for those above it."""
        above = self.goal_above(self.open[goal.task]) if goal.task else None
        return [*(self.choices_for(above) if above else []), *goal.choices]

    def told_of_the_goal(self, entry: Entry) -> str:
        """What a task's worker and its examiner are told of the goal that it serves."""
        goal = self.goal_above(entry)
        return "\n".join([clip(goal.text, 2000), *self.choices_for(goal)]) if goal else ""

    def last_ended(self) -> list[Entry]:
        return [self.ended[name] for name in self.recent]

    def owed_tests(self) -> list[str]:
        return [name for names in self.owed.values() for name in names]

    def usual_duration_s(self, mode: Mode) -> float | None:
        """The median of the recent tasks of this mode that were done."""
        ended = self.last_ended()
        times = sorted(e.duration_ms for e in ended if e.mode == mode and e.status == "done")
        return times[len(times) // 2] / 1000 if times else None

    def agent_could_write(self, moment: float) -> bool:
        if len(self.busy) == RECENT and moment < self.busy[0][0]:
            return True  # Too long ago to know.
        slack = 0.02  # File times come from a coarser clock.
        return any(
            start - slack <= moment and (end is None or moment <= end) for start, end in self.busy
        )

    # The fold

    def apply(self, line: Line) -> None:
        self.seq = line.seq
        if isinstance(line, lines.Added):
            self._add(line)
        self._apply_to_workspace(line)
        self._apply_to_run(line)
        if entry := self.open.get(line.task) or self.ended.thaw(line.task):
            self._apply_to_task(line, entry)
            # Writers ask `allows` first. Reading is lenient: a rebuilt journal may lack lines.
            if step := phases.step_of(line):
                entry.phase = phases.TRANSITIONS[step].target
            if entry.ticks and entry.status == "done" and entry.id not in self.unticked:
                self.unticked.append(entry.id)
        if goal := self.goals.get(line.task):
            goal.apply(line)
        claimed = {lane.task for n, lane in self.lanes.items() if self.phase_in(n) == "claimed"}
        waiting = {r.task for r in self.requests.values() if r.rules.holds_task}
        is_working = bool(claimed - waiting)
        self.spent.apply(line, is_working=is_working, is_in_a_lane=line.task in claimed)

    def _add(self, line: lines.Added) -> None:
        self.open[line.task] = Entry(
            line.task,
            line.source,
            line.seq,
            vouched=line.vouched,
            typed=line.typed,
            origin=line.origin,
            ticks=line.ticks,
            parent=line.parent,
            added_at=line.ts.timestamp(),
            queued_seq=line.seq,
            rank=line.seq,
        )
        self._reserve(line.task)
        if line.key:
            self.keys = dict([*list(self.keys.items())[-999:], (line.key, line.task)])

    def _reserve(self, task_id: str) -> None:
        day, _, number = task_id.rpartition("-")
        if day.startswith("T-") and number.isascii() and number.isdigit():
            self.counters[day] = max(int(number), self.counters.get(day, 0))

    def _apply_to_workspace(self, line: Line) -> None:
        match line:
            case lines.Opened():
                self.format = line.format
            case lines.Reordered():
                entries = [self.open[name] for name in line.order if name in self.open]
                for entry, rank in zip(entries, sorted(e.rank for e in entries), strict=True):
                    entry.rank = rank
            case lines.Saved():
                lane = self.lanes.setdefault(line.lane, Lane())
                lane.saved = line.digest
                lane.replaced = ()
                if line.front:
                    lane.saved_task = line.task
            case lines.Noted():
                for name in line.reserved:
                    self._reserve(name)
                for name in line.etas.keys() | line.outputs.keys():
                    if task := self.open.get(name) or self.ended.thaw(name):
                        task.noted_eta = line.etas.get(name, task.noted_eta)
                        task.noted_output = line.outputs.get(name, task.noted_output)
            case lines.Flagged(message=""):
                self._unflag(line.path)
            case lines.Flagged():
                self.flags[line.path] = line.message
                self.invalid.discard(line.path)
                if line.is_error:
                    self.invalid.add(line.path)
            case lines.Asked():
                self.asked = max(self.asked + 1, int(line.request.id.removeprefix("R-")))
                self.requests[line.request.id] = line.request
            case lines.Answered() | lines.Withdrawn():
                self._close_request(line)
            case lines.GoalSet():
                self.goals[line.task] = Goal(line.task, line.goal, line.seq)
            case lines.Settled() if line.owed:
                self.owed[line.task] = list(
                    dict.fromkeys([*self.owed.get(line.task, []), *line.owed])
                )
            case lines.Owed() if line.tests:
                self.owed[line.task] = line.tests
            case lines.Owed() | lines.Undone():
                self.owed.pop(line.task, None)
            case lines.Reset():
                self.spent = Spent(line.seq)
            case lines.Rested():
                if (rest := self.rests.get(line.agent, Rest(0, 0))).until != line.until:
                    self.rests[line.agent] = Rest(line.until, rest.strikes + 1)
                self.streaks.pop(line.agent, None)
            case lines.Called():
                self.calls += 1
            case lines.Returned():
                self.usage += line.usage
                streak = self.streaks.pop(line.agent, None)
                if not line.error:
                    self.rests.pop(line.agent, None)
                else:
                    tasks = streak.tasks if streak and streak.error == line.error else []
                    tasks = list(dict.fromkeys([*tasks, line.task]))
                    self.streaks[line.agent] = Streak(line.error, tasks)

    def _apply_to_run(self, line: Line) -> None:
        match line:
            case lines.Told(task=""):
                self.planner_notes.append(Note(line.seq, line.text))
            case lines.Heard(task=""):
                read = [note.text for note in self.planner_notes if note.number <= line.note]
                self.planner_notes = self.planner_notes[len(read) :]
                if goal := self.goals.get(""):
                    goal.told = [*goal.told, *read][-_MOST_TOLD:]
            case lines.GoalSet(task=""):
                self._end_aim(line)
                self.aims.append(Aim(line.goal, line.seq))
            case lines.Achieved(task=""):
                self._end_aim(line)
            case lines.Paused():
                self.halt = line
            case lines.Resumed():
                self.halt = None
            case lines.Capped():
                self.spent.caps = self.spent.caps | line.caps
            case lines.Gathering():
                self.gathering = line
                if line.branch:
                    self.gathered[line.branch] = self.gathered.pop(line.branch, "") or line.base
            case lines.Broken() if line.checks:
                self.broken[line.task] = line.checks
            case lines.Broken() | lines.Undone() | lines.Retried():
                self.broken.pop(line.task, None)
            case lines.Proposed():
                self.pull_requests[line.branch] = line.url

    def _end_aim(self, line: Line) -> None:
        if self.aims and not self.aims[-1].end_seq:
            self.aims[-1].end_seq = line.seq

    def _unflag(self, path: str) -> None:
        self.flags.pop(path, None)
        self.invalid.discard(path)

    def _close_request(self, line: lines.Answered | lines.Withdrawn) -> None:
        request = self.requests.pop(line.request, None)
        if request is None:
            return
        goal = self.goals.get(line.task)
        if request.rules.is_pause:
            self.streaks.pop(request.subject, None)
            if entry := self.open.get(line.task):
                entry.faults = 0
        elif goal and request.rules.holds_goal and isinstance(line, lines.Answered):
            goal.hear(line, request.kind)

    def _apply_to_task(self, line: Line, entry: Entry) -> None:
        lane = self.lane(entry.lane or 0)
        entry.updated_at = line.ts.timestamp()
        match line:
            case lines.Described():
                if line.title != entry.title:
                    entry.titled_seq = line.seq
                entry.edits += bool(entry.attempt)
                entry.title = line.title
                entry.digest = line.digest
                entry.priority = line.priority
                entry.after = tuple(map(self.successor, line.after))
                entry.agent = line.agent
                entry.mode = line.mode
            case lines.Saved(front=True):
                # Ahead of the queue, but behind earlier saves.
                entry.rank = line.seq - 2**40
                entry.home = line.lane
                entry.answered = line.answered
            case lines.Dispatched():
                self._dispatch(line, entry)
            case lines.Placed():
                lane.worker = entry.worker = line.worker
            case lines.Restored():
                entry.answers = tuple(dict.fromkeys([*line.answers, *entry.answers]))
                entry.landing_failure = line.landing_failure
            case lines.Attempted():
                entry.attempt = line.attempt
                entry.landing_failure = ""
                entry.faults = 0
            case lines.GoalSet():
                self.spent.tasks += 1
                entry.started = line.ts.timestamp()
            case lines.Rested():
                entry.limited_by = line.agent
            case lines.Called():
                entry.limited_by = ""  # Another agent has stepped in.
            case lines.Replaced():
                entry.replaced_by = line.by
                if goal := self.goals.get(entry.parent):
                    goal.failures.pop(entry.id, None)
                for other in self.open.values():
                    other.after = tuple(map(self.successor, other.after))
            case lines.LandingFailed():
                entry.landing_failure = line.why
                entry.conflicts += line.is_conflict
                if line.again:
                    self._drop_verdict(entry, line)
                    entry.queued_seq = line.seq
            case lines.Branched():
                entry.branch = line.name
            case lines.Merged():
                entry.merged = line.before, line.after
            case lines.Returned():
                entry.usage += line.usage
                if line.role == "work" and not line.error:
                    entry.answers = ()
            case lines.Answered():
                entry.answers += (line.request,)
            case lines.Bounced():
                lane.result_mark = line.result_mark
                entry.answered = False
            case lines.Cancelling():
                lane.cancelling = True
                lane.restart = line.restart
            case lines.Verdict():
                entry.verdict = line
                entry.verdict_lane = entry.lane or 0
                lane.result_digest = line.digest
                if line.commit:
                    self.landing.append(entry.id)
                    self._free(entry, line)
            case lines.Released():
                self._free(entry, line)
                entry.queued_seq = line.seq
                entry.answered = False
                entry.wants_the_tip = line.code == "setup_failed"
                if line.code in FAULTS:
                    entry.faults += 1
                    delay_s = retries.restart_delay_s(entry.faults) or 0
                    entry.not_before = entry.updated_at + delay_s if delay_s else 0
            case lines.Settled() if entry.status is None:
                self._settle(line, entry)
            case lines.Ticked():
                entry.ticks = False
                self.unticked = [name for name in self.unticked if name != entry.id]
            case lines.Hidden():
                entry.hidden = True
            case lines.Retried() if entry.status:
                self._reopen(line, entry)
            case lines.Accepted() if entry.status:
                entry.status = "done"
                entry.grounds = structs.replace(entry.grounds, assurance="accepted")
                entry.is_kept = True
                entry.landed = line.landed or entry.landed
            case lines.Told():
                entry.notes += (Note(line.seq, line.text, line.sends_back),)
            case lines.Heard():
                entry.heard = max(entry.heard, line.note)
            case lines.Kept():
                entry.is_kept = True
            case lines.Broken():
                entry.grounds = structs.replace(entry.grounds, is_broken=bool(line.checks))
                entry.is_kept = entry.is_kept and not line.checks
            case lines.Undone() if entry.status:
                self._undo(line, entry)

    def _undo(self, line: lines.Undone, entry: Entry) -> None:
        was_done = entry.status == "done"
        entry.status = "undone"
        entry.grounds = Grounds()
        entry.reason = "change_not_found" if line.was_absent else ""
        entry.noted_output = ""
        entry.output = line.reason
        goal = self.goals.get(entry.parent)
        if not goal or entry.added_seq < goal.seq:
            return
        if not goal.achieved:
            goal.replan_seq = line.seq
        elif was_done and self.aims[-1].covers(entry):
            # The goal is no longer met. It is pursued again only if the guardian sets it again.
            goal.achieved = False
            goal.stopped = True

    def successor(self, task_id: str) -> str:
        while (entry := self.get(task_id)) and entry.replaced_by:
            task_id = entry.replaced_by
        return task_id

    def _dispatch(self, line: lines.Dispatched, entry: Entry) -> None:
        old = self.lane(line.lane)
        self.lanes[line.lane] = Lane(
            task=entry.id,
            dispatch=line.dispatch,
            published=line.digest,
            replaced=tuple(filter(None, (old.published, old.saved))),
            saved_task=old.saved_task,
            result_mark=line.result_mark,
            result_digest=old.result_digest,
            after_cancel=old.after_cancel,
        )
        self.dispatches = line.dispatch
        entry.lane = line.lane
        entry.started = line.ts.timestamp()
        if not entry.began_seq:
            self.spent.tasks += 1
            entry.began_seq = line.seq
        entry.onto = line.onto
        if line.base != entry.base:
            entry.base_seq = line.seen_seq
        entry.base = line.base
        entry.limited_by = ""
        if not self.busy or self.busy[-1][1] is not None:
            self.busy = [*self.busy[1 - RECENT :], (entry.started, None)]

    def _free(self, entry: Entry, line: Line) -> None:
        if entry.lane is None:
            return
        lane = self.lanes[entry.lane]
        entry.lane = None
        for request in self.requests_of(entry.id):
            if request.kind == "slow":
                del self.requests[request.id]
        # Whoever had the task may not know that it was taken back, and still answer it.
        taken_back = not isinstance(line, lines.Settled) or line.status == "cancelled"
        lane.after_cancel = taken_back and entry.phase == "dispatched"
        lane.task = None
        lane.worker = ""
        lane.cancelling = lane.restart = False
        self._end_busy_time(line)

    def _drop_verdict(self, entry: Entry, line: Line) -> None:
        entry.verdict = entry.merged = None
        if entry.id in self.landing:
            self.landing.remove(entry.id)
            self._end_busy_time(line)

    def _end_busy_time(self, line: Line) -> None:
        """The merge queue's checks run an agent's code, so they count as its time too."""
        if self.busy and not self.landing and not any(lane.task for lane in self.lanes.values()):
            self.busy[-1] = self.busy[-1][0], line.ts.timestamp()

    def _settle(self, line: lines.Settled, entry: Entry) -> None:
        self._free(entry, line)
        self._drop_verdict(entry, line)
        entry.status = line.status
        entry.grounds = Grounds.within(line)
        entry.reason = line.reason
        entry.output = line.output
        entry.duration_ms += line.duration_ms
        entry.settled_seq = line.seq
        entry.answers = ()
        entry.answered = False
        entry.landed = line.landed
        entry.ended_at = entry.updated_at
        entry.faults = 0
        self.goals.pop(entry.id, None)
        if goal := self.goals.get(entry.parent):
            if line.status == "done":
                goal.fruitless_rounds = 0
            elif line.status in ("partial", "failed") and not entry.replaced_by:
                goal.failures[entry.id] = line.seq
        self.ended.add(self.open.pop(entry.id))
        self.recent = [*self.recent[1 - RECENT :], entry.id]
        self._unflag(f"tasks/{entry.id}/task.md")
        for request in self.requests_of(entry.id):
            if not request.rules.outlives_task:
                del self.requests[request.id]

    def _reopen(self, line: lines.Retried, entry: Entry) -> None:
        del self.ended.loose[entry.id]  # It was thawed for this line.
        self.open[entry.id] = entry
        self.recent = [name for name in self.recent if name != entry.id]
        entry.earlier_landings = tuple(entry.landings)
        if entry.status == "undone":
            entry.earlier_landings = ()
            entry.undone_attempts = entry.attempt
        entry.landed = None
        entry.is_redo = line.is_redo
        entry.is_kept = False
        entry.status = None
        entry.grounds = Grounds()
        entry.reason = entry.output = entry.replaced_by = ""
        entry.noted_eta = entry.noted_output = ""
        entry.attempts_before = entry.attempt
        entry.conflicts = 0
        entry.queued_seq = line.seq
        entry.rank = line.seq
