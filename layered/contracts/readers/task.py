"""Reads current-task.md."""

import re
import unicodedata
from itertools import filterfalse, pairwise
from typing import TypeVar, cast

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import (
    Field,
    Item,
    is_struck,
    read_items,
    read_tables,
    starts_like_structure,
    value,
    without_note,
)
from layered.contracts.markdown.text import LITERAL, code, mask_spans, shorten, spans
from layered.contracts.models import (
    MODES,
    PRIORITIES,
    ROLES,
    TYPES,
    Criterion,
    Diagnostic,
    Input,
    Priority,
    Severity,
    Task,
    TaskOptions,
    TestsOption,
)
from layered.contracts.plans.checks import is_check
from layered.contracts.readers.commands import loose_commands
from layered.contracts.readers.reading import Reading
from layered.contracts.readers.result import status_field
from layered.contracts.units import PATTERN_FIX, is_safe_id, pattern_problem, seconds
from layered.messages import _

_LINK = re.compile(r"\[[^\[\]]*\]\(([^()\s]+)\)")
_NOTE = re.compile(r"\s[—–-]{1,2}\s|——|—|[:：]\s|：|\s?(?=[（(])")
_NOTE_START = re.compile(r"(?:——|--|[—–:：-])")
_CHOICE = re.compile(r"[|｜/]")
T = TypeVar("T", bound=str)


def read_task(reading: Reading) -> Task:
    outline = reading.outline
    is_draft = _draft(reading)
    criteria = _criteria(reading)
    goal = reading.take_text(reading.lines_of("goal")) or reading.text_field("goal")
    if not goal and (outline.title_line is None or not outline.title or not outline.sections):
        goal = reading.take_text(outline.head)
    title = reading.title()
    if not title and not (outline.title_line and outline.title_line.name.endswith((":", "："))):
        title = shorten(goal.partition("\n")[0].strip("#*> "), 80)
    task = Task(
        language=reading.language,
        title=title,
        id=reading.task_id(),
        type=_type(reading),
        priority=_priority(reading),
        background=reading.take_text(reading.lines_of("background")),
        goal=goal,
        inputs=_inputs(reading),
        constraints=reading.strings("constraints"),
        criteria=criteria,
        options=_options(reading, is_draft),
        extra=reading.extra(),
    )
    _validate(reading, task)
    _name_loose_commands(reading, task)
    return task


def _validate(reading: Reading, task: Task) -> None:
    line = reading.first_line
    if not task.title and not any(d.severity == "error" for d in reading.diagnostics):
        word = vocabulary.label("titles", "task", task.language)
        fix = _("start with `# {word}: what to do`", word=word)
        reading.error(line, _("the task has no title"), fix)
    if task.mode == "checks" and not (task.criteria and all(c.command for c in task.criteria)):
        problem = _("mode `checks` needs criteria that are all commands")
        reading.error(line, problem, _("give each one a `$ command`, or use mode `solo`"))
    if task.id and task.id in task.options.after:
        problem = _("{id} comes after itself: a cycle", id=task.id)
        reading.refuse(reading.fields["after"][0], problem, _("take it out of `after`"))


def _type(reading: Reading) -> str | None:
    if not (field := reading.field("type")) or reading.refuse_placeholder(field.line, field.raw):
        return None
    text = value(field.raw)
    named = [] if field.raw.startswith(LITERAL) else types_in(text)
    if len(named) == 1:
        return named[0]
    words = [vocabulary.label("values.type", key, reading.language) for key in TYPES]
    choices = ", ".join(words)
    if len(named) > 1 and _CHOICE.search(text):
        fix = _("keep one of {choices}", choices=choices)
        reading.refuse(field, _("the type is not chosen yet"), fix, words)
        return None
    if text != "request":  # A bare prompt from the API: it may change files, and need not.
        problem = _("unknown type {text!r}; the task runs solo", text=text)
        fix = _("write one of {choices}", choices=choices)
        edits = tuple((field.raw, word) for word in words)
        reading.say(Diagnostic(field.line, "warning", problem, fix, edits))
    return text


def types_in(text: str) -> list[str]:
    """The task types that `text` names, as in 批量实施 or `code review`."""
    if key := vocabulary.lookup("values.type", text):
        return [key]
    words = re.findall(r"[a-z]+", text.casefold())
    return [
        key
        for key, names in vocabulary.table("values.type").items()
        if any(name in words if name.isascii() else name in text for name in names)
    ]


