"""The lines of journal.jsonl. Each is one change of state; a field is only ever added."""

from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import Any, Literal

from msgspec import Struct, field

from layered.contracts.models import Mode, ProofState
from layered.contracts.stops import StopCode
from layered.contracts.wire import Assurance, Ending, Request, Role, Usage

Source = Literal["command", "lane", "queue", "agent", "mcp", "api", "planner", "forge"]


class Line(Struct, kw_only=True, omit_defaults=True, tag_field="type", tag=str.lower):
    seq: int = 0
    ts: datetime = datetime.fromtimestamp(0, UTC)
    task: str = ""


class Opened(Line):
    format: int


class Described(Line, kw_only=True):
    """What the scheduler needs to know of a task's text."""

    title: str
    digest: str
    priority: int = 1
    after: list[str] = []
    agent: str | None = None
    mode: Mode = "solo"


class Added(Described, kw_only=True):
    source: Source
    vouched: bool = False  # The guardian wrote it, while no agent could.
    parent: str = ""  # The task in mode `plan` that it is part of.
    key: str = ""  # The digest of its Idempotency-Key.
    typed: str = ""  # The queue line that it came from.
    origin: str = ""  # The plan that it came from, and its key there: PATH#KEY.
    ticks: bool = False  # Its box in that plan is to be ticked when it is done.


class Edited(Described):
    pass


class Reordered(Line):
    order: list[str]


class Saved(Line):
    """A hand save of a lane's current-task.md has been dealt with."""

    lane: int
    digest: str
    front: bool = False
    answered: bool = False  # Its result was lying beside it already.


class Flagged(Line):
    """Names a file that cannot be used as it is. An empty message clears the flag."""

    path: str
    message: str = ""
    is_error: bool = False  # The file is invalid, and not merely a draft or a kept copy.


class Joined(Line):
    """An executor serves a lane now. Whether it still does is told by the lane's lock."""

    lane: int
    pid: int


class Dispatched(Line):
    dispatch: int
    lane: int
    digest: str
    result_mark: str = ""  # The result slot before the dispatch: that result is stale.
    base: str = ""  # The commit that its worktree starts from, if it gets one.
    onto: str | None = None  # The user's branch that it is then to land on.
    seen_seq: int = 0  # Every task that had landed by this line is in `base`.


class Claimed(Line):
    dispatch: int
    pid: int


class Placed(Line):
    """A worker of a cluster was chosen for the dispatch."""

    worker: str


class Restored(Line):
    """Gives a task back the answers and the landing failure that a lost worker had used."""

    answers: list[str]
    landing_failure: str = field(name="rebuff")


class Attempted(Line):
    attempt: int


class Called(Line):
    agent: str
    role: Role


class Returned(Line):
    agent: str
    role: Role
    session: str | None = None
    usage: Usage = Usage()
    error: str = ""


class Released(Line):
    """A dispatch ends without a verdict, and its task goes back to the queue."""

    dispatch: int
    reason: str
    code: StopCode | None = None


class Bounced(Line):
    """An outside result failed a check. The dispatch stays open for a newer one."""

    result_mark: str


class TaskEnding(Line, kw_only=True):
    status: Ending
    assurance: Assurance | None = None
    proof: ProofState | None = None
    tests_changed: bool = False
    is_reviewed: bool = False
    requirements: int = 0
    requirements_tested: int = 0
    claims: int = 0
    remarks: int = 0
    problems: int = 0
    is_broken: bool = False
    has_exception: bool = False
    is_tests_first: bool = False
    owed: list[str] = []
    reason: str = ""
    output: str = ""
    duration_ms: int = 0


class Verdict(TaskEnding, kw_only=True):
    dispatch: int
    digest: str
    commit: str = ""  # What must land before the task is done.
    base: str = ""  # That commit's parent.
    checked_tree: str = ""  # The tree that its checks passed on, if they saw nothing else.


class Branched(Line):
    """The task's work is kept on this branch, which was made for it."""

    name: str


