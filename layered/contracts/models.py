"""The three documents as values. Making one normalises it, so equal meanings compare equal."""

import re
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, cast, get_args, get_origin

from msgspec import Struct, field
from msgspec.structs import astuple, fields

from layered.contracts.markdown.text import block, code, one_line, spans, without_comments
from layered.contracts.words import word
from layered.messages import Language as Language
from layered.messages import _

Kind = Literal["task", "result", "state"]
Priority = Literal["P0", "P1", "P2"]
Status = Literal["done", "partial", "failed"]
Mode = Literal["checks", "solo", "collab", "discussion", "plan", "manual"]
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
_UNREADY = re.compile(r"^(WIP|DRAFT)\b|[(\[（【](?i:wip)[)\]）】]|^[\[【](?i:draft|草稿)[\]】]")
# How a title gives its step to a person. "Manual refresh button" and 人工审核功能 are features.
_BY_HAND = r"(?:manual(?:ly)?|human|by hand|手动|手工|人工)"
_CHORE = r"(?:steps?|tasks?|actions?|qa|check|test(?:ing)?|verification|步骤|任务|操作|验证|测试)"
MANUAL = re.compile(
    r"^\W*(?:(?:task|step|phase|任务|步骤|阶段|第) ?)?(?:T?[\d一二三四五六七八九十]++[a-z步]?\W*)*"
    rf"(?:{_BY_HAND} ?{_CHORE}?\**(?:\s?[:：]|\s[-—–]\s)|{_BY_HAND} ?{_CHORE}\W*$"
    r"|manually (?:verify|test|check|confirm|click)\b|(?:手动|手工|人工)(?:验证|测试|检查|验收))"
    rf"|(?<!\w[(\[])(?<=[(\[（【]){_BY_HAND} ?{_CHORE}?[)\]）】](?!\()",
    re.IGNORECASE,
)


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


def _optional(text: str | None) -> str | None:
    return one_line(text or "") or None


def _filled(rows: list[Struct]) -> list[Struct]:
    return [row for row in rows if any(isinstance(cell, str) and cell for cell in astuple(row))]


Prose = Annotated[str, "of several lines"]
_NORMAL_FORMS: dict[object, Callable[[Any], object]] = {
    Prose: block,
    str: one_line,
    str | None: _optional,
    list[str]: lambda texts: [line for line in map(one_line, texts) if line],
    dict[str, str]: lambda texts: {one_line(name): one_line(text) for name, text in texts.items()},
    list: _filled,
}


@cache
def _normal_forms(kind: type[Struct]) -> list[tuple[str, Callable[[Any], object]]]:
    return [
        (one.name, form)
        for one in fields(kind)
        if (form := _NORMAL_FORMS.get(one.type) or _NORMAL_FORMS.get(get_origin(one.type)))
    ]


class _Normal(Struct, forbid_unknown_fields=True):
    """Gives each field the normal form of its type."""

    def __post_init__(self) -> None:
        for name, form in _normal_forms(type(self)):
            setattr(self, name, form(getattr(self, name)))


class Input(_Normal):
    path: str
    note: str = ""


def commands_in(text: str) -> list[str]:
    """The acceptance commands of a criterion: its code spans that start with `$ `."""
    found = spans(without_comments(text))
    return [span.code[2:].strip() for span in found if span.code[:2] in ("$ ", "$\u3000", "$\xa0")]


class Criterion(_Normal):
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
            problem = _("the text runs {written!r}, but the command is {command!r}")
            raise ValueError(problem.format(written=written, command=self.command))
        self.command = written

    @property
    def commands(self) -> list[str]:
        return commands_in(self.text)


class Output(_Normal):
    name: str = ""
    location: str = ""
    note: str = ""


class Problem(_Normal):
    problem: str = ""
    severity: str = ""
    advice: str = ""

    @property
    def in_full(self) -> str:
        said = f"[{self.severity}] {self.problem}" if self.severity else self.problem
        return f"{said} → {self.advice}" if self.advice else said


