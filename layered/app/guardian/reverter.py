"""The git side of an undo: works out what is left without some tasks, and then puts it in place."""

import shlex
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from layered.app.guardian import exam_tests
from layered.app.views.diff import diff, spans_that_count
from layered.checkout.checkout import Checkout, snapshot_refs
from layered.checkout.commits import committing, hooks, mending, target, writing
from layered.checkout.commits.message import undo_message
from layered.checkout.tracking.copies import stamp_of
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.worktree import Worktree
from layered.checks.commands import checks_for
from layered.checks.diffs import readable
from layered.checks.gate import Gate
from layered.checks.proof.runs import Baseline
from layered.checks.proof.trials import Trials
from layered.contracts.markdown.text import fence
from layered.contracts.models import Task, TaskOptions
from layered.contracts.phrases import phrase
from layered.contracts.writer import render
from layered.dispatch import local, trails
from layered.environment import Environment
from layered.errors import InvalidError
from layered.git import branches, objects, submodules
from layered.git.index import Index, tree_with
from layered.git.repository import real, storable
from layered.messages import N_, _
from layered.state.entries import Entry
from layered.store.control import holding_tree_briefly
from layered.store.workspace import Workspace, record_path
from layered.strategic import debts

_MOST_RECHECKED = 20  # Tasks.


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
    branches: list[str] = field(default_factory=list)  # Those that got a commit.
    checks: list[CheckAfter] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)  # Done tasks whose own checks fail now.
    notes: list[str] = field(default_factory=list)
    is_in_place: bool = False  # Then the files may also hold edits of the user's.


def is_out(entry: Entry) -> bool:
    """A change that was not found may be on another branch, so it can be undone once more."""
    return entry.status == "undone" and not entry.reason


def reason_given(entry: Entry) -> str:
    return entry.output if entry.status == "undone" else ""


