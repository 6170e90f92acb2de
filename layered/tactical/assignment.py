"""All that the executor's core is told about a task. It can be sent to another machine."""

from msgspec import Struct, field

from layered.checkout.tracking.trail import Trail
from layered.contracts.exam import Paper
from layered.contracts.wire import Answer, Usage
from layered.dispatch.memo import Memo


class EarlierTask(Struct):
    """One that this task depends on, or one that fell short and that it replaces."""

    id: str
    title: str
    summary: str
    outputs: list[str]
    problems: list[str]
    check_output: str
    changed: list[str]
    branch: str | None  # Where its work waits. None if it worked in place.


class Background(Struct):
    """The work around a task."""

    goal: str = ""
    siblings: list[str] = []  # A line for each: its ID, its state and its title.
    lessons: list[str] = []
    predecessors: list[EarlierTask] = []


class Assignment(Struct, kw_only=True, frozen=True):
    task_id: str
    text: str  # The frozen task.
    dispatch: int
    run_id: str = ""
    attempt: int = 0  # The last one that began.
    attempts_before: int = 0
    is_redo: bool = False
    usage: Usage = Usage()
    usual_s: float | None = None  # How long such tasks have taken here.
    dependencies: list[EarlierTask] = []
    background: Background = field(default_factory=Background)
    answers: list[Answer] = []
    grants: list[str] = []  # What the guardian has answered `always` to.
    memo: Memo = field(default_factory=Memo)
    trail: Trail = field(default_factory=Trail)
    paper: Paper = field(default_factory=Paper)
    tampered: dict[str, str] = {}
    weakened: dict[str, tuple[str, str]] = {}
    owed: list[str] = []
    conflicts: int = 0  # Attempts since the last `retry` that only a conflict kept from landing.
    branch: str | None = None  # Set in a worktree, where its work is committed.
    landing_feedback: str = ""  # For the agent: why its last attempt could not land.
    result_slot: str | None = None  # An agent may report by writing this file.

    @property
    def next_attempt(self) -> int:
        """The attempt that this dispatch begins with."""
        return self.memo.attempt or self.attempt + 1
