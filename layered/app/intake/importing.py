"""Imports plans and chat replies: what was understood of them, and the tasks that are new."""

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from layered.app.intake import pasted_state, replacing
from layered.app.intake.submit import submit
from layered.contracts import patch
from layered.contracts.markdown.text import shorten
from layered.contracts.models import Criterion
from layered.contracts.plans import backlog
from layered.contracts.plans.finding import Choose, find_tasks
from layered.contracts.plans.pieces import Found, Piece
from layered.contracts.reader import parse_state
from layered.contracts.writer import render
from layered.errors import InvalidError, LayeredError
from layered.messages import N_, _
from layered.state.entries import Entry
from layered.state.lines import Source
from layered.store import loose_checks, records
from layered.store.records import NewTask
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date

_FORMATS = {
    "document": N_("task documents"),
    "prose": N_("no plan or task document, so the whole text is one task"),
    "checklist": N_("a checklist"),
    "headings": N_("a plan in headings"),
    "table": N_("a table of tasks"),
    "none": N_("no task"),
}


@dataclass(frozen=True, slots=True)
class Options:
    checks: Sequence[str] = ()  # For every task.
    ticks: bool = False
    is_reply: bool = False
    only_shows: bool = False
    source: Source = "command"
    choose: Choose | None = None  # Between two candidates for one task.
    may_replace: Callable[[Entry], bool] | None = None  # A task that is sent again under its ID.
    is_approved: bool = False  # The guardian has seen the commands, and has said yes.


@dataclass(slots=True)
class Imported:
    new: list[NewTask] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    told: list[str] = field(default_factory=list)  # What was understood, line by line.
    warnings: list[str] = field(default_factory=list)


def _origin(file: Found, piece: Piece) -> str:
    essence = records.essence(piece.task, with_notes=True)[:16]
    if file.path:
        return f"{file.path}#{piece.key or essence}"
    # A pasted plan's step is known by all its words. One task may be meant to run again.
    is_a_plan = not piece.task.id and (piece.key or len(file.pieces) > 1)
    return f"#{essence}/{piece.key or essence}" if is_a_plan else ""


def import_files(ws: Workspace, given: list[tuple[bytes, str]], options: Options) -> Imported:
    """Queue all that is new in some files, or nothing."""
    files = []
    for data, where in given:
        is_file = options.source == "command" and os.path.isfile(where)
        path = ws.in_project(where) if is_file else ""
        found = find_tasks(data, where, path, is_reply=options.is_reply, choose=options.choose)
        files.append(replace(found, where=where, path=path))
    if options.ticks and not all(file.path for file in files):
        raise LayeredError(_("--tick needs a file to tick"), fix=_("name the plan with --file"))
    states = [parse_state(f.state).valid(f.where) for f in files if f.state]
    if options.is_reply and not states and not any(file.pieces for file in files):
        fix = _("answer the chat, or ask it for a task in the form that `layered brief` shows")
        raise InvalidError(_("the reply holds no task, so none is queued"), fix=fix)
    if not options.only_shows:
        bring_up_to_date(ws, only_saves=True)  # Lines typed earlier come first, and keep their IDs.
    pieces = [piece for file in files for piece in file.pieces if not file.path]
    again = [] if options.only_shows else _to_replace(ws, pieces, options)
    with ws.commit():
        imported = _new_in(ws, files, options)
        if not options.only_shows and imported.new:
            new = [item for item in imported.new if item.task.id not in again]
            imported.ids = again + submit(ws, new, options.source, keeps_state=False)
            for item in (item for item in imported.new if item not in new):
                replacing.put_in_place(ws, item)
    titles = [item.task.title for item in imported.new]
    for state in states:
        imported.told += pasted_state.apply(ws, state, titles, only_shows=options.only_shows)
    if not options.only_shows:
        bring_up_to_date(ws)
    return imported


def _to_replace(ws: Workspace, pieces: list[Piece], options: Options) -> list[str]:
    known = filter(None, (ws.refresh().get(piece.task.id or "") for piece in pieces))
    ask = options.may_replace
    return [e.id for e in known if ask and replacing.can_be_replaced(e) and ask(e)]


