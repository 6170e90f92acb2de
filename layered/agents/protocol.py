"""A call of an agent, and what comes back from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from layered.contracts.wire import Note, Role, Usage
from layered.messages import N_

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
LONGEST_REPLY = 200 * 1024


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
    schema: Callable[..., object] | None = None  # Makes the reply's, for a CLI that enforces one.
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
