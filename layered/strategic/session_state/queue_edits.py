"""Turns what the guardian did to the queue in session-state.md into changes of state."""

from contextlib import suppress
from dataclasses import dataclass, field

from layered.contracts import patch, vocabulary
from layered.contracts.markdown.inline import read_items
from layered.contracts.phrases import phrase
from layered.contracts.plans.checklist import task_from_item
from layered.contracts.reader import parse_task
from layered.contracts.readers.state import QueueLine
from layered.contracts.writer import render
from layered.errors import InvalidError
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Reordered
from layered.store import records, saves, verdicts
from layered.store.records import NewTask
from layered.store.workspace import STATE, Workspace, record_path
from layered.strategic.session_state.state_text import StateText
from layered.system.disk import digest


@dataclass
class QueueEdit:
    """The changes to the queue in one save of session-state.md."""

    ws: Workspace
    saved: StateText
    last: StateText | None
    base: int | None  # The revision that the editor's buffer began from, if that is known.
    exposed: bool  # An agent could have written the save.
    tasks: dict[int, str] = field(default_factory=dict)  # Task IDs, by line number.

    def apply(self, base_order: list[str]) -> None:
        """Add, amend, cancel and reorder tasks to match the save.

        Call this only under the workspace lock. It is safe to repeat.
        """
        self._before = {line.id: line for line in self.last.queue} if self.last else {}
        self._match()
        self._withdraw()
        self._reorder(base_order)

    def _match(self) -> None:
        """Pair each line of the queue with its task, and add tasks for the lines that have none."""
        ws = self.ws
        hand_kept = set(self.saved.hand_kept_ids())
        texts: dict[str, str] = {}
        new: list[QueueLine] = []
        # Where a line was copied and then changed, the unchanged one keeps the ID.
        for line in sorted(self.saved.queue, key=lambda line: not self._is_as_known(line)):
            is_empty = not line.text and not ws.ledger.get(line.id or "")
            if line.closed or line.id in hand_kept or is_empty:
                continue
            if line.id and line.id in texts:
                if line.text == texts[line.id]:
                    self.tasks[line.item.number] = line.id
                else:
                    new.append(line)
                continue
            if line.id:
                texts[line.id] = line.text
            if entry := ws.ledger.get(line.id or ""):
                self.tasks[line.item.number] = entry.id
                self._amend(entry, line)
            else:
                new.append(line)
        self._add(sorted(new, key=lambda line: line.item.number))

    def _is_as_known(self, line: QueueLine) -> bool:
        entry = self.ws.ledger.get(line.id or "")
        return entry is not None and entry.title == line.text

    def _add(self, lines: list[QueueLine]) -> None:
        """Add a task for each of `lines`, unless an earlier save already added it.

        An editor's buffer that never got the new IDs brings the same lines again.
        """
        ws, ledger = self.ws, self.ws.ledger
        earlier: dict[str, list[str]] = {}
        if lines:  # Otherwise the archive need not be unpacked.
            for entry in [*ledger.ended.values(), *ledger.open.values()]:
                if entry.typed and entry.added_seq > (self.base or 0):
                    earlier.setdefault(entry.typed, []).append(entry.id)
        listed = set(self.tasks.values())
        new: dict[int, NewTask] = {}
        for line in lines:
            own_id = line.id if line.id not in listed and not ledger.get(line.id or "") else None
            already_added = [name for name in earlier.get(line.text, []) if name not in listed]
            if already_added and not own_id:
                self.tasks[line.item.number] = already_added[0]
                listed.add(already_added[0])
                continue
            task = task_from_item(line.text, line.below, self.saved.patch.reading.language)
            task.id = own_id
            listed.add(own_id or "")
            where = f"{ws.shown(STATE)}:{line.item.number}"
            data = render(task, ws.templates).encode()
            new[line.item.number] = NewTask(parse_task(data).valid(where), data, where, line.text)
        ids = records.add(ws, list(new.values()), "queue", vouched=not self.exposed)
        self.tasks.update(zip(new, ids, strict=True))

    def _amend(self, entry: Entry, line: QueueLine) -> None:
        """Edit a queued task: new words on its line retitle it, and new lines join its text."""
        before = self._before.get(entry.id)
        if self.base is None:
            return
        if entry.phase not in ("queued", "planning"):
            self._keep_if_late(entry, line)
            return
        retitled = line.text not in ("", entry.title, before and before.text)
        retitled = retitled and entry.titled_seq <= self.base
        known = {part.text for part in before.below} if before else set()
        added = [part for part in line.below if part.text not in known]
        if not retitled and not added:
            return
        ws = self.ws
        path = record_path(entry.id)
        with suppress(InvalidError):  # The record is broken, and is flagged for that.
            if records.notice_edit(ws, entry) or not (data := ws.disk.data(path)):
                return
            old = data
            if retitled:
                data = patch.set_title(data, line.text)
            task = parse_task(data).document
            more = task_from_item("", added, task.language)
            texts = {criterion.text for criterion in task.criteria}
            criteria = [criterion for criterion in more.criteria if criterion.text not in texts]
            data = patch.add_criteria(data, criteria)
            if more.goal not in [task.goal, "", *(section.text for section in task.extra.sections)]:
                data = patch.add_section(data, phrase("notes", task.language), more.goal)
            if data != old:
                task = parse_task(data).valid(path)
                records.take_edit(ws, entry, task, data, exposed=self.exposed, where=ws.shown(path))

    def _keep_if_late(self, entry: Entry, line: QueueLine) -> None:
        """Save an edit under kept/ and flag it, if it came after its task had left the queue.

        The task's line is about to be removed, and new words on it must not be lost.
        """
        ws = self.ws
        record = vocabulary.fold(
            (ws.disk.data(record_path(entry.id)) or b"").decode(errors="replace")
        )
        buffer_had_title = entry.titled_seq <= (self.base or 0)
        reworded = buffer_had_title and line.text not in ("", entry.title, entry.typed)
        items = read_items(line.below)
        if reworded or any(vocabulary.fold(item.raw) not in record for item in items):
            text = "".join(f"{part.text}\n" for part in [*line.item.lines, *line.below]).encode()
            late = _("this edit of the queue came after {id} had been handed out", id=entry.id)
            saves.keep_unused(ws, f"{entry.id}-{digest(text)[:8]}.md", text, late)

    def _withdraw(self) -> None:
        """Cancel the queued tasks whose lines were deleted or struck out.

        A missing line is a deletion only if the editor's buffer once held it.
        """
        saved, base = self.saved, self.base
        listed = set(self.tasks.values())
        struck = {line.id for line in saved.queue if line.closed}
        is_cut_short = self.last and self.last.has("blockers") and not saved.has("blockers")
        can_tell = base is not None and saved.has("queue") and not is_cut_short
        for entry in self.ws.ledger.queue():
            was_there = base is None or entry.queued_seq <= base
            if entry.id not in listed and was_there and (can_tell or entry.id in struck):
                verdicts.cancel(self.ws, entry)

    def _reorder(self, base_order: list[str]) -> None:
        current_order = [entry.id for entry in self.ws.ledger.queue()]
        queued = set(current_order)
        saved_order = [name for __, name in sorted(self.tasks.items()) if name in queued]
        order = list(dict.fromkeys(saved_order))
        listed = set(order)
        in_both = listed & set(base_order)
        as_saved = [name for name in order if name in in_both]
        as_opened = [name for name in base_order if name in in_both]
        if as_saved == as_opened:
            # This buffer moved none of the tasks that it began with, so their newer order holds.
            newer = (name for name in current_order if name in in_both)
            order = [next(newer) if name in in_both else name for name in order]
        if order != [name for name in current_order if name in listed]:
            self.ws.record(Reordered(order))