def _priority(reading: Reading) -> Priority | None:
    if not (field := reading.field("priority")):
        return None
    text = unicodedata.normalize("NFKC", without_note(value(field.raw))).upper()
    named = set(re.findall(r"P\d+", text)) or {text}
    if len(named) == 1 and (key := vocabulary.exact("values.priority", next(iter(named)))):
        return cast(Priority, key)
    unknown = _("unknown priority {raw!r}", raw=value(field.raw))
    problem = _("the priority is not chosen yet") if len(named) > 1 else unknown
    reading.refuse(field, problem, _("write one of P0, P1 and P2"), PRIORITIES)
    return None


def _inputs(reading: Reading) -> list[Input]:
    lines = reading.lines_of("inputs")
    found = []
    for table in read_tables(lines):
        reading.taken.update(line.number for line in table.lines)
        found += [Input(row[0].strip("`"), " ".join(row[1:])) for __, row in table.rows]
    for item in reading.items(lines):
        if entry := _input(item):
            reading.take(item)
            is_literal = f"{code(entry.path)} {LITERAL}" in item.raw
            if is_literal or not reading.refuse_placeholder(item.number, entry.path):
                found.append(entry)
    return found


def _input(item: Item) -> Input | None:
    raw = item.raw
    quoted = spans(item.raw)
    if quoted and not raw[: quoted[0].start].strip("* "):
        path = quoted[0].code
        rest = raw[quoted[0].end :].lstrip("* ")
    elif link := _LINK.match(raw):
        path = link[1]
        rest = raw[link.end() :].strip()
    elif quoted:
        return Input(quoted[0].code, value(raw))
    else:
        path, rest = [*_NOTE.split(value(raw), maxsplit=1), ""][:2]
        if not item.listed and (" " in path or not re.search(r"[./]\w", path)):
            return None
    separator = _NOTE_START.match(rest)
    return Input(path, value(rest[separator.end() if separator else 0 :]))


def _criteria(reading: Reading) -> list[Criterion]:
    outline = reading.outline
    lines = reading.lines_of("criteria")
    items: list[Item] = []
    for table in read_tables(lines):
        reading.taken.update(line.number for line in table.lines)
        for line, cells in table.rows:
            items += read_items([Line(line.number, "- " + " — ".join(filter(None, cells)))])
    end = afterword_start(lines)
    items += reading.items([line for line in lines if not end or line.number < end])
    for field in reading.fields.get("criteria", []):  # A cell of the table of fields.
        texts = [f"- {text.strip(' -•')}" for text in re.split(r"<br\s*/?>", field.raw)]
        items += read_items([Line(field.line, text) for text in texts])
    if not any(section.key == "criteria" for section in outline.sections):
        items += [item for item in read_items(outline.head) if item.checked is not None]
    found = []
    for item in sorted(items, key=lambda item: item.number):
        if not is_struck(item.raw):
            found.append(Criterion(reading.take(item), bool(item.checked)))
            if "`$ " in mask_spans(found[-1].text):
                message = _("the command has no closing backtick, so it may be cut short")
                reading.error(item.number, message, _("end it with a backtick"))
    return found


def afterword_start(lines: list[Line]) -> int | None:
    """The line on which a remark begins below the criteria: a rule, or a paragraph of its own."""
    items = read_items(lines)
    listed = [item.number for item in items if item.listed]
    boxes = [item.number for item in items if item.checked is not None]
    commands = [item.number for item in items if re.search(r"(^|`)\$ ", item.raw)]
    last_box = max([*listed[:1], *boxes, *commands], default=0)
    last = max([last_box, *(boxes or listed)])
    for above, line in pairwise(lines if listed else []):
        is_apart = above.kind == "blank" and line.kind in ("text", "heading")
        is_a_remark = (
            is_apart and not line.text[0].isspace() and not starts_like_structure(line.text)
        )
        if (line.kind == "rule" and line.number > last_box) or (is_a_remark and line.number > last):
            return line.number
    return None


def _name_loose_commands(reading: Reading, task: Task) -> None:
    marked = set(task.commands)
    for one in loose_commands(reading.outline):
        is_plain = is_check(one.command) or (one.is_plain and not one.is_a_mention)
        if is_plain and one.is_meant and one.command not in marked:
            problem = _("{command!r} is not marked as a check", command=shorten(one.command, 60))
            fix = _("write {marked_up} among the criteria", marked_up=one.marked_up)
            edits = ((one.typed, one.marked_up),) if one.typed else ()
            severity: Severity = "hint" if one.typed or one.is_a_mention else "warning"
            reading.say(Diagnostic(one.line, severity, problem, fix, edits, "command_not_run"))


