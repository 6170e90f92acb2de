"""What an adapter is given, and what comes back from a call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from layered.agents.confinement import Sandbox
from layered.agents.permissions import Action
from layered.contracts.wire import Note, Role, Usage
from layered.messages import N_
from layered.settings.schema import AgentSettings
from layered.system.output import Cleaner
from layered.system.process import Child

FailureKind = Literal[
    "error",  # This call failed; the next may not.
    "timeout",
    "cancelled",
    "unavailable",  # No call can work until somebody mends something.
    "limit",  # A rate or usage limit.
    "outage",  # The model's server is overloaded or out of reach.
    "dead_end",  # This conversation cannot go on, but a new one can.
    "session",  # The conversation to resume is gone.
]


CANCELLED = N_("the guardian cancelled it")


class Failure(Exception):
    def __init__(self, kind: FailureKind, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.message = message
        self.fix = fix
        self.until: float | None = None  # When a limit ends, if the CLI sent the exact time.


class Session(Struct, frozen=True):
    """A conversation. Some agents count use over all of it, so the last total is kept."""

    id: str
    total: Usage = Usage()


def as_told(note: Note) -> str:
    """A note in words for the agent."""
    if note.sends_back:
        return f"The guardian has looked at your work, and sends it back: {note.text}"
    return f"The guardian says: {note.text}"


class Schema(Protocol):
    def __call__(self, *, is_strict: bool) -> dict[str, object]:
        """Return a JSON schema. In a strict one, every key is required."""


@dataclass(frozen=True, slots=True)
class Call:
    agent: str
    role: Role
    prompt: str
    timeout_s: float
    read_only: bool = False
    resume: Session | None = None
    on_session: Callable[[Session], None] = lambda session: None
    model: str | None = None  # In place of the one in the settings.
    on_tick: Callable[[float], None] = lambda silent_s: None  # It may raise a Failure.
    is_whole: Callable[[str], bool] = lambda text: False  # Whether a reply has its last part.
    is_answer: Callable[[str], bool] = lambda text: True  # Whether it has the form asked for.
    schema: Schema | None = None  # Of the reply, for a CLI that can enforce one.
    # For an agent that can be steered: the guardian's new notes, and how to say that one arrived.
    notes: Callable[[], list[Note]] = list
    on_heard: Callable[[Note], None] = lambda note: None


@dataclass(slots=True)
class Reply:
    text: str = ""
    session: Session | None = None
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
    stderr: str = ""


class Turn(Protocol):
    """One call in progress. An adapter translates; the turn owns the process and the clock."""

    call: Call
    settings: AgentSettings
    folder: Path
    reply: Reply
    clean: Cleaner
    sandbox: Sandbox | None
    longest_command_s: float

    def start(
        self, argv: list[str], env: dict[str, str] | None = None
    ) -> AbstractContextManager[Child]: ...

    def stream(self, text: str, *, reasoning: bool = False) -> None: ...

    def note(self, kind: Literal["tool", "warning"], text: str) -> None: ...

    def began(self, session_id: str) -> None:
        """Store the conversation's ID at once, in case we are killed."""

    def permit(self, action: Action) -> tuple[bool, str]:
        """Return whether the agent may take the action and, if not, what to tell the agent."""

    def expect(self, failure: Failure | None, within_s: float = 0) -> None:
        """Fail with `failure` after `within_s`, unless a call with None withdraws it first."""

    def expect_start(self) -> None: ...

    def retrying(self, failure: Failure) -> None:
        """Note that the CLI tries a request again. Raises `failure` if that is of no use."""

    def progressed(self) -> None:
        """Note that the model has answered, so earlier retries count no more."""

    def printed(self, output: str) -> None:
        """Look through a tool's output for refusals of the sandbox."""

    def question(self, text: str, options: list[str]) -> Callable[[], str | None]:
        """Ask the guardian while the agent goes on. The function gives the answer, if any yet."""

    def ask(self, text: str, options: list[str]) -> str:
        """Ask the guardian, and wait."""

    def tick(self, *, heard: bool = False) -> None:
        """Raise if the call must end. An adapter without a process must call this often."""

    def files(self) -> str:
        """The input files' text, for an agent that cannot open them."""


Adapter = Callable[[Turn], None]
