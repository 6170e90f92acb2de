"""The three documents as values. Making one normalises it, so equal meanings compare equal."""

import re
from typing import Literal, get_args

from msgspec import Struct, field

from layered.contracts.markdown.text import block, code, one_line, spans, without_comments
from layered.contracts.words import word
from layered.messages import Language as Language
from layered.messages import _

Kind = Literal["task", "result", "state"]
Priority = Literal["P0", "P1", "P2"]
Status = Literal["done", "partial", "failed"]
Mode = Literal["checks", "solo", "collab", "discussion", "plan"]
CollabRole = Literal["architect", "analyzer", "reviewer", "developer"]
Proof = Literal["checked", "reviewed", "claimed", "failed", "unknown"]
ProofState = Literal["proven", "unproven", "unknown"]
ExamState = Literal["passed", "failed"]
RemarkRule = Literal[
    "untested",  # No rule makes this any more, but settings and results may hold it.
    "stub",
    "unwired",
    "removed",
    "silenced",
    "weak-test",
    "litter",
    "dependency",
    "secret",
]
ExceptionKind = Literal["tests-change", "no-change"]
TestsOption = Literal["may-change", "first"]
Severity = Literal["error", "warning", "hint", "style"]
# For the diagnostics that a program acts on. The others have no code.
DiagnosticCode = Literal["", "command_not_run", "too_deep"]

TYPES = ("discussion", "verify", "draft", "implement")
MODES: tuple[Mode, ...] = get_args(Mode)
ROLES: tuple[CollabRole, ...] = get_args(CollabRole)
PRIORITIES: tuple[Priority, ...] = get_args(Priority)


class Diagnostic(Struct, frozen=True):
    line: int
    severity: Severity
    message: str
    fix: str = ""
    # Ways to mend it, for an editor: old and new text on the line. With no old, a new last line.
    edits: tuple[tuple[str, str], ...] = ()
    code: DiagnosticCode = ""

    def format(self, path: object) -> str:
        text = f"{path}:{self.line}: {word(self.severity)}: {self.message}"
        return _("{text}\n  fix: {fix}", text=text, fix=self.fix) if self.fix else text