@dataclass(slots=True)
class Reverter:
    ws: Workspace
    top: Path
    tree: Worktree
    environment: Environment  # The project's.
    stack: ExitStack
    outcome: Undoing
    landings: dict[str | None, tuple[target.Tip, str]] = field(default_factory=dict)  # By branch.
    files: tuple[str, str] | None = None  # The user's, as trees: now, and as they are to be.
    kept: Collection[str] = ()  # Files that are to stay as they are.
    named: set[str] = field(default_factory=set)  # All files that the tasks changed.
    why: str = ""  # The reason for the task in hand,
    message: str = ""  # and the message of its commit.
    is_locked: bool = False
    absent: set[str] = field(default_factory=set)  # Tasks whose change is not there.
    taken: dict[str, objects.Differences] = field(default_factory=dict)  # In place, by task.

    @staticmethod
    @contextmanager
    def opened(ws: Workspace, top: Path, outcome: Undoing) -> Iterator["Reverter"]:
        with ExitStack() as stack:
            if not stack.enter_context(ws.control.lock("undo").held(wait_s=0)):
                raise InvalidError(_("another undo is under way"), fix=_("try again"))
            tree = stack.enter_context(TreePool(ws).borrowed("undo"))
            own = local.own_environment(ws, Checkout(ws.project, ws.root), "undo")
            yield Reverter(ws, top, tree, stack.enter_context(own), stack, outcome)

    def _hold_the_project(self) -> None:
        if not self.is_locked:
            fix = _("undo it when that ends; `layered pause` keeps the next one from starting")
            self.stack.enter_context(holding_tree_briefly(self.ws.project, fix))
            self.is_locked = True
        writing.take_back(self.top)

    def work_out(self, entries: list[Entry], reason: str) -> None:
        for entry in entries:
            self.why = reason or reason_given(entry)
            self.message = undo_message(
                self.top, entry.id, entry.title, self.why, self.ws.templates, self.ws.settings
            )
            if entry.landings:
                self._revert_landed(entry)
            elif not entry.base:
                self._revert_in_place(entry)

    def _revert_landed(self, entry: Entry) -> None:
        onto = target.home_of(self.top, entry.onto)
        if onto not in self.landings:
            tip = target.tip_of(self.top, onto)
            if tip.users.checked_out_in:
                self._hold_the_project()
            self.landings[onto] = tip, tip.commit
        tip, head = self.landings[onto]
        tree = self._without(entry, head, [*entry.landings, *exam_tests.kept(self.ws, entry, head)])
        if tree != objects.tree_of(self.top, head):
            commit = objects.commit_tree(self.top, tree, head, self.message, may_sign=True)
            self.landings[onto] = tip, commit

    def _revert_in_place(self, entry: Entry) -> None:
        trail = trails.load(self.ws, entry.id)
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
        changes += exam_tests.kept(self.ws, entry, so_far)
        self.files = now, self._without(entry, objects.carrier(self.top, so_far, ""), changes)
        self.taken[entry.id] = objects.differences(self.top, so_far, self.files[1])
        if large := [name for name, kept in trail.finals.items() if kept.startswith("unstored")]:
            text = N_("These were too large for a snapshot, and stay: {names}")
            self.outcome.notes.append(_(text, names=", ".join(large)))

    def _without(self, entry: Entry, commit: str, changes: list[tuple[str, str]]) -> str:
        """The tree of `commit` without some changes, by a three-way merge that keeps later work."""
        top, environment = self.top, self.tree.environment_like(self.environment)
        self.tree.reset_to(commit)
        for before, after in reversed(changes):
            changed = objects.differences(top, before, after)
            self.named.update(map(storable, changed))
            stays = {n: old for n, (old, __) in changed.items() if storable(n) in self.kept}
            made = objects.carrier(top, tree_with(top, objects.tree_of(top, after), stays), "")
            backwards = objects.carrier(top, objects.tree_of(top, before), made)
            if conflicts := mending.apply(self.tree.top, backwards, environment):
                raise self._refusal(entry, conflicts)
        tree = Index(self.tree.top).write_tree()
        names = objects.differences(top, commit, tree)
        had_a_change = any(old != new for old, new in changes)
        if had_a_change and not names and not is_out(entry) and not self.kept:
            self.absent.add(entry.id)
            note = _(
                "The change of {id} was not found. If it is on another branch, undo it there too.",
                id=entry.id,
            )
            self.outcome.notes.append(note)
        self.outcome.files = sorted({*self.outcome.files, *map(storable, names)})
        return tree

    def _refusal(self, entry: Entry, names: list[str]) -> InvalidError:
        problem = _(
            "{id} cannot be undone, and nothing was changed: later work, or an edit of yours, "
            "has changed the same lines of {names}",
            id=entry.id,
            names=", ".join(map(storable, names[:10])),
        )
        fix = _(
            "undo the later work first, or queue a task that takes it out: "
            "`layered add --file {path}`",
            path=shlex.quote(_offer_a_task(self.ws, entry, self.why)),
        )
        if self.outcome.dependants:
            fix = _("add --dependants to take the tasks that build on it too; or {fix}", fix=fix)
        return InvalidError(problem, fix=fix)

    def carry_out(self) -> None:
        if self.files:
            self._keep_a_way_back(self.files[0])
            if overwritten := writing.change_files(self.top, *self.files):
                self._keep_the_users_own(overwritten)
            if self.ws.settings.commit and self.files[0] != self.files[1]:
                self._commit(*self.files)
        for tip, head in self.landings.values():
            integration = target.advance(self.top, tip, head)
            if head != tip.commit:
                self.outcome.branches.append(integration or tip.branch or "HEAD")

    def _keep_a_way_back(self, tree: str) -> None:
        """Let `restore` have the files: the user's edits during a task count as its change."""
        for task_id, taken in self.taken.items():
            if not taken:
                continue
            trail = trails.load(self.ws, task_id)
            trail.wiped = {storable(n): pair for n, pair in _file_by_file(self.top, taken).items()}
            objects.pin(self.top, snapshot_refs(self.ws.root, task_id), {tree})
            trails.save(self.ws, task_id, trail)
            note = _(
                "Any edit that you made while {id} ran went with it. `layered restore {id}` brings "
                "these files back.",
                id=task_id,
            )
            self.outcome.notes.append(note)

    def _keep_the_users_own(self, overwritten: dict[str, str]) -> None:
        """Let `restore` have the files that git ignored, and that were in the way."""
        task_id = next(iter(self.taken))
        trail = trails.load(self.ws, task_id)
        for name, stamp in overwritten.items():
            trail.copied[name] = stamp, stamp_of(self.top / real(name))
        trails.save(self.ws, task_id, trail)
        text = N_("Your own {names} was in the way. `layered restore {id}` brings it back.")
        self.outcome.notes.append(_(text, names=", ".join(overwritten), id=task_id))

    def _commit(self, was: str, now: str) -> None:
        entries = {name: new for name, (__, new) in objects.differences(self.top, was, now).items()}
        uncommitted = objects.differences(self.top, objects.head_tree(self.top), was)
        if edited := [storable(name) for name in entries if name in uncommitted]:
            text = N_("The undo is uncommitted, since {names} held changes that no commit has.")
            self.outcome.notes.append(_(text, names=", ".join(edited[:10])))
            return
        environment, folder = self.environment, hooks.hooks_folder(self.top)
        rejection, __ = committing.pre_commit(environment, self.top, folder, entries)
        if rejection or committing.commit_in_place(environment, self.top, entries, self.message)[0]:
            self.outcome.notes.append(_("A hook rejected the commit, so the undo is uncommitted."))
        else:
            self.outcome.branches.append(branches.current(self.top) or "HEAD")

    def run_checks(self, since_seq: int) -> None:
        """Run the project's checks on what is left, and the checks and exams of later tasks.

        What the undo has turned red stops nothing. It is recorded, until a look finds it green.
        """
        ws, ledger = self.ws, self.ws.refresh()
        if not self.outcome.files:
            return
        later = [
            e.id for e in ledger.last_ended() if e.status == "done" and e.settled_seq > since_seq
        ]
        names = list(dict.fromkeys(["", *later[:_MOST_RECHECKED], *ledger.broken]))
        tree = Checkout(ws.project, ws.root) if self.files else self.tree
        environment = tree.environment_like(self.environment)
        if self.files:
            old, new, head = *self.files, objects.head(self.top)
        else:
            tip, head = next(iter(self.landings.values()))
            old, new = tip.tree, objects.tree_of(self.top, head)
            self.tree.reset_to(head)
            self.tree.set_up(environment)
        commands = {name: debts.commands_of(ws, name) for name in names}
        checks = [checks_for(environment, [], some) for some in commands.values()]
        with closing(Trials(ScratchTrees(ws))) as trials:
            work = Work(Version(old), Version(new), head, time.time())
            baseline = Baseline(work, trials, is_like_scratch=not self.files)
            is_compared = ws.settings.checks.proof != "off"
            found = Gate(tree, checks, baseline if is_compared else None).run().checks
        turned = [c for c, one in found.items() if not one.after.passed and not one.obstacle]
        for name in names:
            failing = debts.failing_requirements(ws, name, environment, new, head)
            earlier = (
                debts.failing_requirements(ws, name, environment, old, head) if failing else []
            )
            red = [c for c in commands[name] if found[c].after.code != 0 or found[c].after.fault]
            red = [*red, *failing]
            news = [*turned, *(one for one in failing if one not in earlier)]
            known = ws.ledger.broken.get(name, [])
            debts.record_broken(ws, name, [one for one in red if one in news or one in known])
        self.outcome.broken = [name for name in ws.ledger.broken if name]
        for command, one in found.items():
            if command in turned or (command in commands[""] and one.after.code == 0):
                self.outcome.checks.append(
                    CheckAfter(command, one.after.passed, one.after.output[-2000:])
                )


def _offer_a_task(ws: Workspace, entry: Entry, reason: str) -> str:
    """Write a task that takes a change out, without the old checks. Returns the file's path."""
    change = readable(diff(ws, entry).decode(errors="replace"))
    task = Task(
        language=ws.language,
        title=phrase("take_out", ws.language, detail=entry.title),
        type="implement",
        background=reason,
        goal=f"{phrase('take_out.goal', ws.language)}\n\n{fence(change, 'diff')}",
        options=TaskOptions(tests="may-change"),
    )
    path = record_path(entry.id, "take-out.md")
    ws.disk.write(path, render(task, ws.templates).encode())
    return ws.shown(path)


def _file_by_file(top: Path, changes: objects.Differences) -> dict[str, tuple[str, str]]:
    """The changes, with those of a submodule's files in place of the submodule."""
    found = dict(changes)
    for name, commits in submodules.moved(top, changes).items():
        del found[name]
        inner = _file_by_file(top / name, objects.differences(top / name, *commits))
        found |= {f"{name}/{path}": pair for path, pair in inner.items()}
    return found