class Verification(_Normal):
    criterion: str
    verdict: Proof
    evidence: str = ""


class Remark(_Normal):
    """What a maintainer would want to know of a change. Line 0 stands for the whole file."""

    rule: RemarkRule
    file: str
    line: int = 0
    text: str = ""

    def __str__(self) -> str:
        place = code(f"{self.file}:{self.line}" if self.line else self.file)
        return f"{place}: {self.text}"


class Goal(_Normal):
    text: str
    checked: bool = False


class Completed(_Normal):
    id: str | None = None
    title: str = ""
    status: str = ""
    output: str = ""


class Current(_Normal):
    id: str | None = None
    status: str = ""
    eta: str = ""


class Queued(_Normal):
    id: str | None = None
    text: str = ""


class ExtraSection(_Normal):
    heading: str
    text: Prose = ""


class Extra(Struct, forbid_unknown_fields=True):
    """What a document holds beyond the protocol. It is kept, and reaches the agent."""

    fields: dict[str, str] = {}
    sections: list[ExtraSection] = []

    def __post_init__(self) -> None:
        named = ((one_line(re.sub("[*:：]", " ", k)), one_line(v)) for k, v in self.fields.items())
        self.fields = {name: value for name, value in named if name}


class TaskOptions(_Normal, omit_defaults=True):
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
        super().__post_init__()
        self.after = list(dict.fromkeys(self.after))


class ResultOptions(_Normal, omit_defaults=True):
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


class StateOptions(_Normal, omit_defaults=True):
    revision: int | None = None


class Task(_Normal, tag="task", tag_field="kind", kw_only=True):
    """`current-task.md`. A `type` outside the protocol's four is kept as it was written."""

    language: Language = "en"
    title: str = ""
    id: str | None = None
    type: str | None = None
    priority: Priority | None = None
    background: Prose = ""
    goal: Prose = ""
    inputs: list[Input] = []
    constraints: list[str] = []
    criteria: list[Criterion] = []
    options: TaskOptions = field(default_factory=TaskOptions)
    extra: Extra = field(default_factory=Extra)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.inputs = [item for item in self.inputs if item.path]

    @property
    def commands(self) -> list[str]:
        return [command for criterion in self.criteria for command in criterion.commands]

    @property
    def mode(self) -> Mode:
        if self.options.mode:
            return self.options.mode
        if MANUAL.search(self.title[:200]):
            return "manual"
        if self.type == "discussion":
            return "discussion"
        if len(self.options.agents) > 1:
            return "collab"
        if self.type == "verify" and self.criteria and all(c.command for c in self.criteria):
            return "checks"
        return "solo"

    @property
    def is_draft(self) -> bool:
        return self.options.draft or bool(_UNREADY.search(self.title))

    @property
    def must_change_a_file(self) -> bool:
        return self.type in (None, "draft", "implement") and self.mode != "checks"

    @property
    def agent(self) -> str | None:
        """The one agent that the task names for its work, if any."""
        named = self.options.agents
        return self.options.agent or (named[0] if len(named) == 1 else None)


class Result(_Normal, tag="result", tag_field="kind", kw_only=True):
    """`task-result.md`."""

    language: Language = "en"
    title: str = ""
    id: str | None = None
    status: Status | None = None
    time: str = ""
    summary: Prose = ""
    outputs: list[Output] = []
    problems: list[Problem] = []
    suggestions: list[str] = []
    verification: list[Verification] = []
    options: ResultOptions = field(default_factory=ResultOptions)
    extra: Extra = field(default_factory=Extra)


class State(_Normal, tag="state", tag_field="kind", kw_only=True):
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


Document = Task | Result | State


def kind_of(document: Document) -> Kind:
    return cast(Kind, document.__struct_config__.tag)
