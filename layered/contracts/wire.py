"""Values that travel between processes and front doors."""

import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from layered.contracts.markdown.text import clip
from layered.contracts.request_kinds import EVERY_AGENT, KINDS, PauseCause, RequestKind, Rules
from layered.contracts.stops import StopCode
from layered.contracts.words import word
from layered.messages import Language, _, spoken_language

TaskState = Literal[
    "queued", "running", "waiting", "blocked", "done", "partial", "failed", "cancelled", "undone"
]
Ending = Literal["done", "partial", "failed", "cancelled", "undone"]
Role = Literal["work", "review", "exam", "plan", "collab", "discuss"]
# What a `done` rests on: the best proof among its criteria, or the guardian's word.
Assurance = Literal["checked", "reviewed", "claimed", "accepted"]


class OpenChoice(Struct, frozen=True):
    """A planner's question. It recommends the first option."""

    question: str
    options: list[str]

    def taking(self, option: int) -> str:
        return f"{self.question} → {self.options[option]}"


class Question(Struct, kw_only=True, omit_defaults=True):
    """What the guardian is asked. The first option is the one that lets the work go on."""

    kind: RequestKind
    message: str
    options: list[str]
    labels: list[str] = []  # The options in the task's language, for a window with buttons.
    subject: str = ""  # What an answer is bound to: a digest, a command or an agent's name.
    cause: PauseCause | None = None  # Of a pause: what must be mended.
    grants: list[str] = []  # Of a permission: what the answer `always` allows from then on.
    choices: list[OpenChoice] = []  # Of a first plan. Its message begins with them.

    @property
    def rules(self) -> Rules:
        return KINDS[self.kind]

    def option_labels(self, language: Language | None = None) -> list[str]:
        """The options as a person reads them. An agent's own are never translated."""
        if self.labels:
            return [word(label, language) if label == "reply" else label for label in self.labels]
        if self.kind in ("ask", "aside") and self.options != ["reply"]:
            return self.options
        return [word(option, language) for option in self.options]

    def is_same_as(self, other: "Question") -> bool:
        ours, theirs = self.subject or self.message, other.subject or other.message
        return (self.kind, ours) == (other.kind, theirs)

    @staticmethod
    def pause(agent: str, problem: str, fix: str, cause: PauseCause = "agent") -> "Question":
        """Ask the guardian to mend something. Meanwhile no task that needs `agent` starts."""
        who = agent if agent and cause == "agent" else _("The task")
        if agent == EVERY_AGENT:
            who = _("The run")
        form = _("{who} cannot work: {problem}\nfix: {fix}, then start layered again")
        message = form.format(who=who, problem=problem, fix=fix)
        return Question(
            kind="agent", message=message, options=["retry"], subject=agent, cause=cause
        )

    @staticmethod
    def from_agent(text: str, options: list[str], clean: Callable[[str], str]) -> "Question":
        """The question of `layered ask`. `clean` redacts its secrets."""
        cleaned = [clean(option) for option in options]
        return Question(kind="ask", message=clip(clean(text), 20_000), options=cleaned or ["reply"])


class Request(Question, kw_only=True, omit_defaults=False):
    id: str
    task: str | None = None

    @property
    def commands(self) -> list[str]:
        return answer_commands(self.id, self.options)


def answer_commands(request_id: str, options: list[str]) -> list[str]:
    """For each option, the command that gives it as the answer."""
    typed = ('reply "…"' if option == "reply" else _quoted(option) for option in options)
    return [f"layered answer {request_id} {option}" for option in typed]


def _quoted(option: str) -> str:
    return f"-- {shlex.quote(option)}" if option.startswith("-") else shlex.quote(option)


class Answer(Struct, frozen=True):
    request: Request
    option: str
    text: str = ""

    @property
    def said(self) -> str:
        """The answer as one text, for whoever asked."""
        return self.text if self.option == "reply" else f"{self.option} {self.text}".strip()

    @property
    def label(self) -> str:
        """The option as a person reads it."""
        labels = dict(zip(self.request.options, self.request.option_labels(), strict=False))
        return self.option if spoken_language() == "en" else labels.get(self.option, self.option)


