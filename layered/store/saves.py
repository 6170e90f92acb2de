"""Adopts what a person saved in a lane's current-task.md. Either layer may call it, any time."""

import re
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import msgspec

from layered.contracts import patch, vocabulary
from layered.contracts.models import Problem, Result, ResultOptions, Task
from layered.contracts.phrases import phrase
from layered.contracts.reader import Parsed, parse_result, parse_task
from layered.contracts.replies.documents import saved_document
from layered.contracts.units import is_safe_id
from layered.contracts.writer import render
from layered.errors import InvalidError
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Saved
from layered.store import lanes, loose_checks, records, verdicts
from layered.store.records import NewTask, essence
from layered.store.workspace import TASK, Workspace, slot
from layered.system.disk import File

Sealed = Callable[[], bool]  # Whether a sandbox keeps every agent from the lane's file.


def adopt(ws: Workspace, lane: int, is_sealed: Sealed = lambda: False) -> float:
    """Take up a save, or flag it if it cannot be used. Returns its quiet time left."""
    name = slot(lane, TASK)
    try:
        file = ws.disk.read(name)
    except InvalidError as error:
        ws.flag(name, error)
        return 0
    if file and not ws.ledger.lane(lane).knows(file.digest):
        _stop_if_edited(ws, lane, file)
        if left := ws.quiet_left_s(name, file):
            return left
        if file.data.strip():
            _adopt_quiet(ws, lane, file, is_sealed)
            return 0
    ws.flag(name, "")
    return 0


def _stop_if_edited(ws: Workspace, lane: int, file: File) -> None:
    """Stop the lane's agent as soon as its task is saved with other words, finished or not."""
    if ws.ledger.phase_in(lane) != "claimed" or ws.ledger.lane(lane).cancelling:
        return
    data = saved_document(file.data, "task")[0]
    task = parse_task(data).document
    if not task.title:
        return
    task = loose_checks.marked(ws, task, data)[0]
    with ws.commit():
        entry = _same_task(ws, lane, task)
        if entry and (entry.lane, entry.phase) == (lane, "claimed"):
            known = records.read(ws, entry.id)
            is_same = essence(known, with_notes=True) == essence(task, with_notes=True)
            if not is_same and not _is_another(entry, known, task):
                verdicts.cancel(ws, entry, restart=True)
                ws.record(Saved(lane, "", front=True, task=entry.id))


def _adopt_quiet(ws: Workspace, lane: int, file: File, is_sealed: Sealed) -> None:
    name = slot(lane, TASK)
    parsed = parse_task(saved_document(file.data, "task")[0])
    if parsed.document.is_draft:
        ws.flag(name, records.draft_note(ws, name))
        return
    with ws.commit():
        try:
            if not ws.ledger.lane(lane).knows(file.digest):
                _take(ws, lane, file, parsed.valid(ws.shown(name)), is_sealed)
        except InvalidError as error:
            if ws.flag(name, error) and not ws.ledger.lane(lane).task:
                _write_refusal(ws, lane, parsed, error)
        else:
            ws.flag(name, "")


def _write_refusal(ws: Workspace, lane: int, parsed: Parsed[Task], error: InvalidError) -> None:
    """Write why a task was refused to task-result.md, where its author looks for the answer."""
    task = parsed.document
    high = phrase("high", task.language)
    problems = [
        Problem(
            _("{task}:{line}: error: {message}", task=TASK, line=found.line, message=found.message),
            high,
            found.fix,
        )
        for found in parsed.errors
    ]
    refusal = Result(
        language=task.language,
        title=task.title,
        id=task.id if task.id and is_safe_id(task.id) else None,
        status="failed",
        summary=phrase("invalid_task", task.language),
        problems=problems or [Problem(error.problem, high, error.fix)],
        options=ResultOptions(reason="invalid_task"),
    )
    lanes.publish_result(ws, lane, render(refusal, ws.templates).encode())


def _take(
    ws: Workspace, lane: int, file: File, task: Task, is_sealed: Sealed = lambda: False
) -> None:
    where = f"{ws.shown(slot(lane, TASK))}:1"
    data, was_rendered = saved_document(file.data, "task")
    task, data = loose_checks.marked(ws, task, data)
    exposed = was_rendered or ws.ledger.agent_could_write(file.changed)
    entry = _same_task(ws, lane, task)
    if entry is None:
        saved = Saved(lane, file.digest, front=True, answered=_is_answered(ws, lane, file, task))
        records.add(ws, [NewTask(task, data, where, then=[saved])], "lane", vouched=not exposed)
        return
    known = records.read(ws, entry.id)
    is_open = entry.status is None
    front = False
    if essence(known, with_notes=is_open) == essence(task, with_notes=is_open):
        front = entry.phase == "queued"  # Only annotated.
    elif not is_open and (task.goal or task.criteria) and _mends_a_typo(known, task):
        data = patch.set_title(records.judged_text(ws, entry), task.title)
        records.take_edit(ws, entry, parse_task(data).document, data, exposed=exposed, where=where)
    elif not is_open or _is_another(entry, known, task):
        records.ask_about_save(ws, entry, replace(file, data=data), "reused")
    elif entry.phase in ("judged", "landing"):
        records.ask_about_save(ws, entry, replace(file, data=data), "edited")
    else:
        data = data if task.id else patch.set_id(data, entry.id)
        exposed = was_rendered or (exposed and not is_sealed())
        records.take_edit(ws, entry, task, data, exposed=exposed, where=where)
        verdicts.cancel(ws, entry, restart=True)
        front = True
    ws.record(Saved(lane, file.digest, front=front, task=entry.id))


