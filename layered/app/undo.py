"""Takes a task's change out again, and leaves later work and the user's edits.

Everything is worked out in a tree of our own first, so a conflict changes nothing. The journal
then says `undone` before any file changes, with a flag that stays until the change is out: a kill
half-way never leaves a ✅ on work that is gone, and the same command finishes the job.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from layered.app import decide
from layered.app.diff import spans_that_count
from layered.app.report import gathering_note
from layered.app.workspace import require_guardian
from layered.checkout import committing, reverting, target
from layered.checkout.checkout import Checkout, git_top
from layered.checkout.message import undo_message
from layered.checkout.pool import TreePool
from layered.checkout.trail import Trail
from layered.checkout.worktree import Worktree
from layered.checks.reports.collect import run_reported
from layered.contracts.markdown.text import block
from layered.dispatch import local
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.errors import InvalidError
from layered.git import objects
from layered.git.repository import storable
from layered.messages import _
from layered.state.entries import UNDOING, Entry
from layered.state.ledger import Ledger
from layered.state.lines import Flagged, Undone
from layered.store.control import tree_lock
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date
from layered.system.process import Supervisor


@dataclass(frozen=True, slots=True)
class CheckAfter:
    command: str
    passed: bool
    output: str


@dataclass(slots=True)
class Undoing:
    undone: list[str]
    dependants: list[str]  # Those that were left as they are.
    cancelled: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    checks: list[CheckAfter] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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


def undo(ws: Workspace, task_id: str, reason: str = "", *, dependants: bool = False) -> Undoing:
    require_guardian(_("undo a task"))
    ledger = ws.refresh()
    entry = ws.entry(task_id)
    unfinished = [p.removeprefix(UNDOING) for p in ledger.flags if p.startswith(UNDOING)]
    if entry.status is None:
        fix = _("`layered cancel {id}` stops it", id=entry.id)
        raise InvalidError(_("{id} has not ended", id=entry.id), fix=fix)
    later = dependants_of(ledger, entry.id)
    if entry.status == "undone" and entry.id not in unfinished and not (dependants and later):
        raise InvalidError(_("{id} is undone already", id=entry.id))
    if not (top := git_top(ws.project)):
        raise InvalidError(_("the project is not in git, so there is no change to take out"))
    named = [entry, *(e for e in later if dependants and e.status)]
    chosen = {one.id: one for e in named if e.status != "undone" for one in _with_parts(ledger, e)}
    if entry.id in unfinished:
        chosen |= {name: ws.entry(name) for name in unfinished}
    entries = sorted(chosen.values(), key=lambda e: -e.settled_seq)
    outcome = Undoing([e.id for e in entries], [] if dependants else [e.id for e in later])
    with _Reverter.opened(ws, top, outcome) as reverter:
        reverter.work_out(entries, block(reason), has_dependants=bool(outcome.dependants))
        for open_one in [e for e in later if dependants and not e.status]:
            outcome.cancelled.append(decide.cancel(ws, open_one.id).id)
        _mark(ws, entries, block(reason))
        reverter.carry_out()
        ws.record(*(Flagged(UNDOING + e.id) for e in entries))
        bring_up_to_date(ws, wait=False)
        reverter.run_checks()
    outcome.notes += filter(None, [gathering_note(ws)])
    return outcome


def _mark(ws: Workspace, entries: list[Entry], reason: str) -> None:
    with ws.commit():
        new = [ws.entry(entry.id) for entry in entries]
        if reopened := [entry.id for entry in new if entry.status is None]:
            raise InvalidError(_("{id} has not ended", id=reopened[0]))
        new = [entry for entry in new if entry.status != "undone"]
        flags = [Flagged(UNDOING + entry.id, _unfinished(entry.id)) for entry in new]
        if new:
            ws.record(*flags, *(Undone(reason, task=entry.id) for entry in new))
        for entry in new:
            decide.note_in_result(ws, entry, "undone", reason)


def _unfinished(task_id: str) -> str:
    return _("the change of {id} is not out yet; `layered undo {id}` finishes that", id=task_id)


@dataclass(slots=True)
class _Reverter:
    ws: Workspace
    top: Path
    tree: Worktree
    supervisor: Supervisor
    stack: ExitStack
    outcome: Undoing
    landings: dict[str | None, tuple[target.Tip, str]] = field(default_factory=dict)  # By branch.
    files: tuple[str, str] | None = None  # The user's, as trees: now, and as they are to be.
    message: str = ""
    is_locked: bool = False

    @staticmethod
    @contextmanager
    def opened(ws: Workspace, top: Path, outcome: Undoing) -> Iterator["_Reverter"]:
        lock = ws.control.lock("undo")
        if not lock.take():
            raise InvalidError(_("another undo is under way"), fix=_("try again"))
        with ExitStack() as stack:
            stack.callback(lock.release)
            tree = Worktree(ws, stack.enter_context(TreePool(ws).borrowed("undo")))
            supervisor = stack.enter_context(closing(Supervisor(ws.control.disk, "undo")))
            yield _Reverter(ws, top, tree, supervisor, stack, outcome)

    def _hold_the_project(self) -> None:
        lock = tree_lock(self.ws.project)
        if not self.is_locked and not lock.take(wait_s=3):
            fix = _("undo it when that ends; `layered pause` keeps the next one from starting")
            raise InvalidError(_("a task is working in the project"), fix=fix)
        self.is_locked = True
        self.stack.callback(lock.release)

    def work_out(self, entries: list[Entry], reason: str, *, has_dependants: bool) -> None:
        for entry in entries:
            why = reason or (entry.output if entry.status == "undone" else "")
            self.message = undo_message(self.top, entry.id, entry.title, why, self.ws.templates)
            try:
                if entry.landings:
                    self._revert_landed(entry)
                elif not entry.base:
                    self._revert_in_place(entry)
            except reverting.Conflict as conflict:
                raise _refusal(entry, conflict.names, has_dependants=has_dependants) from None

    def _revert_landed(self, entry: Entry) -> None:
        if entry.onto not in self.landings:
            tip = target.tip_of(self.top, entry.onto)
            if tip.users.checked_out_in:
                self._hold_the_project()
            self.landings[entry.onto] = tip, tip.commit
        tip, head = self.landings[entry.onto]
        tree = self._without(head, entry.landings)
        if tree != objects.tree_of(self.top, head):
            signs = objects.signs_commits(self.top)
            commit = objects.commit_tree(self.top, tree, head, self.message, sign=signs)
            self.landings[entry.onto] = tip, commit

    def _revert_in_place(self, entry: Entry) -> None:
        trail = local.remembered(self.ws, entry.id, "trail.json", Trail)
        spans = spans_that_count(entry, trail)
        is_lost = not all(objects.exists(self.top, span.before) for span in spans)
        is_unknown = not trail.spans and (trail.originals or not trail.watched)
        if is_lost or (is_unknown and entry.attempt and entry.mode == "solo"):
            problem = _("git does not have the snapshots of {id}", id=entry.id)
            raise InvalidError(problem, fix=_("take its change out by hand"))
        self._hold_the_project()
        if not self.files:
            now = Checkout(self.ws.project, self.ws.root).tracker().snapshot().tree
            self.files = now, now
        now, so_far = self.files
        changes = [(span.before, span.after) for span in spans]
        self.files = now, self._without(objects.carrier(self.top, so_far, ""), changes)
        if large := [name for name, kept in trail.finals.items() if kept.startswith("unstored")]:
            note = _(
                "These were too large for a snapshot, and stay: {names}", names=", ".join(large)
            )
            self.outcome.notes.append(note)

    def _without(self, commit: str, changes: list[tuple[str, str]]) -> str:
        tree = reverting.without(self.tree, commit, changes)
        names = objects.differences(self.top, objects.tree_of(self.top, commit), tree)
        self.outcome.files = sorted({*self.outcome.files, *map(storable, names)})
        return tree

    def carry_out(self) -> None:
        if self.files:
            changed = list(objects.differences(self.top, *self.files))
            head = objects.tree_of(self.top, objects.resolve(self.top, "HEAD") or "")
            uncommitted = objects.differences(self.top, head, self.files[0])
            reverting.change_files(self.top, *self.files)
            if changed and self.ws.settings.commit and uncommitted.keys().isdisjoint(changed):
                self._commit(changed)
        for tip, head in self.landings.values():
            try:
                target.advance(self.top, tip, head)
            except target.BranchMoved:
                problem = _("your branch moved meanwhile")
                raise InvalidError(problem, fix=_("run the same command again")) from None

    def _commit(self, paths: list[str]) -> None:
        environment = self._environment(Checkout(self.ws.project, self.ws.root))
        if committing.commit_in_place(environment, self.top, paths, self.message):
            self.outcome.notes.append(_("A hook rejected the commit, so the undo is uncommitted."))

    def _environment(self, checkout: Checkout) -> Environment:
        port = LanePort(self.ws, None, lambda: False)
        return checkout.environment(self.ws.settings, port, self.supervisor, "undo", 1)

    def run_checks(self) -> None:
        """Run the project's checks on what is left. A red one is told, and stops nothing."""
        commands = self.ws.settings.checks.of_the_project
        if not commands or not self.outcome.files:
            return
        if self.files:
            environment = self._environment(Checkout(self.ws.project, self.ws.root))
        else:
            environment = self._environment(self.tree)
            self.tree.reset_to(next(iter(self.landings.values()))[1])
            self.tree.set_up(environment)
        for command in commands:
            run = run_reported(environment, command, self.ws.settings.check_timeout)
            self.outcome.checks.append(CheckAfter(command, run.passed, run.output[-2000:]))


def _refusal(entry: Entry, names: list[str], *, has_dependants: bool) -> InvalidError:
    problem = _(
        "{id} cannot be undone, and nothing was changed: later work has changed the same "
        "lines of {names}",
        id=entry.id,
        names=", ".join(map(storable, names[:10])),
    )
    fix = _(
        'undo the later work first, or have an agent do it: `layered redo {id} "take it out"`',
        id=entry.id,
    )
    if has_dependants:
        fix = _("add --dependants to take the tasks that build on it too; or {fix}", fix=fix)
    return InvalidError(problem, fix=fix)
