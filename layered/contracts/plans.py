"""Finds the tasks in a file: task documents, a checklist, or a task file of Backlog.md."""

import re
import textwrap
from dataclasses import dataclass, field

import msgspec

from layered.contracts import vocabulary
from layered.contracts.encoding import decode
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import Item, is_struck, read_items, value
from layered.contracts.markdown.outline import Page, fences, outline, scan, split_title
from layered.contracts.markdown.text import split_lines
from layered.contracts.models import Criterion, Diagnostic, Language, Task
from layered.contracts.reader import Parsed, parse_task
from layered.contracts.readers.reading import Reading
from layered.contracts.templates import Templates
from layered.contracts.writer import render
from layered.errors import InvalidError

_BACKLOG_KEYS = {"status", "assignee", "labels", "dependencies", "created_date"}
_BACKLOG_NOISE = (*_BACKLOG_KEYS - {"labels"}, "updated_date", "ordinal")
_FRONT_LINE = re.compile(r"[\w-]+\s?[:：]|\s+\S|- ")


@dataclass(slots=True)
class Piece:
    """One valid task, and the line of the file where it begins."""

    task: Task
    data: bytes
    line: int = 1
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_backlog: bool = False


def task_from_item(title: str, below: list[Line], language: Language) -> Task:
    """Make a task of a list item: check boxes below it are the criteria, and the rest the goal."""
    boxes = [item for item in read_items(below) if item.checked is not None]
    boxed = {line.number for item in boxes for line in item.lines}
    return Task(
        language=language,
        title=title,
        type="implement",
        priority="P1",
        goal=textwrap.dedent("\n".join(line.text for line in below if line.number not in boxed)),
        criteria=[Criterion(value(item.raw), bool(item.checked)) for item in boxes],
    )


def read_plan(data: bytes, where: str, templates: Templates) -> list[Piece]:
    """Return the tasks in a file.

    Raises on the first task with an error: a plan is taken whole or not at all.
    """
    try:
        text = decode(data).text
    except InvalidError as error:
        raise InvalidError(error.problem, fix=error.fix, where=f"{where}:1") from None
    page = scan(text)
    if {"id", "title"} <= page.front.values.keys() and _BACKLOG_KEYS & page.front.values.keys():
        return [_backlog_task(_piece(data, 1, where), templates)]
    if not _titles(page) and not _has_task_parts(page):
        if documents := task_documents(text):
            return [_piece(body.encode(), line, where) for line, body in documents]
        if any(item.checked is not None for item in read_items(page.lines)):
            Parsed(Task(), page.diagnostics).valid(where)  # Raises if the Markdown is broken.
            return _checklist(page, where, templates)
    if len(_titles(page)) < 2:
        return [_piece(data, 1, where)]
    return [_piece(body.encode(), line, where) for line, body in task_documents(text)]


def _piece(data: bytes, line: int, where: str) -> Piece:
    """Parse the task that begins at `line`. Its diagnostics get the line numbers of the file."""
    parsed = parse_task(data)
    moved = [
        msgspec.structs.replace(found, line=found.line + line - 1) for found in parsed.diagnostics
    ]
    return Piece(Parsed(parsed.document, moved).valid(where), data, line, moved)


def _titles(page: Page) -> list[Line]:
    headings = (line for line in page.lines if line.kind == "heading")
    split = ((line, *split_title(line.name)) for line in headings)
    titles = [line for line, kind, rest in split if kind == "task" and (rest or line.level == 1)]
    return [line for line in titles if line.level == titles[0].level]


def _has_task_parts(page: Page) -> bool:
    found = outline(page, "task")
    return bool(found.lines_of("criteria")) or bool(
        {"id", "type"} & Reading(found, "task").fields.keys()
    )


def task_documents(text: str) -> list[tuple[int, str]]:
    """Each `# Task:` document in a text or in its fences, with the number of its first line."""
    page = scan(text)
    if not (titles := _titles(page)):
        inside = ((start, body) for start, body in fences(page) if _titles(scan(body)))
        return [
            (start + line - 1, doc) for start, body in inside for line, doc in task_documents(body)
        ]
    texts = [line.rstrip("\r\n") for line in split_lines(text)][: page.lines[-1].number]
    starts = [_with_front_matter(texts, title.number - 1) for title in titles]
    ends = [*starts[1:], len(texts)]
    return [
        (start + 1, "\n".join(texts[start:end]).rstrip() + "\n")
        for start, end in zip(starts, ends, strict=True)
    ]