class _Row(Struct, forbid_unknown_fields=True):
    """A list item or table row: all of its text stands on one line."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), str):
                setattr(self, name, one_line(value))
        if getattr(self, "id", None) == "":
            setattr(self, "id", None)  # noqa: B010 - only some rows have one


def _lines(values: list[str]) -> list[str]:
    return [line for line in map(one_line, values) if line]


def _optional(value: str | None) -> str | None:
    return one_line(value or "") or None


class Input(_Row):
    path: str
    note: str = ""


def commands_in(text: str) -> list[str]:
    """The acceptance commands of a criterion: its code spans that start with `$ `."""
    found = spans(without_comments(text))
    return [span.code[2:].strip() for span in found if span.code[:2] in ("$ ", "$\u3000", "$\xa0")]


class Criterion(_Row):
    """An acceptance criterion, whose `text` is the whole line.

    `command` is read from the text, or written into the text when that has none.
    """

    text: str = ""
    checked: bool = False
    command: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.command and not self.commands:
            span = code(f"$ {self.command}")
            after = f"{self.text}: {span}" if self.text else span
            # A stray backtick in the text could pair with one in the command.
            self.text = after if commands_in(after) == [self.command] else f"{span} {self.text}"
        written = " && ".join(self.commands) or None
        if self.command and self.command != written:
            raise ValueError(
                _(
                    "the text runs {written!r}, but the command is {command!r}",
                    written=written,
                    command=self.command,
                )
            )
        self.command = written

    @property
    def commands(self) -> list[str]:
        return commands_in(self.text)


class Output(_Row):
    name: str = ""
    location: str = ""
    note: str = ""


class Problem(_Row):
    problem: str = ""
    severity: str = ""
    advice: str = ""

    @property
    def in_full(self) -> str:
        said = f"[{self.severity}] {self.problem}" if self.severity else self.problem
        return f"{said} → {self.advice}" if self.advice else said


class Verification(_Row):
    criterion: str
    verdict: Proof
    evidence: str = ""


class Remark(_Row):
    """What a maintainer would want to know of a change. Line 0 stands for the whole file."""

    rule: RemarkRule
    file: str
    line: int = 0
    text: str = ""

    def __str__(self) -> str:
        place = code(f"{self.file}:{self.line}" if self.line else self.file)
        return f"{place}: {self.text}"


class Goal(_Row):
    text: str
    checked: bool = False


class Completed(_Row):
    id: str | None = None
    title: str = ""
    status: str = ""
    output: str = ""


class Current(_Row):
    id: str | None = None
    status: str = ""
    eta: str = ""


class Queued(_Row):
    id: str | None = None
    text: str = ""


class ExtraSection(Struct, forbid_unknown_fields=True):
    heading: str
    text: str = ""

    def __post_init__(self) -> None:
        self.heading = one_line(self.heading)
        self.text = block(self.text)


class Extra(Struct, forbid_unknown_fields=True):
    """What a document holds beyond the protocol. It is kept, and reaches the agent."""

    fields: dict[str, str] = {}
    sections: list[ExtraSection] = []

    def __post_init__(self) -> None:
        named = ((one_line(re.sub("[*:：]", " ", k)), one_line(v)) for k, v in self.fields.items())
        self.fields = {name: value for name, value in named if name}


class TaskOptions(Struct, omit_defaults=True, forbid_unknown_fields=True):
    agent: str | None = None
    agents: list[str] = []
    model: str | None = None
    mode: Mode | None = None
    role: CollabRole | None = None
    after: list[str] = []
    timeout: str | None = None
    attempts: int | None = None
    protect: list[str] = []
    tests: TestsOption | None = None
    draft: bool = False
    dispatch: int | None = None

    def __post_init__(self) -> None:
        self.agent = _optional(self.agent)
        self.timeout = _optional(self.timeout)
        self.model = _optional(self.model)
        self.agents = _lines(self.agents)
        self.protect = _lines(self.protect)
        self.after = list(dict.fromkeys(_lines(self.after)))


class ResultOptions(Struct, omit_defaults=True, forbid_unknown_fields=True):
    dispatch: int | None = None
    attempt: int | None = None
    reason: str | None = None
    duration_ms: int | None = None
    cost_usd: float | None = None
    sessions: dict[str, str] = {}
    branch: str | None = None
    changed_files: list[str] = []
    exam: ExamState | None = None
    requirements: int | None = None  # Those that the examiner listed,
    requirements_tested: int | None = None  # and those whose tests passed.
    claimed: list[str] = []  # What was asked, and nobody judged.
    proof: ProofState | None = None
    proof_reason: str | None = None  # Why it is unknown.
    tests_changed: list[str] = []
    remarks: list[Remark] = []
    exception: ExceptionKind | None = None  # One that the examiner granted.
    owed: list[str] = []  # Tests that were written first, and still fail.
    finished_by: str | None = None  # These two are set where `escalate` is.
    costs: dict[str, str] = {}  # By agent, in dollars or as `unknown`.

    def __post_init__(self) -> None:
        self.reason = _optional(self.reason)
        self.changed_files = _lines(self.changed_files)
        self.claimed = _lines(self.claimed)
        self.proof_reason = _optional(self.proof_reason)
        self.tests_changed = _lines(self.tests_changed)
        self.sessions = {one_line(k): one_line(v) for k, v in self.sessions.items()}


class StateOptions(Struct, omit_defaults=True, forbid_unknown_fields=True):
    revision: int | None = None


class Task(Struct, tag="task", tag_field="kind", kw_only=True, forbid_unknown_fields=True):
    """`current-task.md`. A `type` outside the protocol's four is kept as it was written."""

    language: Language = "en"
    title: str = ""
    id: str | None = None
    type: str | None = None
    priority: Priority | None = None
    background: str = ""
    goal: str = ""
    inputs: list[Input] = []
    constraints: list[str] = []
    criteria: list[Criterion] = []
    options: TaskOptions = field(default_factory=TaskOptions)
    extra: Extra = field(default_factory=Extra)

    def __post_init__(self) -> None:
        self.title = one_line(self.title)
        self.id = _optional(self.id)
        self.type = _optional(self.type)
        self.background = block(self.background)
        self.goal = block(self.goal)
        self.inputs = [item for item in self.inputs if item.path]
        self.constraints = _lines(self.constraints)
        self.criteria = [criterion for criterion in self.criteria if criterion.text]

    @property
    def commands(self) -> list[str]:
        return [command for criterion in self.criteria for command in criterion.commands]

    @property
    def mode(self) -> Mode:
        if self.options.mode:
            return self.options.mode
        if self.type == "discussion":
            return "discussion"
        if len(self.options.agents) > 1:
            return "collab"
        if self.type == "verify" and self.criteria and all(c.command for c in self.criteria):
            return "checks"
        return "solo"

    @property
    def must_change_a_file(self) -> bool:
        return self.type in (None, "draft", "implement") and self.mode != "checks"

    @property
    def agent(self) -> str | None:
        """The one agent that the task names for its work, if any."""
        named = self.options.agents
        return self.options.agent or (named[0] if len(named) == 1 else None)


class Result(Struct, tag="result", tag_field="kind", kw_only=True, forbid_unknown_fields=True):
    """`task-result.md`."""

    language: Language = "en"
    title: str = ""
    id: str | None = None
    status: Status | None = None
    time: str = ""
    summary: str = ""
    outputs: list[Output] = []
    problems: list[Problem] = []
    suggestions: list[str] = []
    verification: list[Verification] = []
    options: ResultOptions = field(default_factory=ResultOptions)
    extra: Extra = field(default_factory=Extra)

    def __post_init__(self) -> None:
        self.title = one_line(self.title)
        self.time = one_line(self.time)
        self.id = _optional(self.id)
        self.summary = block(self.summary)
        self.outputs = [row for row in self.outputs if row != Output()]
        self.problems = [row for row in self.problems if row != Problem()]
        self.suggestions = _lines(self.suggestions)


class State(Struct, tag="state", tag_field="kind", kw_only=True, forbid_unknown_fields=True):
    """`session-state.md`."""

    language: Language = "en"
    updated: str = ""
    goals: list[Goal] = []
    completed: list[Completed] = []
    current: list[Current] = []
    queue: list[Queued] = []
    blockers: list[str] = []
    options: StateOptions = field(default_factory=StateOptions)
    extra: Extra = field(default_factory=Extra)

    def __post_init__(self) -> None:
        self.updated = one_line(self.updated)
        self.blockers = _lines(self.blockers)
        self.goals = [goal for goal in self.goals if goal.text]
        self.completed = [row for row in self.completed if row != Completed()]
        self.current = [row for row in self.current if row != Current()]
        self.queue = [row for row in self.queue if row != Queued()]


Document = Task | Result | State


def kind_of(document: Document) -> Kind:
    if isinstance(document, Task):
        return "task"
    return "result" if isinstance(document, Result) else "state"
