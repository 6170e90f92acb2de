"""Takes a task's change out again, and leaves later work and the user's edits.

Everything is worked out in a tree of our own first, so a conflict changes nothing. The journal
then says `undone` before any file changes, with a flag that stays until the change is out: a kill
half-way never leaves a ✅ on work that is gone, and the same command finishes the job.
"""

import posixpath
from collections.abc import Collection

from layered.app.guardian import decide
from layered.app.guardian.reverter import Reverter, Undoing, is_out, reason_given
from layered.app.views.gathered import gathering_note
from layered.app.workspace import require_guardian
from layered.contracts.markdown.text import block
from layered.errors import InvalidError
from layered.git.repository import git_top
from layered.messages import _
from layered.state.entries import UNDOING, Entry
from layered.state.ledger import Ledger
from layered.state.lines import Flagged, Undone
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date

__all__ = ["Undoing"]  # Front doors show it.


def dependants_of(ledger: Ledger, task_id: str) -> list[Entry]:
    """The tasks that build on one, directly or not, and that still stand."""
    entries = sorted([*ledger.ended.values(), *ledger.open.values()], key=lambda e: e.added_seq)
    found = {task_id}
    while more := {e.id for e in entries if e.id not in found and found.intersection(e.after)}:
        found |= more
    standing = (e for e in entries if e.status not in ("cancelled", "undone"))
    return [entry for entry in standing if entry.id in found - {task_id}]


def _with_parts(ledger: Ledger, entry: Entry) -> list[Entry]:
    """A task and, if it is a plan, the tasks that did its work."""
    parts = [e for e in ledger.ended.values() if e.parent == entry.id and e.status != "undone"]
    return [entry, *(one for part in parts for one in _with_parts(ledger, part))]


def undo(
    ws: Workspace,
    task_id: str,
    reason: str = "",
    *,
    dependants: bool = False,
    keep: Collection[str] = (),
    only_shows: bool = False,
) -> Undoing:
    """Take a task's change out, except in the files `keep`. `only_shows` changes nothing."""
    require_guardian(_("undo a task"))
    ledger = ws.refresh()
    entry = decide.ended(ws, task_id, _("`layered cancel {id}` stops it"))
    unfinished = [p.removeprefix(UNDOING) for p in ledger.flags if p.startswith(UNDOING)]
    later = dependants_of(ledger, entry.id)
    if is_out(entry) and entry.id not in unfinished and not (dependants and later):
        raise InvalidError(_("{id} is undone already", id=entry.id))
    if not (top := git_top(ws.project)):
        raise InvalidError(_("the project is not in git, so there is no change to take out"))
    named = [entry, *(e for e in later if dependants and e.status)]
    chosen = {one.id: one for e in named if not is_out(e) for one in _with_parts(ledger, e)}
    if entry.id in unfinished:
        chosen |= {name: ws.entry(name) for name in unfinished}
    entries = sorted(chosen.values(), key=lambda e: -e.settled_seq)
    outcome = Undoing([e.id for e in entries], [] if dependants else [e.id for e in later])
    with Reverter.opened(ws, top, outcome) as reverter:
        reverter.kept = kept = set(map(posixpath.normpath, keep))
        reverter.work_out(entries, block(reason))
        outcome.cancelled = [e.id for e in later if dependants and not e.status]
        outcome.is_in_place = bool(reverter.files)
        if unknown := kept - reverter.named:
            fix = _("name it from the top of the project, as `layered diff {id}` does", id=entry.id)
            raise InvalidError(
                _("{id} did not change {name}", id=entry.id, name=min(unknown)), fix=fix
            )
        if only_shows:
            return outcome
        for name in outcome.cancelled:
            decide.cancel(ws, name)
        _mark(ws, entries, block(reason), reverter.absent)
        reverter.carry_out()
        ws.record(*(Flagged(UNDOING + e.id) for e in entries))
        bring_up_to_date(ws, wait=False)
        reverter.run_checks(min((e.settled_seq for e in entries), default=entry.settled_seq))
    bring_up_to_date(ws, wait=False)
    outcome.notes += filter(None, [gathering_note(ws)])
    return outcome


def _mark(ws: Workspace, entries: list[Entry], reason: str, absent: set[str]) -> None:
    with ws.commit():
        new = [e for e in (decide.ended(ws, one.id) for one in entries) if not is_out(e)]
        note = _("the change of {id} is not out yet; `layered undo {id}` finishes that")
        flags = [Flagged(UNDOING + e.id, note.format(id=e.id)) for e in new]
        undone = [Undone(reason or reason_given(e), e.id in absent, task=e.id) for e in new]
        if new:
            ws.record(*flags, *undone)
        for entry in new:
            decide.note_in_result(ws, entry, "undone", reason)