def _with_front_matter(texts: list[str], title: int) -> int:
    """Return the index where a document begins: at its front matter, or else at its `title`."""
    close = title - 1
    while close > 0 and not texts[close].strip():
        close -= 1
    if close < 2 or texts[close].rstrip() != "---":
        return title
    start = close - 1
    while start > 0 and _FRONT_LINE.match(texts[start]):
        start -= 1
    has_keys = start < close - 1 and texts[start + 1][0] not in "- "
    return start if has_keys and texts[start].rstrip() == "---" else title


def _is_below(parent: Item, line: Line, item: Item | None) -> bool:
    """Whether `line` belongs to `parent`. `item` is the item that begins on the line, if any."""
    if item and item.listed:
        return item.indent > parent.indent + 1
    return not line.text or line.text[0].isspace()


def _checklist(page: Page, where: str, templates: Templates) -> list[Piece]:
    """Make a task of each open check box, with the headings above it as its background."""
    items = {item.number: item for item in read_items(page.lines)}
    groups: list[tuple[Item, list[Line], str]] = []
    headings: list[Line] = []
    current: Item | None = None
    for line in page.lines:
        item = items.get(line.number)
        if current and _is_below(current, line, item):
            if line.number > current.lines[-1].number:
                _, below, _ = groups[-1]
                below.append(line)
            continue
        current = None
        if line.kind == "heading":
            headings = [*(outer for outer in headings if outer.level < line.level), line]
        elif item and item.checked is False and value(item.raw) and not is_struck(item.raw):
            current = item
            groups.append((item, [], " > ".join(value(heading.name) for heading in headings)))
    language = vocabulary.language_of("".join(item.raw for item, _, _ in groups))
    pieces = []
    for item, below, path in groups:
        if vocabulary.is_placeholder(item.raw):
            problem = f"{item.raw} is a placeholder"
            raise InvalidError(
                problem, fix="fill it in, or delete it", where=f"{where}:{item.number}"
            )
        task = task_from_item(value(item.raw), below, language)
        file_name = "" if where == "<stdin>" else where
        if origin := ", ".join(filter(None, [file_name, path])):
            label = "来自计划: " if language == "zh" else "From the plan: "
            task.background = label + origin
        pieces.append(_piece(render(task, templates).encode(), item.number, where))
    return pieces


def _backlog_task(piece: Piece, templates: Templates) -> Piece:
    task = piece.task
    if task.extra.fields.get("status", "").casefold() == "done":
        message = f"{task.id} is marked Done there, and is queued all the same"
        piece.diagnostics.append(Diagnostic(1, "warning", message, f"layered cancel {task.id}"))
    fields = task.extra.fields.items()
    task.extra.fields = {
        name: text for name, text in fields if name not in _BACKLOG_NOISE and text != "[]"
    }
    task.criteria = [
        Criterion(re.sub(r"^#\d+ ", "", criterion.text), criterion.checked)
        for criterion in task.criteria
    ]
    piece.data = render(task, templates).encode()
    piece.is_backlog = True
    return piece


def resolve_dependencies(piece: Piece, known: list[str], templates: Templates) -> None:
    """Match a Backlog.md task's dependencies to the `known` IDs, and drop the rest with a warning.

    Backlog.md writes `task-24` for BACK-24, and keeps dependencies that are long done.
    """
    task = piece.task
    if not piece.is_backlog or not task.options.after:
        return
    prefix = (task.id or "").rpartition("-")[0]
    names = {name.casefold(): name for name in known}
    after, unknown = [], []
    for name in task.options.after:
        with_own_prefix = f"{prefix}-{name.rpartition('-')[2]}"
        if found := names.get(name.casefold()) or names.get(with_own_prefix.casefold()):
            after.append(found)
        else:
            unknown.append(name)
    if unknown:
        task.extra.fields["Dependencies not imported"] = ", ".join(unknown)
        message = f"{task.id} will not wait for {', '.join(unknown)}: no such task is here"
        piece.diagnostics.append(Diagnostic(1, "warning", message, "import those files with it"))
    task.options.after = list(dict.fromkeys(after))
    piece.data = render(task, templates).encode()