def _new_in(ws: Workspace, files: list[Found], options: Options) -> Imported:
    ledger = ws.ledger
    pieces = [(file, piece) for file in files for piece in file.pieces]
    origins = {piece: _origin(file, piece) for file, piece in pieces}
    entries = [*ledger.ended.values(), *ledger.open.values()] if any(origins.values()) else []
    by_origin = {
        entry.origin: entry
        for entry in entries
        if entry.origin and (entry.status in (None, "done") or entry.origin[0] != "#")
    }
    earlier = {piece: by_origin[name] for piece, name in origins.items() if name in by_origin}
    new = [(file, piece) for file, piece in pieces if piece not in earlier]
    own = [piece.task.id for _file, piece in new]
    fresh = iter(records.new_ids(ws, own.count(None), own))
    ids = {piece: entry.id for piece, entry in earlier.items() if entry.status != "cancelled"}
    ids |= {piece: piece.task.id or next(fresh) for _file, piece in new}
    known = [*ledger.ended, *ledger.open, *ids.values()]
    imported = Imported()
    for file, piece in new:
        if file.format == backlog.FORMAT:
            backlog.resolve_dependencies(piece, known)
        piece.task.options.after += [ids[one] for one in piece.after if one in ids]
        item = _new_task(ws, file, piece, ids[piece], options)
        imported.new.append(replace(item, origin=origins[piece]))
        imported.warnings += [found.format(file.where) for found in piece.diagnostics]
    imported.told = [line for file in files for line in _telling(ws, file, earlier)]
    return imported


def _new_task(ws: Workspace, file: Found, piece: Piece, task_id: str, options: Options) -> NewTask:
    task = piece.task
    commands = list(options.checks)
    if piece.data is None and task.type == "verify" and not task.commands:
        commands = commands or ws.settings.checks.always
    added = [Criterion(command=command) for command in commands if command not in task.commands]
    task.criteria += added
    has_own_id, task.id = bool(task.id), task_id
    if piece.data is None:
        data = render(task, ws.templates).encode()
    else:
        data = patch.add_criteria(piece.data, added) if added else piece.data
        data = data if has_own_id else patch.set_id(data, task.id)
    is_guessed = file.was_rendered and len(task.commands) > len(added)
    if options.source in loose_checks.BY_A_PERSON:
        piece.task, data = loose_checks.marked(ws, task, data)
        piece.diagnostics = [one for one in piece.diagnostics if one.code != "command_not_run"]
    needs_approval = is_guessed and not options.is_approved
    where = f"{file.where}:{piece.line}"
    return NewTask(piece.task, data, where, ticks=options.ticks, needs_approval=needs_approval)


def _telling(ws: Workspace, file: Found, earlier: Collection[Piece]) -> Iterator[str]:
    name = _(_FORMATS[file.format]) if file.format in _FORMATS else file.format
    yield f"{file.where}: {name}"
    for piece in file.pieces:
        if piece not in earlier:
            yield from _telling_of(ws, piece)
    if file.finished:
        yield _("  Finished already: {count}", count=file.finished)
    if count := sum(piece in earlier for piece in file.pieces):
        nothing_new = _(". Nothing is new.") if count == len(file.pieces) else ""
        yield _("  Imported before: {count}", count=count) + nothing_new
    yield from (f"  {one}" for one in file.left_out)
    if file.was_rendered and any(piece.task.commands for piece in file.pieces):
        yield _("  This was copied from a rendered window, so its commands need your approval.")
    if file.is_unclear and file.path:
        plan = f"layered plan --from {shlex.quote(file.where)}"
        yield _("  Its structure is unclear. `{command}` has the planner split it.", command=plan)


def _telling_of(ws: Workspace, piece: Piece) -> Iterator[str]:
    task = piece.task
    notes = [piece.note, _("only verifies") if task.type == "verify" else ""]
    if task.mode == "manual":
        notes.append(_("yours to do; no agent gets it"))
    if task.options.tests == "first":
        notes.append(_("tests first"))
    if task.options.after:
        notes.append(_("after {names}", names=", ".join(task.options.after)))
    said = "; ".join(filter(None, notes))
    yield f"  {task.id}  {shorten(task.title, 100)}" + (f"  ({said})" if said else "")
    if task.id and (old := ws.ledger.get(task.id)) and replacing.can_be_replaced(old):
        yield _("      It takes the place of: {title}", title=old.title)
    for criterion in task.criteria:
        words = re.sub(r"[:：\s]*(`+) ?\$ .*?\1", "", criterion.text)
        yield from [f"      - {shorten(words, 200)}"] if words.strip() else []
        yield from (f"      $ {command}" for command in criterion.commands)
    if piece.data and (others := [section.heading for section in task.extra.sections]):
        yield _("      Passed on, and not checked: {names}", names="; ".join(others))
