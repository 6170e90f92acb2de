"""A task's record: how its text gets there, and what it takes for that text to run."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

import msgspec

from layered.contracts import patch
from layered.contracts.models import Task
from layered.contracts.reader import parse_task
from layered.contracts.request_kinds import RequestKind
from layered.contracts.wire import Question
from layered.errors import InvalidError
from layered.messages import N_, _
from layered.sandbox.backend import confines_commands
from layered.settings.shell import is_allowed
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.state.lines import Added, Edited, Flagged, Line, Source
from layered.store import loose_checks, requests
from layered.store.workspace import Workspace, record_path
from layered.system.disk import File, digest

_LONGEST_CHAIN = 5


@dataclass(frozen=True, slots=True)
class NewTask:
    """A valid task and the bytes that it was read from."""

    task: Task
    data: bytes
    where: str = ""  # For errors.
    typed: str = ""
    parent: str = ""
    key: str = ""
    origin: str = ""
    ticks: bool = False
    needs_approval: bool = False  # Its commands were guessed from a rendered window's text.
    then: list[Line] = field(default_factory=list)  # Lines about it, to commit with it.


def new_ids(ws: Workspace, count: int, taken: Sequence[str | None] = ()) -> list[str]:
    """Return `count` unused task IDs for today. The caller holds the workspace lock."""
    day = time.strftime("T-%Y%m%d")
    number = ws.ledger.counters.get(day, 0)
    found: list[str] = []
    while len(found) < count:
        number += 1
        name = f"{day}-{number:02}"
        if name not in taken and not ws.disk.stat(f"tasks/{name}"):
            found.append(name)
    return found


def add(
    ws: Workspace,
    new: Sequence[NewTask],
    source: Source,
    *,
    vouched: bool,
    then: Sequence[Line] = (),
) -> list[str]:
    """Queue all of `new`, or none. `vouched`: the guardian wrote their commands."""
    with ws.commit() as ledger:
        given = [item.task.id for item in new]
        fresh = iter(new_ids(ws, given.count(None), given))
        ids = [name or next(fresh) for name in given]
        graph = {name: item.task.options.after for name, item in zip(ids, new, strict=True)}
        places: dict[str, str] = {}
        for name, item in zip(ids, new, strict=True):
            if ledger.get(name) or name in places:
                fix = _("delete its ID to get a new one")
                raise InvalidError(
                    _("the ID {name} is used already", name=name), fix=fix, where=item.where
                )
            places[name] = item.where
        _check_after(ledger, graph, places)
        lines: list[Line] = []
        texts: dict[str, bytes] = {}
        for name, item in zip(ids, new, strict=True):
            task, data = item.task, item.data if item.task.id else patch.set_id(item.data, name)
            if vouched or source in loose_checks.BY_A_PERSON:
                task, data = loose_checks.marked(ws, task, data)
                texts[name] = data
            ws.disk.write(record_path(name), data, durable=True)
            is_vouched = vouched and not item.needs_approval
            ws.control.approve(name, data if is_vouched else None)
            described = facts(name, task, data)
            lines.append(
                Added(
                    source=source,
                    vouched=is_vouched,
                    origin=item.origin,
                    ticks=item.ticks,
                    typed=item.typed,
                    parent=item.parent,
                    key=item.key,
                    **described,
                )
            )
            if item.task.is_draft:
                lines.append(
                    Flagged(record_path(name), draft_note(ws, record_path(name)), task=name)
                )
            for line in item.then:
                line.task = name
                lines.append(line)
        if lines or then:
            ws.record(*lines, *then)
        for name, data in texts.items():
            loose_checks.ask_about(ws, name, data)
    return ids


def draft_note(ws: Workspace, path: str) -> str:
    return _(
        "{where}:1: this is a draft; it starts once it no longer says so", where=ws.shown(path)
    )


def facts(task_id: str, task: Task, data: bytes) -> dict[str, Any]:
    return {
        "task": task_id,
        "title": task.title,
        "digest": digest(data),
        "priority": int((task.priority or "P1")[1]),
        "after": task.options.after,
        "agent": task.agent,
        "mode": task.mode,
    }


def _check_after(ledger: Ledger, graph: dict[str, list[str]], places: dict[str, str]) -> None:
    """Refuse an unknown task and a cycle. `places` says where each new text stands."""
    for name, where in places.items():
        for needed in graph[name]:
            if needed not in graph and not ledger.get(needed):
                problem = _("`after` names the unknown task {needed}", needed=needed)
                fix = _("add that task first; `layered list` shows the IDs")
                raise InvalidError(problem, fix=fix, where=where)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        problem = _("`after` makes a cycle: {names}", names=" -> ".join(error.args[1]))
        where = next(iter(places.values()))
        raise InvalidError(problem, fix=_("take one of them out"), where=where) from None


def essence(task: Task, *, with_notes: bool) -> str:
    """Return a digest of what a task asks for. Ticks, its ID and added metadata are left out."""
    options = msgspec.structs.replace(task.options, dispatch=None)
    criteria = [criterion.text for criterion in task.criteria]
    notes = task.extra.sections if with_notes else []
    parts = task.title, task.type, task.background, task.goal, task.inputs, task.constraints
    return digest(msgspec.json.encode([*parts, criteria, options, notes]))


def read(ws: Workspace, task_id: str) -> Task:
    """The task as it last was approved or, failing that, as its record has it."""
    data = ws.control.approved(task_id) or ws.disk.data(record_path(task_id)) or b""
    return msgspec.structs.replace(parse_task(data).document, id=task_id)


def take_edit(
    ws: Workspace, entry: Entry, task: Task, data: bytes, *, exposed: bool, where: str
) -> bytes:
    """Make `data` the task's text, and return it as stored. `exposed`: it may be an agent's."""
    with ws.commit() as ledger:
        if tuple(task.options.after) != entry.after:
            graph = {other.id: list(other.after) for other in ledger.open.values()}
            graph[entry.id] = task.options.after
            _check_after(ledger, graph, {entry.id: where})
        task, data = loose_checks.marked(ws, task, data)
        if ws.disk.data(record_path(entry.id)) != data:
            ws.disk.write(record_path(entry.id), data, durable=True)
        approved = ws.control.approved(entry.id)
        if not exposed and frozen_text(ws, entry):
            ws.control.approve(entry.id, data)
        ws.record(Edited(**facts(entry.id, task, data)))
        if entry.status is None:
            loose_checks.ask_about(ws, entry.id, data, approved or b"")
        for kind in "commands", "confirm", "manual":
            requests.withdraw(ws, kind, entry.id)
        for request in ledger.requests_of(entry.id):
            if request.kind == "edited" and request.subject == entry.digest:
                requests.withdraw(ws, "edited", entry.id)
    return data


def notice_edit(ws: Workspace, entry: Entry) -> float:
    """Take up a hand edit of a queued task's record. Returns the edit's quiet time left."""
    path = record_path(entry.id)
    where = ws.shown(path)
    try:
        file = ws.disk.read(path)
        if file and file.digest != entry.digest and (left := ws.quiet_left_s(path, file)):
            return left
        if file is None:
            fix = _("restore it, or `layered cancel {id}`", id=entry.id)
            raise InvalidError(_("the task's file is missing"), fix=fix, where=f"{where}:1")
        if file.digest != entry.digest or path in ws.ledger.flags:
            task = parse_task(file.data).valid(where)
            if task.id not in (None, entry.id):
                problem = _(
                    "this is the record of {id}, but it says {other}", id=entry.id, other=task.id
                )
                raise InvalidError(
                    problem, fix=_("write {id} again", id=entry.id), where=f"{where}:1"
                )
            if task.is_draft:
                ws.flag(path, draft_note(ws, path), task=entry.id)
                return 0
            with ws.commit() as ledger:
                if file.digest != entry.digest and entry.phase == "queued":
                    exposed = ledger.agent_could_write(file.changed)
                    take_edit(ws, entry, task, file.data, exposed=exposed, where=f"{where}:1")
    except InvalidError as error:
        ws.flag(path, error, task=entry.id)
    else:
        ws.flag(path, "", task=entry.id)
    return 0


def cleared_text(ws: Workspace, entry: Entry) -> bytes | None:
    """Return the text to hand out now.

    Returns None while a save is in its quiet time, is broken, or needs the guardian.
    """
    path = record_path(entry.id)
    if notice_edit(ws, entry) or path in ws.ledger.flags:
        return None
    data = ws.disk.data(path) or b""
    approved = ws.control.approved(entry.id)
    if digest(data) != entry.digest:
        return None
    if data != approved:
        before = parse_task(approved).document if approved else None
        if changes := _unapproved(ws, entry, before, parse_task(data).document):
            message = "\n".join(
                [
                    _("{title}: approve what you did not write yourself?", title=entry.title),
                    *changes,
                ]
            )
            options = ["approve", "reject"]
            question = Question(
                kind="commands", message=message, options=options, subject=entry.digest
            )
            requests.ask(ws, entry.id, question)
            return None
        ws.control.approve(entry.id, data)
    return data


def ask_for_manual_steps(ws: Workspace) -> None:
    """Give the guardian each manual step whose turn has come."""
    for entry in [entry for entry in ws.ledger.due() if entry.mode == "manual"]:
        task = read(ws, entry.id)
        lines = [_("Yours to do: {title}", title=task.title), task.goal]
        message = "\n".join([*lines, *(f"- {one.text}" for one in task.criteria)]).strip()
        with ws.commit():
            if entry.status is None:
                question = Question(kind="manual", message=message, options=["done", "cancel"])
                requests.ask(ws, entry.id, question)


def needing_approval(ws: Workspace, commands: list[str], source: Source) -> list[str]:
    """Those of these commands, which the guardian did not write, that may not run unasked."""
    if source == "planner" and confines_commands(ws.settings):
        return []
    return [command for command in commands if not is_allowed(command, ws.settings.allow_commands)]


def _unapproved(ws: Workspace, entry: Entry, before: Task | None, now: Task) -> list[str]:
    """List the changes to a task that need the guardian's approval.

    An allowed command may be added freely. None may be dropped: that weakens the check.
    """
    had = before.commands if before else []
    added = [command for command in now.commands if command not in had]
    changes = [f"- $ {command}" for command in had if command not in now.commands]
    if changes or needing_approval(ws, added, entry.source):
        changes += [f"+ $ {command}" for command in added]
    if before:
        changes += [
            f"- protect {p}" for p in before.options.protect if p not in now.options.protect
        ]
        if now.options.tests not in (None, before.options.tests):
            changes.append(f"+ tests: {now.options.tests}")
        if (before.mode, before.must_change_a_file) != (now.mode, now.must_change_a_file):
            text = N_("{type} ({mode}) is now {new_type} ({new_mode})")
            changes.append(
                _(text, type=before.type, mode=before.mode, new_type=now.type, new_mode=now.mode)
            )
        if len(now.criteria) < len(before.criteria):
            changes += [
                f"- {c.text}" for c in before.criteria if c not in now.criteria and not c.command
            ]
        is_changed = essence(before, with_notes=False) != essence(now, with_notes=False)
        is_typed_on = entry.home and entry.edits <= _LONGEST_CHAIN and only_adds(before, now)
        if entry.attempt and is_changed and not is_typed_on:
            changes = changes or [
                _("{path} changed after the work began", path=ws.shown(record_path(entry.id)))
            ]
    elif entry.source == "lane" and _is_a_chain(ws.ledger):
        changes.append(
            _(
                "The last {longest_chain} tasks were all saved while an agent worked.",
                longest_chain=_LONGEST_CHAIN,
            )
        )
    return changes


def only_adds(before: Task, now: Task) -> bool:
    """Whether the words of a task are all still there, as when its author has typed on."""

    def words(task: Task) -> list[str]:
        texts = [task.title, task.background, task.goal, *task.constraints]
        texts += [criterion.text for criterion in task.criteria]
        return re.findall(r"[a-z0-9]+|[^\W_]", " ".join(texts).casefold())

    later = iter(words(now))
    are_there = all(any(new.startswith(old) for new in later) for old in words(before))
    options = [msgspec.structs.replace(task.options, dispatch=None) for task in (before, now)]
    return are_there and options[0] == options[1]


def _is_a_chain(ledger: Ledger) -> bool:
    """Whether the last few tasks were all saved in a lane while an agent worked.

    An agent that always writes itself a next task would never let the run end.
    """
    last = ledger.last_ended()[-_LONGEST_CHAIN:]
    return sum(entry.source == "lane" and not entry.vouched for entry in last) == _LONGEST_CHAIN


def trust(ws: Workspace) -> None:
    """Trust the workspace, and with it the tasks that its guardian has queued."""
    with ws.commit() as ledger:
        for entry in ledger.open.values():
            if entry.vouched and ws.control.approved(entry.id) is None:
                data = ws.disk.data(record_path(entry.id))
                if data and digest(data) == entry.digest:
                    ws.control.approve(entry.id, data)
        ws.control.trust()
    ws.disk.back_up_settings(list(ws.templates.overrides))


def kept_save(task_id: str, digest: str) -> str:
    return record_path(task_id, f"save-{digest[:8]}.md")


def ask_about_save(ws: Workspace, entry: Entry, file: File, kind: RequestKind) -> None:
    """Keep a save that cannot simply be used, and ask the guardian what to do with it."""
    path = kept_save(entry.id, file.digest)
    ws.disk.write(path, file.data, durable=True)
    if kind == "edited":
        requests.withdraw(ws, kind, entry.id)
        asked = _("{id} was edited while it ran. Start it again from the new text?", id=entry.id)
    else:
        form = _("This save differs from {id} ({title}), whose ID it has.")
        problem = form.format(id=entry.id, title=entry.title)
        asked = _("{problem} Queue it as a new task?", problem=problem)
    commands = [f"$ {command}" for command in parse_task(file.data).document.commands]
    message = "\n".join([asked, _("The text is kept in {path}", path=ws.shown(path)), *commands])
    options = ["restart" if kind == "edited" else "new", "ignore"]
    question = Question(kind=kind, message=message, options=options, subject=file.digest)
    requests.ask(ws, entry.id, question)


def notice_edit_while_running(ws: Workspace, entry: Entry, *, wait: bool = True) -> None:
    """Ask about an edit of a dispatched task's record, since the task runs from its old text.

    With `wait`, a save that may still be under way is left for the next look.
    """
    path = record_path(entry.id)
    with suppress(InvalidError):  # A link or a pipe there is flagged once the task is queued.
        file = ws.disk.read(path)
        if not file or not file.data.strip() or file.digest == entry.digest:
            return
        is_known = any(r.subject == file.digest for r in ws.ledger.requests_of(entry.id))
        if is_known or (wait and ws.quiet_left_s(path, file)):
            return
        edited = parse_task(file.data).document
        if essence(edited, with_notes=True) != essence(read(ws, entry.id), with_notes=True):
            ask_about_save(ws, entry, file, "edited")


def frozen_text(ws: Workspace, entry: Entry) -> bytes | None:
    """The task as it was dispatched. Nothing in the project can change it."""
    data = ws.control.approved(entry.id)
    return data if data and digest(data) == entry.digest else None


def judged_text(ws: Workspace, entry: Entry) -> bytes:
    """The text that a task ran from. Before it has run, or if that is lost, its record."""
    frozen = None if entry.phase == "queued" else frozen_text(ws, entry)
    return frozen or ws.disk.data(record_path(entry.id)) or b""


T = TypeVar("T")


def remembered(ws: Workspace, task_id: str, name: str, kind: type[T]) -> T:
    """Read a JSON file that an earlier dispatch of the task left, or return an empty `kind`."""
    return ws.disk.load(record_path(task_id, name), kind) or kind()
