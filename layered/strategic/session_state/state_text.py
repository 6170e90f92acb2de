"""session-state.md as text: which lines are the program's, and how they are brought up to date.

Nothing here touches a file. Every line that is not the program's is the guardian's, and stays.
"""

import re
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher

from layered.contracts import escape, vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import Table, read_items, read_tables, value
from layered.contracts.markdown.text import one_line
from layered.contracts.models import Queued
from layered.contracts.patch import Patch, set_option
from layered.contracts.readers.state import QueueLine, current_groups, queue_lines, read_id
from layered.state.entries import Entry

OURS = "<!-- layered -->"  # Ends each blocker that the program wrote.
_NUMBER = re.compile(r"^\d+(?=[.)、])")
_PARTS = ("completed", "current", "queue", "blockers")
_Span = tuple[int, int]  # The start and end index of some lines.


class StateText:
    def __init__(self, data: bytes, find: Callable[[str], Entry | None]) -> None:
        self.patch = Patch(data, "state")
        self.outline = self.patch.reading.outline
        self.revision = self.patch.reading.number("revision")
        self.queue = queue_lines(self.outline.lines_of("queue"))
        self._find = find

    def has(self, key: str) -> bool:
        return any(section.key == key for section in self.outline.sections)

    def _known(self, raw: str) -> bool:
        """Whether the task with this ID has begun or ended.

        Until the journal has something to say of a task, hand-written lines about it stay.
        """
        entry = self._find(read_id(raw) or "")
        return bool(entry and (entry.started or entry.status))

    def completed_table(self) -> Table | None:
        """The last table in the `completed` section that has the template's columns."""
        wanted = list(vocabulary.table("columns.completed"))
        for table in reversed(read_tables(self.outline.lines_of("completed"))):
            if [vocabulary.lookup("columns.completed", name) for name in table.header] == wanted:
                return table
        return None

    def ours(self, key: str) -> list[Line]:
        """The lines of a section that come from the journal."""
        lines = self.outline.lines_of(key)
        if key == "completed":
            table = self.completed_table()
            return [line for line, cells in table.rows if self._known(cells[0])] if table else []
        if key == "current":
            groups = [g for g in current_groups(lines) if "id" in g and self._known(g["id"][1])]
            return [line for group in groups for line, _ in group.values()]
        return [line for line in lines if line.kind == "text" and line.text.rstrip().endswith(OURS)]

    def hand_kept_ids(self) -> list[str]:
        """The IDs of tasks that were finished before layered kept this file."""
        tables = read_tables(self.outline.lines_of("completed"))
        ids = (read_id(cells[0]) for table in tables for _, cells in table.rows)
        return [name for name in ids if name and not self._find(name)]

    def guardian_lines(self) -> list[Line]:
        """The guardian's own lines. The queue is left out, since its edits go to the journal."""
        skipped = {line.number for key in _PARTS for line in self.ours(key)}
        skipped |= {line.number for line in self.outline.lines_of("queue")}
        skipped |= {field.line for fields in self.patch.reading.fields.values() for field in fields}
        return [line for line in self.outline.page.lines if line.number not in skipped]

    def rewritten(
        self, fresh: "StateText", queue: list[Queued], fate: Callable[[QueueLine], Queued | bool]
    ) -> bytes:
        """Our lines replaced by those of `fresh`, and the queue's lines put in `queue`'s order.

        `fate` says of a queue line: True, it stays as it is; False, it goes; or what it now reads.
        """
        edit = _Edit(self.patch)
        for key in _PARTS:
            new = [line.text for line in fresh.ours(key)] if key != "queue" else []
            table = self.completed_table() if key == "completed" else None
            if key == "queue":
                old, new = self._queue(queue, fate)
            else:
                old = self.ours(key)
            if key == "completed" and new and not table and (shipped := fresh.completed_table()):
                new = ["", *(line.text for line in shipped.lines)]
            if old:
                edit.replace(old, new)
            elif new and self.has(key):
                edit.add_after(table.lines[-1].number if table else self._end_of(key), new)
            elif new:
                heading = vocabulary.label("sections.state", key, self.patch.reading.language)
                edit.add_after(self.patch.end, ["", f"## {heading}", *filter(None, new)])
        return edit.result()

    def _end_of(self, key: str) -> int:
        section = next(s for s in reversed(self.outline.sections) if s.key == key)
        filled = [line for line in section.lines if line.kind not in ("blank", "rule")]
        if filled:
            return filled[-1].number
        is_underlined = not section.heading.text.lstrip().startswith(("#", "＃", "*"))
        return section.heading.number + 1 if is_underlined else section.heading.number

    def _queue(
        self, queue: list[Queued], fate: Callable[[QueueLine], Queued | bool]
    ) -> tuple[list[Line], list[str]]:
        """The lines from the first task to the last, and what replaces them."""
        blocks: dict[str | None, list[str]] = {}
        places: set[int] = set()  # The lines at which a task that is still queued begins.
        covered: set[int] = set()
        for line in self.queue:
            if (outcome := fate(line)) is True:
                continue
            own = [*line.item.lines, *line.below]
            covered.update(part.number for part in own)
            if outcome and outcome.id not in blocks:
                places.add(line.item.number)
                texts = [part.text for part in line.item.lines]
                if (line.id, line.text) != (outcome.id, outcome.text):
                    marker = texts[0][: texts[0].find(line.item.parts[0]) or None]
                    texts = [f"{marker.rstrip()} {escape.queued(outcome)}"]
                blocks[outcome.id] = texts + [part.text for part in line.below]
        waiting = [blocks.get(row.id) or [f"1. {escape.queued(row)}"] for row in reversed(queue)]
        section = self.outline.lines_of("queue")
        span = range(min(covered, default=0), max(covered, default=-1) + 1)
        old = [line for line in section if line.number in span]
        new: list[str] = []
        for part in old:
            if part.number in places and waiting:
                new += waiting.pop()
            elif part.number not in covered:
                new.append(part.text)
        new += [text for block in reversed(waiting) for text in block]
        return old, _numbered(new, section, old)

    def with_goal(self, text: str, *, ticked: bool, is_undone: bool = False) -> bytes:
        """The file with this goal listed, and ticked once it is met. Other goals stay as is.

        A goal that `is_undone` is no longer met, and loses its tick.
        """
        patch = self.patch
        text = one_line(text)
        items = read_items(self.outline.lines_of("goals"))
        items = [item for item in items if value(item.raw) == text]
        box = "[x]" if ticked else "[ ]"
        marked = items if ticked else items[-1:] if is_undone else []
        for item in marked:
            line = patch.lines[item.number - 1]
            patch.lines[item.number - 1] = re.sub(r"\[[ xX]?\]", box, line, count=1)
        if not marked and all(item.checked for item in items):
            return self.with_line("goals", f"- {box} {escape.item(text)}")
        return patch.encode()

    def with_line(self, key: str, line: str) -> bytes:
        """The file with a line added at the end of a section."""
        patch = self.patch
        if self.has(key):
            patch.insert(self._end_of(key), [line])
        else:
            heading = vocabulary.label("sections.state", key, patch.reading.language)
            patch.insert(patch.end, ["", f"## {heading}", line])
        return patch.encode()

    def stamped(self, revision: int, updated: str) -> bytes:
        patch = self.patch
        if fields := patch.reading.fields.get("updated"):
            patch.substitute(fields[0].line, fields[0].raw, updated)
        return set_option(patch.encode(), "state", "revision", revision)


