"""What an adapter is given, and what comes back from a call."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from layered.agents.permissions import Action
from layered.contracts.wire import Role, Usage
from layered.settings.schema import AgentSettings
from layered.system.output import Cleaner
from layered.system.process import Child

FailureKind = Literal[
    "error",  # This call failed; the next may not.
    "timeout",
    "cancelled",
    "unavailable",  # No call can work until somebody mends something.
    "limit",  # A rate or usage limit.
    "session",  # The conversation to resume is gone.
]


CANCELLED = "the guardian cancelled it"


class Failure(Exception):
    def __init__(self, kind: FailureKind, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.message = message
        self.fix = fix


def from_status(status: object, message: str, program: str) -> Failure:
    """The failure that an HTTP status from the model's server stands for."""
    if status in (401, 403):
        fix = f"log in to {program} again, or correct its API key"
        return Failure("unavailable", f"its key or login was refused ({status}): {message}", fix)
    if status == 429:
        return Failure(
            "limit", f"it hit a rate or usage limit (429): {message}", "wait for the reset"
        )
    if status in (402, 404):
        fix = "check its account, and the `model` in the settings"
        return Failure("unavailable", f"the model's server answered {status}: {message}", fix)
    return Failure("error", message)


class Session(Struct, frozen=True):
    """A conversation. Some agents count use over all of it, so the last total is kept."""

    id: str
    total: Usage = Usage()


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

    def tick(self, *, heard: bool = False) -> None:
        """Raise if the call must end. An adapter without a process must call this often."""

    def files(self) -> str:
        """The input files' text, for an agent that cannot open them."""


Adapter = Callable[[Turn], None]
