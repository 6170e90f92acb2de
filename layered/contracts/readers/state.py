"""Reads session-state.md."""

import re
from dataclasses import dataclass, field

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import Item, is_struck, read_field, read_items, value
from layered.contracts.models import (
    Completed,
    Current,
    Diagnostic,
    Goal,
    Queued,
    State,
    StateOptions,
)
from layered.contracts.readers.reading import Reading
from layered.contracts.units import is_safe_id
from layered.messages import _

# An ID that may stand bare in the queue. Any other is written as [#id], because it could not be
# told from the first word of the text.
_PLAIN_ID = re.compile(r"T-(?=[A-Za-z.-]{0,20}\d)[A-Za-z0-9.-]{0,56}[A-Za-z0-9]")
_LEADING_ID = re.compile(
    rf"[*`\[]{{0,2}}({_PLAIN_ID.pattern})[*`\]]{{0,2}}(?:\s?[:：]\*{{0,2}}|\s[—–-]\s|\s|$)"
    r"|\[#([^\]\s]{1,60})\]"
)


@dataclass(slots=True)
class QueueLine:
    """An item of the queue, with the lines indented below it."""

    item: Item
    id: str | None
    text: str
    closed: bool  # Struck out or ticked.
    below: list[Line] = field(default_factory=list)


def queue_prefix(task_id: str) -> str:
    return f"{task_id}:" if _PLAIN_ID.fullmatch(task_id) else f"[#{task_id}]"


def split_id(raw: str) -> tuple[str | None, str]:
    match = _LEADING_ID.match(raw)
    if match and is_safe_id(task_id := match[1] or match[2]):
        return task_id, raw[match.end() :].strip()
    return None, raw


def queue_lines(lines: list[Line]) -> list[QueueLine]:
    found: list[QueueLine] = []
    items = {item.number: item for item in read_items(lines)}
    last: QueueLine | None = None
    for line in lines:
        item = items.get(line.number)
        if item and item.listed and (not last or item.indent <= last.item.indent + 1):
            task_id, raw = split_id(item.raw.lstrip("~") if is_struck(item.raw) else item.raw)
            closed = is_struck(item.raw) or is_struck(raw) or bool(item.checked)
            blank = vocabulary.is_nothing(raw) or vocabulary.is_placeholder(raw)
            last = QueueLine(item, task_id, "" if blank else value(raw), closed)
            found.append(last)
        elif last and line.text[:1].isspace() and line.kind != "blank":
            if line.number > last.item.lines[-1].number:
                last.below.append(line)
        elif line.kind != "blank":
            last = None
    return found


def read_state(reading: Reading) -> State:
    goals = reading.items(reading.lines_of("goals"))
    rows = reading.rows("completed", as_typed="id")
    return State(
        language=reading.language,
        updated=reading.text_field("updated"),
        goals=[Goal(reading.take(item), bool(item.checked)) for item in goals],
        completed=[Completed(read_id(row.pop("id", "")), **row) for row in rows],
        current=_current(reading),
        queue=_queue(reading),
        blockers=reading.strings("blockers"),
        options=StateOptions(reading.number("revision")),
        extra=reading.extra(),
    )


def read_id(raw: str) -> str | None:
    if vocabulary.is_nothing(raw):
        return None
    bare = raw.strip("*` ")
    return bare if is_safe_id(bare) else value(raw)


def current_groups(lines: list[Line]) -> list[dict[str, tuple[Line, str]]]:
    """Group the fields of the section on current tasks: one dict for each task, by field key."""
    groups: list[dict[str, tuple[Line, str]]] = []
    for line in lines:
        found = read_field(line) if line.kind == "text" else None
        if found and (key := vocabulary.lookup("fields.current", found.name)):
            if not groups or key in groups[-1]:
                groups.append({})
            groups[-1][key] = line, found.raw
    return groups


def _current(reading: Reading) -> list[Current]:
    lines = reading.lines_of("current")
    found = []
    for group in current_groups(lines):
        reading.taken.update(line.number for line, __ in group.values())
        raw = {key: text for key, (__, text) in group.items()}
        status = value(raw.get("status", ""))
        eta = value(raw.get("eta", ""))
        found.append(Current(read_id(raw.get("id", "")), status, eta))
    list(reading.items(lines))  # For its side effect: a line that says "none" is marked as read.
    return found


def _queue(reading: Reading) -> list[Queued]:
    lines = reading.lines_of("queue")
    found = []
    for item in reading.items(lines):
        if not item.listed and not item.lines[0].text[0].isspace():
            message = _("this line of the queue is not a list item, so it is not a task")
            reading.say(
                Diagnostic(item.number, "hint", message, _("start it with `- ` to queue it"))
            )
    for line in queue_lines(lines):
        if not line.closed and (line.id or line.text):
            reading.take(line.item)
            found.append(Queued(line.id, line.text))
    return found