def _numbered(texts: list[str], section: list[Line], old: list[Line]) -> list[str]:
    above = (line.text for line in section if not old or line.number < old[0].number)
    count = sum(bool(_NUMBER.match(text)) for text in above)
    result = []
    for text in texts:
        if _NUMBER.match(text):
            count += 1
            text = _NUMBER.sub(str(count), text)
        result.append(text)
    return result


class _Edit:
    """Changes by line number, all applied at once. A line that is written again keeps its end."""

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._gone: set[int] = set()
        self._after: dict[int, list[str]] = {}

    def replace(self, old: list[Line], new: list[str]) -> None:
        if [line.text for line in old] != new:
            self._gone.update(line.number for line in old)
            self.add_after(old[0].number, new)

    def add_after(self, number: int, new: list[str]) -> None:
        self._after.setdefault(number, []).extend(new)

    def result(self) -> bytes:
        patch = self._patch
        lines = []
        for number, line in enumerate(["", *patch.lines]):
            added = self._after.get(number, [])
            if number not in self._gone and line:
                needs_line_end = bool(added) and line[-1] not in "\r\n"
                lines.append(line + patch.newline if needs_line_end else line)
            lines += patch.ended(added)
        return patch.encode(lines)


def merge(base: list[str], newer: list[str], saved: StateText) -> bytes:
    """An old buffer was saved over `newer`: put back what had been added or changed since `base`.

    What had been deleted stays in. An undo looks just the same, and text is never lost on a guess.
    """
    lines = saved.guardian_lines()
    texts = [line.text for line in lines]
    place = {
        block.a + step: block.b + step
        for block in SequenceMatcher(None, base, texts, autojunk=False).get_matching_blocks()
        for step in range(block.size)
    }
    edit = _Edit(saved.patch)
    changes = SequenceMatcher(None, base, newer, autojunk=False).get_opcodes()
    replaceable = {
        (a1, a2): {text for text in newer[b1:b2] if text.strip()}
        for tag, a1, a2, b1, b2 in changes
        if tag == "replace" and all(index in place for index in range(a1, a2))
    }
    lacking, to_replace = _to_put_back(base, newer, texts, replaceable)
    for tag, a1, a2, b1, b2 in changes:
        new = [text for text in newer[b1:b2] if text in lacking or not text.strip()]
        if tag in ("equal", "delete") or not any(text.strip() for text in new):
            continue
        if (a1, a2) in to_replace:
            edit.replace([lines[place[index]] for index in range(a1, a2)], new)
        elif a1 == len(base):
            edit.add_after(saved.patch.end, new)
        else:
            above = next((place[index] for index in reversed(range(a1)) if index in place), None)
            edit.add_after(
                saved.outline.page.front.end if above is None else lines[above].number, new
            )
    return edit.result()


def _to_put_back(
    base: list[str], newer: list[str], saved: list[str], replaceable: dict[_Span, set[str]]
) -> tuple[set[str], set[_Span]]:
    """The lines of `newer` that `saved` lacks, and the spans of `base` that they replace.

    `replaceable` gives each span the lines that stand for it in `newer`. A line that only moved is
    not lacking until its own span is replaced, so one replacement can call for another.
    """
    added_by_save = set(saved) - set(base)
    to_replace: set[_Span] = set()
    while True:
        replaced = [text for start, end in to_replace for text in base[start:end]]
        remaining = Counter(saved) - Counter(replaced)
        lacking = set(Counter(newer) - remaining) - added_by_save
        needed = {span for span, lines in replaceable.items() if lines & lacking}
        if needed == to_replace:
            return lacking, to_replace
        to_replace = needed
