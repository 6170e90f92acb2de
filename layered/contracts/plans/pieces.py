"""Turns a plan's open steps into task documents."""

import re
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from layered.contracts import vocabulary
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import (
    MANUAL,
    Criterion,
    Diagnostic,
    Input,
    Language,
    Task,
    TaskOptions,
)
from layered.contracts.phrases import phrase
from layered.contracts.plans.model import Plan, Step
from layered.contracts.reader import Parsed, parse_task
from layered.contracts.replies.coverage import LeftOut
from layered.errors import InvalidError
from layered.messages import _

_LABEL = re.compile(r"^\W*(?:(?:task|step|phase|任务|步骤|阶段) ?)?(?:T?\d+[a-z]?\W*)+", re.I)
_ONLY_VERIFIES = re.compile(
    r"(re-?)?(run|execute) (\w+ ){0,5}(tests?|suite)\b"
    r"|verify\b|(final )?verification\b|运行.{0,12}测试|(执行|跑).{0,8}测试|(最终)?验证(?!码)",
    re.IGNORECASE,
)
_MAY_MEND = re.compile(
    r"\b(fix|update|add|write|create|remove|commit|implement)|修|更新|添加|编写|实现", re.I
)
_NEED_NOT_CHANGE = re.compile(
    r"(final )?checkpoint\b|(ensure|confirm|validate|run) |确认|检查点", re.I
)
_WRITES_TESTS = re.compile(
    r"((write|add|create) (\w+ ){0,4}|(contract|integration|unit|e2e|acceptance) )tests?\b"
    r"|先?(编写|写|添加).{0,30}测试",
    re.IGNORECASE,
)
_FAIL_AT_FIRST = re.compile(
    r"\bfailing (\w+ )?tests?\b|\btests? first\b"
    r"|\b(must|they|it) fails? (first|before|at first|now)"
    r"|\bensure (that )?(they|it) fails?\b|失败的.{0,6}测试|测试先行|先写测试|必须.{0,2}失败",
    re.IGNORECASE,
)
_ALSO_IMPLEMENTS = re.compile(
    r"\b(and|then) (then )?(implement|fix|make)\b|\b(minimal|the) implementation\b(?! exists)"
    r"|\b(it|they) pass(es)?\b|(并|再|然后)(实现|修复)|使.{0,4}通过",
    re.IGNORECASE,
)
_BLOCKS = re.compile(
    r"(?<!non-)(?<!not )\b(blocking|blocks (the|all|every|steps?|tasks?))\b"
    r"|\bbefore (you )?(continu|proceed|going on|moving on|the next)|(?<![不非])阻塞|(才能|再)继续",
    re.IGNORECASE,
)
_LONGEST_TITLE = 200
_MOST_TASKS = 5000


@dataclass(slots=True, eq=False)
class Piece:
    """One task that a file holds."""

    task: Task
    line: int = 1
    data: bytes | None = None  # Set where the file has the task's own document.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    key: str = ""  # What tells it from the file's other tasks, also after the file was edited.
    after: list["Piece"] = field(default_factory=list)
    note: str = ""


@dataclass(slots=True)
class Found:
    """All that was understood of one file."""

    format: str
    pieces: list[Piece]
    finished: int = 0
    left_out: list[LeftOut] = field(default_factory=list)
    used: set[int] = field(default_factory=set)  # The lines that it was read from.
    is_unclear: bool = False
    was_rendered: bool = False
    state: bytes | None = None  # Goals and queue lines that came with the tasks.
    where: str = ""  # The file's name in messages,
    path: str = ""  # and in the project. Empty for a paste.


def piece_of(data: bytes, line: int, where: str) -> Piece:
    """Parse the task that begins at `line`. Its diagnostics get the line numbers of the file."""
    parsed = parse_task(data)
    moved = [replace(found, line=found.line + line - 1) for found in parsed.diagnostics]
    return Piece(Parsed(parsed.document, moved).valid(where), line, data, moved)


def keys_of(steps: list[Step]) -> list[str]:
    """A key for each step, from its words: numbers change when a step is put in."""
    seen: Counter[str] = Counter()
    keys = []
    for step in steps:
        words = vocabulary.fold(_LABEL.sub("", step.title[:1000])) or vocabulary.fold(step.title)
        seen[words] += 1
        keys.append(f"{words[:120]}/{seen[words]}")
    return keys