def _options(reading: Reading, is_draft: bool) -> TaskOptions:
    after = _names(reading, "after", r"[\s,，、;；]+")
    for name in after:
        if not is_safe_id(name):
            problem = _("{name!r} is not a task ID", name=name)
            reading.refuse(reading.fields["after"][0], problem, _("list IDs, with commas"))
    protect = _names(reading, "protect", r"[,，、]")
    for problem in filter(None, map(pattern_problem, protect[:200])):
        reading.refuse(reading.fields["protect"][0], problem, _(PATTERN_FIX))
    return TaskOptions(
        agent=_agent(reading),
        agents=_names(reading, "agents", r"[\s,，、]+"),
        model=_model(reading),
        mode=_choice(reading, "mode", MODES),
        role=_choice(reading, "role", ROLES),
        after=after,
        timeout=_timeout(reading),
        attempts=reading.number("attempts", least=1),
        protect=protect,
        tests=_tests(reading),
        draft=is_draft,
        dispatch=reading.number("dispatch"),
    )


def _agent(reading: Reading) -> str | None:
    if not (field := reading.field("agent")):
        return None
    return value(field.raw) if field.data else without_note(value(field.raw)).strip("`")


def _model(reading: Reading) -> str | None:
    """Read `model` from the front matter only: elsewhere `Model:` may name a data model."""
    fields = reading.fields.get("model", [])
    for field in fields:
        if field.data is None:
            reading.keep_as_extra(field)
    return next((value(field.raw) for field in fields if field.data is not None), None)


def _tests(reading: Reading) -> TestsOption | None:
    """Many plans have a `Tests:` line that only says what to test."""
    found: TestsOption | None = None
    for field in reading.fields.get("tests", []):
        said = value(field.raw).strip("`").lower()
        if re.fullmatch(r"may[-_ ]?change|可修改|可以修改", said):
            found = "may-change"
        elif said in ("first", "先写", "先行"):
            found = "first"
        else:
            reading.keep_as_extra(field)
    return found


def _names(reading: Reading, key: str, separator: str) -> list[str]:
    names: list[str] = []
    for field in reading.fields.get(key, []):
        if isinstance(field.data, list) and all(isinstance(item, str) for item in field.data):
            names += field.data
        elif isinstance(field.data, list | dict):
            reading.refuse(field, _("{name} is not a plain list", name=field.name), "write [a, b]")
        else:
            text = value(field.raw) if key == "protect" else without_note(value(field.raw))
            if vocabulary.is_nothing(text):
                continue
            if text[:1] + text[-1:] == "[]":
                text = text[1:-1]
            names += [name.strip("`'\" ") for name in re.split(separator, text)]
    return [name for name in names if name]


def _choice(reading: Reading, key: str, choices: tuple[T, ...]) -> T | None:
    if not (field := reading.field(key)):
        return None
    for choice in choices:
        if vocabulary.fold(without_note(field.raw)) == choice:
            return choice
    if key == "role":  # Many tasks have a `Role:` line that is only meant for their reader.
        reading.keep_as_extra(field)
    else:
        problem = _("unknown {key} {raw!r}", key=key, raw=field.raw)
        reading.refuse(field, problem, _("write {names}", names=", ".join(choices)), choices)
    return None


def _timeout(reading: Reading) -> str | None:
    if not (field := reading.field("timeout")):
        return None
    if seconds(text := without_note(value(field.raw))):
        return text
    message = _("the timeout {raw!r} is not a duration", raw=field.raw)
    reading.refuse(field, message, _("give it a unit: 90s, 30m or 2h"))
    return None


def _is_unready(status: Field) -> bool:
    lead = re.split(r"[(（,，;；—]| - ", status.raw)[0]
    return vocabulary.fold(lead) in vocabulary.listed("unready")


def _draft(reading: Reading) -> bool:
    """Read `draft: true`, or `Status: draft` among the metadata or on the last line."""
    last = [line for line in reading.outline.page.lines if line.kind != "blank"][-1:]
    closing = [field for field in map(status_field, last) if field and _is_unready(field)]
    reading.taken.update(field.line for field in closing)
    stated = reading.fields.get("status", [])
    for status in filterfalse(_is_unready, stated):
        reading.keep_as_extra(status)
    if closing or any(map(_is_unready, stated)):
        return True
    if not (field := reading.field("draft")):
        return False
    if not (flag := vocabulary.exact("values.flag", field.raw)):
        reading.refuse(field, _("draft is {raw!r}", raw=field.raw), _("write true or false"))
    return flag != "no"