def _same_task(ws: Workspace, lane: int, task: Task) -> Entry | None:
    """The task that a save is about. An editor's buffer may not have got the ID that we added."""
    if task.id:
        return ws.ledger.get(task.id)
    if last := ws.ledger.get(ws.ledger.lane(lane).saved_task or ""):
        known = records.read(ws, last.id)
        is_same = essence(known, with_notes=False) == essence(task, with_notes=False)
        if is_same or _mends_a_typo(known, task) or (not last.status and _types_on(known, task)):
            return last
    return None


def _mends_a_typo(known: Task, task: Task) -> bool:
    """Whether all that differs is a letter or two in the title. Another number is another task."""
    old, new = vocabulary.fold(known.title), vocabulary.fold(task.title)
    others = Counter(old) - Counter(new), Counter(new) - Counter(old)
    is_slight = all(one.total() <= 1 and not "".join(one).isdigit() for one in others)
    retitled = msgspec.structs.replace(known, title=task.title)
    is_same = essence(retitled, with_notes=False) == essence(task, with_notes=False)
    return is_same and is_slight and SequenceMatcher(None, old, new).ratio() >= 0.8


def _types_on(known: Task, task: Task) -> bool:
    """Whether a save has a task's title, or has only gone on where the task's words ended."""
    has_grown = re.match(rf"{re.escape(known.title)}(?!\d)", task.title)
    return known.title == task.title or bool(has_grown and records.only_adds(known, task))


def _is_another(entry: Entry, known: Task, task: Task) -> bool:
    """Whether a save under a known ID is really a different task.

    A queue line only announces a task, so the full text under its ID may say anything.
    """
    has_its_goal = task.goal and known.goal == task.goal
    return not (entry.typed or has_its_goal or _types_on(known, task) or _mends_a_typo(known, task))


def _is_answered(ws: Workspace, lane: int, file: File, task: Task) -> bool:
    """Whether somebody did the task before layered first saw it."""
    written = lanes.read_result_slot(ws, lane)
    if not written or written.modified < file.modified or ws.ledger.lane(lane).task:
        return False
    named = parse_result(written.data).document.id
    answers_it = named == task.id if named else written.modified > file.modified
    return answers_it and not lanes.is_our_result(ws, lane, written)


def sweep(ws: Workspace, name: str, take: Callable[[File], None]) -> bool:
    """Give `take` each save that our rewrite of `name` displaced.

    Returns True while one of those saves is still in its quiet time.
    """
    is_pending = False
    found = [(ws.disk.stat(path), path, harmless) for path, harmless in ws.disk.displaced(name)]
    for __, path, harmless in sorted(found, key=lambda item: item[0].st_mtime if item[0] else 0):
        file = ws.disk.read(path)  # Only now: its writer may have gone on while we took another.
        if not file:
            continue
        is_save = file.digest not in harmless and bool(file.data.strip())
        if abs(time.time() - file.changed) < ws.settings.rest:  # Its writer may still have it open.
            is_pending = is_pending or is_save
            continue
        with ws.commit():
            if is_save and ws.disk.stat(path):
                try:
                    take(file)
                except InvalidError as error:
                    problem = _(
                        "a save that crossed with a rewrite was not used: {problem}",
                        problem=error.problem,
                    )
                    keep_unused(ws, f"{file.digest[:8]}-{Path(name).name}", file.data, problem)
            ws.disk.remove(path)
    return is_pending


def keep_unused(ws: Workspace, name: str, data: bytes, problem: str) -> None:
    """Keep hand-written text that was not used, and flag it until the guardian deletes it."""
    ws.disk.write(kept := f"kept/{name}", data, durable=True)
    note = _("{path}:1: {problem}; take what you need, and delete it")
    ws.flag(kept, note.format(path=ws.shown(kept), problem=problem))


def sweep_lane(ws: Workspace, lane: int) -> bool:
    def take(file: File) -> None:
        task = parse_task(saved_document(file.data, "task")[0]).valid(TASK)
        if task.is_draft:
            raise InvalidError(_("it is a draft"))
        _take(ws, lane, file, task)

    return sweep(ws, slot(lane, TASK), take)
