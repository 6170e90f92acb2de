"""All that the executor's core is told about a task. It can be sent to another machine."""

from msgspec import Struct, field

from layered.agents.progress.board import Board
from layered.agents.protocol import Session
from layered.checkout.changes import Trail
from layered.contracts.models import Result
from layered.contracts.wire import Answer, Usage


class Dependency(Struct):
    id: str
    title: str
    summary: str
    outputs: list[str]


class Memo(Struct, omit_defaults=True):
    """How far the work has come. A later dispatch goes on from here."""

    basis: str = ""  # The text and the retry that this belongs to.
    attempt: int = 0  # The one that is under way, or 0 between two.
    working: bool = False
    sessions: dict[str, Session] = {}
    report: str | None = None  # Set once the attempt only lacks its checks.
    error: str = ""
    question: str | None = None  # A reply without a status.
    said: list[str] = []  # What the guardian has told the agent.
    feedback: str = ""
    last_failure: str = ""
    denied: list[str] = []
    duration_s: float = 0
    board: Board | None = None  # A collab that has ended.
    discussion: str = ""  # Its ID.
    speakers: dict[str, str] = {}  # The last session of each.
    rounds: int = 0  # How often the panel was called.
    findings: Result | None = None  # The panel's, once they are accepted.
    written: list[str] = []  # By a panel that was to read only.

    def end_attempt(self) -> None:
        self.attempt, self.report, self.error = 0, None, ""


class Assignment(Struct, kw_only=True):
    task_id: str
    text: str  # The frozen task.
    dispatch: int
    attempt: int = 0  # The last one that began.
    attempts_before: int = 0
    usage: Usage = Usage()
    usual_s: float | None = None  # How long such tasks have taken here.
    dependencies: list[Dependency] = []
    answers: list[Answer] = []
    memo: Memo = field(default_factory=Memo)
    trail: Trail = field(default_factory=Trail)
    tampered: dict[str, str] = {}
    workspace: str | None = None  # Where layered's own files are, if on this machine.
    twin: str | None = None  # The copy of that folder in its worktree.
    branch: str | None = None  # Set in a worktree, where its work is committed.
    # Why its last attempt could not land.
    landing_failure: str = field(default="", name="rebuff")
    result_slot: str | None = None  # An agent may report by writing this.
    variables: dict[str, str] = {}
