"""memo.json: how far the work on a task has come, so that a later dispatch can go on."""

from msgspec import Struct

from layered.agents.progress.board import Board
from layered.agents.protocol import Session
from layered.contracts.models import Result
from layered.contracts.wire import Usage


class Memo(Struct, omit_defaults=True):
    basis: str = ""  # The text and the retry that this belongs to.
    text: str = ""
    attempt: int = 0  # The one that is under way, or 0 between two.
    working: bool = False
    sessions: dict[str, Session] = {}
    report: str | None = None  # Set once the attempt only lacks its checks.
    lacks_only_evidence: bool = False  # Nothing failed, so a retry needs no worker.
    error: str = ""
    was_cancelled: bool = False  # The error is that the guardian cancelled the call.
    question: str | None = None  # A reply without a status.
    said: list[str] = []  # What the guardian has told the agent.
    heard: int = 0  # The last note among those.
    feedback: str = ""
    last_failure: str = ""
    takeovers: int = 0  # How many agents under `escalate` have had the task.
    taken_over_at: int = 0  # The attempts that were used before the last of those.
    costs: dict[str, Usage] = {}  # By agent.
    denied: list[str] = []
    refused: list[str] = []  # The lines for `[sandbox]` that the agent seemed to lack.
    fresh_starts: int = 0  # Conversations of this attempt that could not go on.
    duration_s: float = 0
    board: Board | None = None  # A collab that has ended.
    discussion: str = ""  # Its ID.
    speakers: dict[str, str] = {}  # The last session of each.
    rounds: int = 0  # How often the panel was called.
    findings: Result | None = None  # The panel's, once they are accepted.
    written: list[str] = []  # By a panel that was to read only.

    def drop_report(self) -> None:
        self.report = None
        self.error = ""
        self.was_cancelled = False

    def end_attempt(self) -> None:
        self.drop_report()
        self.attempt = 0
        self.fresh_starts = 0
