"""The parts of the ledger."""

from msgspec import Struct

from layered.contracts.models import Mode
from layered.contracts.wire import Ending, Note, Usage
from layered.state import lines
from layered.state.lines import Line, Source, Verdict
from layered.state.marks import Grounds
from layered.state.phases import Phase

TASK = "current-task.md"
WORKERS = "workers"  # The flag that says why a cluster cannot take tasks.
UNDOING = "undo/"  # Before an ID: the flag of a task whose change is still to be taken out.
_WORK = (lines.Claimed, lines.Called, lines.Returned, lines.Released, lines.Verdict, lines.Settled)
_WAITING = (lines.Asked, lines.Answered, lines.Withdrawn)


def slot(lane: int, name: str) -> str:
    return name if lane == 1 else f"lanes/{lane}/{name}"


class Entry(Struct, omit_defaults=True, gc=False):
    """One task."""

    id: str
    source: Source
    added_seq: int
    phase: Phase = "queued"
    title: str = ""
    digest: str = ""
    priority: int = 1
    after: tuple[str, ...] = ()
    agent: str | None = None
    mode: Mode = "solo"
    vouched: bool = False
    typed: str = ""
    origin: str = ""
    ticks: bool = False
    noted_eta: str = ""  # These two are the guardian's words in session-state.md.
    noted_output: str = ""
    titled_seq: int = 0
    queued_seq: int = 0  # Since when it has stood in the queue without a break.
    rank: int = 0  # Its place there.
    home: int | None = None  # The lane that it was saved in by hand.
    answered: bool = False
    lane: int | None = None  # While it is dispatched.
    attempt: int = 0
    attempts_before: int = 0  # Those spent before the last `retry`.
    conflicts: int = 0  # Attempts since then that only a conflict kept from landing.
    edits: int = 0  # Of its text, since its work began.
    answers: tuple[str, ...] = ()  # Requests answered since its agent last worked.
    started: float = 0
    usage: Usage = Usage()
    status: Ending | None = None
    grounds: Grounds = Grounds()
    reason: str = ""
    output: str = ""
    duration_ms: int = 0
    settled_seq: int = 0
    added_at: float = 0
    updated_at: float = 0
    ended_at: float = 0
    hidden: bool = False
    began_seq: int = 0
    parent: str = ""
    replaced_by: str = ""
    limited_by: str = ""  # The agent whose limit stopped it last.
    base: str = ""
    onto: str | None = None
    landing_failure: str = ""
    wants_the_tip: bool = False  # It was paused for something that a commit may have mended.
    base_seq: int = 0  # What landed after this line of the journal may be missing from `base`.
    branch: str = ""
    verdict: Verdict | None = None  # While it is judged, or waits to land.
    verdict_lane: int = 0
    merged: tuple[str, str] | None = None  # A landing that may or may not have happened.
    landed: tuple[str, str] | None = None
    worker: str = ""  # The one that had it last.

    faults: int = 0  # Dispatches in a row that a fault ended, with no attempt spent.
    not_before: float = 0  # When the back-off after the last of those faults ends.
    notes: tuple[Note, ...] = ()
    heard: int = 0  # The last of those that reached its agent.
    is_redo: bool = False
    is_kept: bool = False
    earlier_landings: tuple[tuple[str, str], ...] = ()  # Those before it was sent back.
    undone_attempts: int = 0  # The work of the attempts up to this one was taken out.

    @property
    def unheard(self) -> list[Note]:
        return [note for note in self.notes if note.number > self.heard]

    @property
    def landings(self) -> list[tuple[str, str]]:
        """The commits before and after each landing that changed something, oldest first."""
        pairs = [*self.earlier_landings, *filter(None, [self.landed])]
        return [(before, after) for before, after in pairs if before != after]

    @property
    def has_landed(self) -> bool:
        """Whether work of some round is on a branch, whatever has become of the last one."""
        return bool(self.landings) and self.status != "undone"

    @property
    def attempts_used(self) -> int:
        """How many attempts since the last `retry` count against the task."""
        return self.attempt - self.attempts_before - self.conflicts


class Lane(Struct, omit_defaults=True):
    task: str | None = None
    dispatch: int = 0
    worker: str = ""
    cancelling: bool = False
    restart: bool = False
    published: str = ""  # Digests of the task slot: what we wrote,
    replaced: tuple[str, ...] = ()  # what it may have held before,
    saved: str = ""  # and the last hand save that was dealt with.
    saved_task: str | None = None
    result_mark: str = ""
    result_digest: str = ""
    after_cancel: bool = False

    def knows(self, digest: str) -> bool:
        """Whether the task slot's content with this digest was written or taken up already."""
        return digest in (self.published, self.saved, *self.replaced)