class Merged(Line):
    """Written just before a branch moves, so that a restart can tell whether the task landed."""

    before: str
    after: str


class Settled(TaskEnding):
    landed: tuple[str, str] | None = None  # The commits before and after.


class LandingFailed(Line, tag="rebuffed"):
    """A task's branch could not land. With `again`, the task is queued for another attempt."""

    why: str
    again: bool
    is_conflict: bool = False


class Rested(Line):
    agent: str
    until: float
    is_outage: bool = False


class Reset(Line):
    """The budget starts again."""


class GoalSet(Line, tag="aimed"):
    """A goal is set: the root's, or that of a task in mode `plan`."""

    goal: str


class RedCheck(Struct, omit_defaults=True):
    code: int | None


class Surveyed(Line):
    """How the final checks stood before any work."""

    checks: list[str]
    red: dict[str, RedCheck] = {}  # Only a check that was red then can be excused.
    tree: str = ""  # The project then, which is what the goal's end is compared with.


class Planned(Line):
    status: str
    seen_seq: int  # The planner knew the journal up to here.
    digest: str = ""
    notes: list[str] = []
    assumed: list[str] = []


class Decided(Line):
    """The guardian has answered a first plan. If that `differs`, the goal is planned again."""

    confirmed: list[str]
    differs: bool = False


class Replaced(Line):
    by: str


class Achieved(Line):
    still_red: list[str] = []  # Checks that were just as red before the goal.
    requirements: int = 0  # Of the goal's exam.
    requirements_tested: int = 0
    caveat: str = ""  # What the planner said beside `met`.


class Broken(Line):
    """Which of a done task's checks fail after an undo. With no task, which of the project's."""

    checks: list[str] = []


class Owed(Line):
    """Which of the tests that a task wrote first are still red."""

    tests: list[str] = []


class Listed(Line):
    """session-state.md shows the root's goal."""

    ticked: bool


class Cancelling(Line):
    restart: bool = False


class Retried(Line):
    is_redo: bool = False  # It goes on in its conversation, on top of its work.


class Told(Line):
    """A note from the guardian, for a task or, with none, for the planner."""

    text: str
    sends_back: bool = False


class Heard(Line):
    """The notes up to the journal line `note` have reached the agent."""

    note: int


class Undone(Line):
    reason: str = ""
    was_absent: bool = False  # Its change was not there to take out.


class Kept(Line):
    """The guardian has looked at the task, and leaves it as it is."""


class Paused(Line):
    is_takeover: bool = False  # `serve` found an interrupted run. A new run lifts this pause.


class Resumed(Line):
    pass


class Capped(Line):
    """Caps that hold in place of those in the settings, until the budget starts again."""

    caps: dict[str, float | None]  # None lifts a cap.


class Gathering(Line):
    """From here on, new work lands on `branch`; with none, on what is checked out."""

    branch: str = ""
    pattern: str = ""
    base: str = ""  # The branch that it was made from.


class Proposed(Line):
    """A branch has a pull request."""

    branch: str
    url: str


class Accepted(Line):
    landed: tuple[str, str] | None = None


class Hidden(Line):
    """Deleted through the API, which no longer shows it."""


class Asked(Line):
    request: Request


class Answered(Line):
    """For the record. What grants anything is the answer in the control folder."""

    request: str
    option: str
    text: str = ""


class Withdrawn(Line):
    request: str


class Noted(Line):
    """The guardian's own text in session-state.md changed, so it has a new revision."""

    reserved: list[str] = []  # IDs that it holds from before layered kept it.
    etas: dict[str, str] = {}  # What was written there of a running task,
    outputs: dict[str, str] = {}  # and of one that has ended.


class Ticked(Line):
    """The task's box in its plan has been dealt with."""


def _kinds(base: type[Line]) -> list[type[Line]]:
    return [kind for child in base.__subclasses__() for kind in [child, *_kinds(child)]]


# For a decoder: every class above that a journal can hold.
AnyLine: Any = reduce(or_, (kind for kind in _kinds(Line) if kind not in (Described, TaskEnding)))