class Note(Struct, frozen=True):
    """What the guardian tells a task or the planner. `number` is its line in the journal."""

    number: int
    text: str
    sends_back: bool = False


class NoteHeard(Struct, tag="note_heard", tag_field="type"):
    """The agent has been given the notes up to this one."""

    number: int


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens and cost. None means unknown, which is not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        return self._combine(other, 1)

    def since(self, earlier: "Usage") -> "Usage":
        """The growth of a running total. A total that fell has started again."""
        grown = self._combine(earlier, -1)
        fell = any((getattr(grown, name) or 0) < 0 for name in self.__struct_fields__)
        return self if fell else grown

    def _combine(self, other: "Usage", sign: int) -> "Usage":
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__struct_fields__)
        return Usage(*(a if b is None else round((a or 0) + sign * b, 9) for a, b in pairs))


class Progress(Struct, tag="progress", tag_field="type", omit_defaults=True):
    """One line of a task's events.jsonl that is not in the journal."""

    kind: Literal["text", "reasoning", "tool", "check", "info", "warning", "gap"]
    text: str
    agent: str = ""
    ts: str = ""


class Artifact(Struct, tag="artifact", tag_field="type"):
    """A file for the task's record: a prompt, a reply, or what a later dispatch needs to go on."""

    name: str
    text: str
    is_base64: bool = False


class AttemptBegan(Struct, tag="attempt_began", tag_field="type"):
    number: int


class Limited(Struct, tag="limited", tag_field="type"):
    """An agent hit a limit, or its model is out of reach. `until` is when that ends, if known."""

    agent: str
    until: float | None
    is_outage: bool = False


class CallEnded(Struct, tag="call_ended", tag_field="type"):
    agent: str
    role: Role
    session: str | None
    usage: Usage
    error: str


ReportKind = Literal["running", "model_done", "slow", "degraded", "complete", "failed"]


class Poll(Struct, tag="poll", tag_field="type"):
    """A progress report. These lines are the poll log."""

    kind: ReportKind
    trigger: Literal["timer", "event", "heartbeat"]
    summary: str
    message: str  # Markdown.
    percent: int
    response: str | None = None
    ts: str = ""
    timestamp: str = ""  # The same, under the name that the critical events have for it.


class CriticalEvent(Struct, tag="critical_event", tag_field="type", kw_only=True):
    timestamp: str = ""
    task_id: str
    backend: str
    session_id: str | None
    duration_ms: int
    degraded_reason: str | None
    event: str
    message: str


def stamped(event: Progress | Poll | CriticalEvent) -> bytes:
    """The event as a line of a log, with the time."""
    now = datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
    for name in {"ts", "timestamp"}.intersection(event.__struct_fields__):
        setattr(event, name, now)
    return msgspec.json.encode(event) + b"\n"


Event = Progress | Poll | CriticalEvent | Artifact | AttemptBegan | CallEnded | Limited | NoteHeard


class Port(Protocol):
    """All that work on a task knows of the world outside its folder. Any thread may call it."""

    def emit(self, event: Event) -> None: ...

    def ask(self, question: Question, *, wait: bool) -> Answer:
        """Ask the guardian and return the answer.

        Raises Stopped when the lane is to be freed: at once, unless `wait` is set.
        """

    def offer(self, question: Question) -> str:
        """Ask without stopping. Returns the request's ID."""

    def answer_to(self, request_id: str) -> Answer | None: ...

    def withdraw(self, request_id: str) -> None: ...

    def reserve_call(self, agent: str, role: Role) -> None:
        """Count an agent call against the budget, or raise Stopped if it may not be made now."""

    def cancelled(self) -> StopCode | None:
        """Why the work must stop, if it must. Called several times a second."""

    def resting(self) -> dict[str, float]:
        """The agents that have hit a limit, and until when."""

    def notes(self) -> list[Note]:
        """All that the guardian has told this task so far, oldest first."""

    def waited_s(self) -> float:
        """The time spent waiting for the guardian so far, which no timeout counts."""