class Streak(Struct):
    """Calls of one agent that failed in the same way, with no success between."""

    error: str
    tasks: list[str]


class Rest(Struct):
    until: float
    strikes: int


class Aim(Struct):
    """A goal that the root has or had. Its tasks were added between these lines of the journal."""

    text: str
    seq: int
    end_seq: int = 0

    def covers(self, entry: Entry) -> bool:
        return self.seq < entry.added_seq and not 0 < self.end_seq < entry.added_seq


class Spent(Struct):
    """What counts against the budget. Time counts only while an executor or a planner works."""

    since_seq: int = 0
    calls: int = 0
    unpriced: int = 0
    tasks: int = 0
    usage: Usage = Usage()
    seconds: float = 0
    working_since: float | None = None
    caps: dict[str, float | None] = {}

    def seconds_at(self, now: float) -> float:
        return self.seconds + max(now - (self.working_since or now), 0)

    def apply(self, line: Line, *, is_working: bool, is_in_a_lane: bool) -> None:
        """`is_in_a_lane`: the line is about a task that an executor has."""
        now = line.ts.timestamp()
        after_a_crash = isinstance(line, lines.Released) and line.code == "executor_died"
        if isinstance(line, _WORK) or (is_in_a_lane and isinstance(line, _WAITING)):
            if not after_a_crash and (is_working or not isinstance(line, lines.Called)):
                self.seconds = self.seconds_at(now)
            self.working_since = now if is_working or isinstance(line, lines.Called) else None
        if isinstance(line, lines.Called):
            self.calls += 1
        elif isinstance(line, lines.Returned):
            self.usage += line.usage
            if line.usage.cost_usd is None:
                self.unpriced += 1


class Goal(Struct):
    task: str  # Empty for the root's.
    text: str
    seq: int
    survey: list[str] | None = None
    red_at_start: list[str] = []
    first_tree: str = ""
    surveyed_at: float = 0
    still_red: list[str] = []
    examined: tuple[int, int] = (0, 0)  # How many requirements were tested, and of how many.
    caveat: str = ""
    rounds: int = 0
    fruitless_rounds: int = 0  # Rounds since a task under it last got done.
    replan_seq: int = 1  # When something last called for a new plan,
    seen_seq: int = 0  # and how far the planner has looked.
    failures: dict[str, int] = {}  # Those that it has not seen or replaced, and when each ended.
    digests: list[str] = []
    notes: list[str] = []
    answers: list[str] = []
    told: list[str] = []  # The guardian's notes that its planner has read.
    confirmed: list[str] = []  # What the text left open, as the guardian has decided it,
    assumed: list[str] = []  # and as the planner has.
    achieved: bool = False
    stopped: bool = False
    listed: bool | None = None  # Whether session-state.md shows it ticked; None if not at all.

    @property
    def is_stale(self) -> bool:
        return self.replan_seq > self.seen_seq or bool(self.failures)

    @property
    def choices(self) -> list[str]:
        """For a prompt. They are part of the goal."""
        decided = [f"Decided by the guardian: {text}" for text in self.confirmed]
        return decided + [f"Assumed: {text}" for text in self.assumed]

    def apply(self, line: Line) -> None:
        match line:
            case lines.Decided():
                self.confirmed, self.assumed = line.confirmed, []
                if line.differs:
                    self.replan_seq, self.digests = line.seq, []
            case lines.Surveyed():
                self.red_at_start = list(line.red)
                self.first_tree = line.tree
                self.surveyed_at = line.ts.timestamp()
                self.survey = line.checks
            case lines.Planned(status="disputed"):
                self.notes = line.notes
            case lines.Planned():
                self.rounds += 1
                self.fruitless_rounds += 1
                self.seen_seq = line.seen_seq
                self.failures = {n: seq for n, seq in self.failures.items() if seq > line.seen_seq}
                self.notes = []
                self.digests = [*self.digests[-20:], line.digest]
                new = [text for text in line.assumed if text not in self.confirmed]
                self.assumed = list(dict.fromkeys([*self.assumed, *new]))
            case lines.Achieved():
                self.still_red = line.still_red
                self.examined = line.requirements_tested, line.requirements
                self.caveat = line.caveat
                self.achieved = True
            case lines.Listed():
                self.listed = line.ticked

    def hear(self, line: lines.Answered, kind: str) -> None:
        self.answers = [*self.answers[-10:], line.request]
        if kind == "planning" or line.option == "reject":
            self.stopped = line.option == "stop"
            self.replan_seq = line.seq
            self.fruitless_rounds = 0
            self.digests = []