def require_few(count: int, where: str) -> None:
    if count > _MOST_TASKS:
        problem = _("the plan has more than {most} open tasks", most=_MOST_TASKS)
        raise InvalidError(problem, fix=_("split it"), where=f"{where}:1")


def pieces_of(plan: Plan, where: str, path: str) -> Found:
    """`path` is the plan's own, as an agent in the project must write it, or "" for a paste."""
    require_few(sum(not step.is_done for step in plan.steps), where)
    language = vocabulary.language_of("".join(step.title for step in plan.steps))
    pieces: dict[Step, Piece] = {}
    for step, key in zip(plan.steps, keys_of(plan.steps), strict=True):
        if step.is_done:
            continue
        if vocabulary.is_placeholder(step.title):
            problem = _("{title} is a placeholder", title=step.title)
            fix = _("fill it in, or delete it")
            raise InvalidError(problem, fix=fix, where=f"{where}:{step.line}")
        pieces[step] = Piece(_task(plan, step, path, language), step.line, key=key, note=step.note)
    manual = {step for step, piece in pieces.items() if piece.task.mode == "manual"}
    aside = {step for step in manual if not _BLOCKS.search(f"{step.title} {step.goal}")}
    reached: dict[Step, list[Step]] = {}
    for step in plan.steps:  # The order passes through a finished step, and through a manual one.
        through = [reached[one] if one.is_done or one in aside else [one] for one in step.after]
        through += [reached.get(one, []) if one.is_done else [one] for one in step.needs]
        reached[step] = list(dict.fromkeys(one for group in through for one in group))
        if step in pieces:
            pieces[step].after = [pieces[one] for one in reached[step]]
    found = list(pieces.values())
    work = [piece for step, piece in pieces.items() if step not in manual]
    if work and plan.at_the_end:
        awaited = {one for piece in work for one in piece.after}
        awaited |= {one for piece in awaited for one in piece.after}  # Through a manual step.
        last = next((piece for piece in reversed(work) if piece not in awaited), work[-1])
        last.task.criteria += plan.at_the_end
        last.after += [p for p in work if p not in awaited and p is not last and not p.note]
    for task in (piece.task for piece in found):
        task.criteria = list({one.text: one for one in task.criteria if one.text}.values())
    return Found(plan.format, found, len(plan.steps) - len(found), plan.left_out, plan.used)


def _task(plan: Plan, step: Step, path: str, language: Language) -> Task:
    origin = ", ".join(filter(None, [path, step.background if plan.format == "checklist" else ""]))
    background = [
        phrase("from_the_plan", language, detail=origin) if origin else "",
        clip(plan.header, 4000),
        "" if plan.format == "checklist" else clip(step.background, 2000),
    ]
    is_long = len(step.title) > _LONGEST_TITLE
    words = _LABEL.sub("", step.title[:1000])
    is_manual = step.is_manual or MANUAL.search(step.title[:200])
    kind = "request" if is_manual else _type(words, step)
    criteria = [*step.criteria, *([] if is_manual else plan.for_each)]
    is_only_the_suite = re.match(r"(?i)(re-?)?run|execute|运行|执行|跑", words)
    if kind == "verify" and (step.goal or not is_only_the_suite):
        criteria.insert(0, Criterion(step.title))  # So that an agent looks as well as the checks.
    return Task(
        language=language,
        title=shorten(step.title, _LONGEST_TITLE) if is_long else step.title,
        type=kind,
        priority=step.priority or "P1",
        background="\n\n".join(filter(None, background)),
        goal=f"{step.title}\n\n{step.goal}" if is_long else step.goal,
        inputs=[Input(path, phrase("the_plan", language))] if path else [],
        criteria=criteria,
        options=TaskOptions(
            mode="manual" if is_manual else None,
            tests="first" if _writes_tests_first(words, step) else None,
        ),
    )


def _writes_tests_first(title: str, step: Step) -> bool:
    """Whether a step only writes tests, and the plan says that they are to fail at first."""
    said = f"{title} {step.goal}"
    is_only_tests = _WRITES_TESTS.match(title) and not _ALSO_IMPLEMENTS.search(said)
    return bool(is_only_tests and _FAIL_AT_FIRST.search(f"{said} {step.background}"))


def _type(title: str, step: Step) -> str:
    """A `request` may change files, and need not: it ends well if nothing needed mending."""
    if _ONLY_VERIFIES.match(title):
        return "request" if _MAY_MEND.search(f"{title} {step.goal}") else "verify"
    return "request" if _NEED_NOT_CHANGE.match(title) else "implement"
