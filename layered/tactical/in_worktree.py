"""One dispatch in a worktree of this machine: take a tree, work there, and keep or give it back."""

import os
import time
from dataclasses import dataclass

from msgspec.structs import replace

from layered.checkout.checkout import Checkout
from layered.checkout.worktrees.pool import Lease, TreePool, owner_of
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.task_tree import TaskTree
from layered.checks.wording import listed
from layered.contracts.models import Problem, Result
from layered.contracts.phrases import phrase
from layered.contracts.stops import Stopped
from layered.contracts.wire import Progress
from layered.dispatch import local, trails, work
from layered.dispatch.losses import write_off
from layered.dispatch.port import LanePort
from layered.errors import SetupError
from layered.git.index import Index
from layered.git.repository import GitError, storable
from layered.messages import _
from layered.state.entries import Entry
from layered.store.workspace import Workspace
from layered.system.process import Supervisor
from layered.tactical import core, prepare
from layered.tactical.assignment import Assignment


@dataclass
class WorktreeDispatch:
    ws: Workspace
    entry: Entry
    assignment: Assignment
    port: LanePort
    supervisor: Supervisor

    def __post_init__(self) -> None:
        ws, entry = self.ws, self.entry
        self._trail = trail = self.assignment.trail
        if trail.before and trail.before.for_stranger:
            trail.before = None  # That snapshot is of the project, not of the task's tree.
        self._policy = local.task_policy(ws, entry.id)
        self._on_branch = work.claim_branch(ws, entry, trail) if self._policy.may_write else ""
        self._pool = TreePool(ws)
        self._lease = self._pool.take(owner_of(entry))
        self._tree = TaskTree(ws, self._lease.name, entry.branch if self._on_branch else None)
        self._environment = self._tree.environment(
            ws.settings, self.port, self.supervisor, entry.id, self.assignment.next_attempt
        )

    def run(self, lane: int) -> None:
        ws, tree = self.ws, self._tree
        assignment = replace(self.assignment, landing_feedback=self._move_in())
        try:
            result = core.execute(
                assignment, tree, self._environment, ws.templates, ScratchTrees(ws)
            )
            self._leave(result)
        except (GitError, SetupError, Stopped) as error:
            if not tree.exists and isinstance(error, GitError):
                write_off(ws, lane, self.port, "worktree_lost")
                return
            if tree.exists and not isinstance(error, GitError):
                self._leave(None)
            raise
        plan = self.entry.origin.rpartition("#")[0] if self.entry.ticks else None
        if edited := [name for name in _edited_since(ws, self.entry.started) if name != plan]:
            text = phrase("checkout_edited", result.language, detail=listed(edited, 20))
            result.problems.append(Problem(text, phrase("low", result.language)))
        local.record_verdict(ws, lane, self.port, result, self._trail if tree.branch else None)

    def _move_in(self) -> str:
        """Get the tree ready, with the task's work so far. Returns what to tell the agent."""
        ws, entry, tree, trail = self.ws, self.entry, self._tree, self._trail
        holds_work = self._lease.is_ready and tree.exists
        if self._lease.is_ready and not tree.exists and tree.top.exists():
            note = _(
                "git no longer knows its worktree; the files are kept in {folder}",
                folder=tree.set_aside(),
            )
            self.port.emit(Progress("warning", note))
        is_as_left = trail.base == entry.base and self._on_branch in ("", trail.commit)
        if holds_work and is_as_left and not entry.landing_failure:
            tree.tracker(self._policy.watch, entry.id).take_up_edits(trail)
            if tree.copy_what_is_gone() or tree.has_state(ws.settings):
                tree.set_up(self._environment, has_work=True)
            return ""
        had_begun = bool(trail.base)
        so_far = work.pack_up(ws, entry, trail, entry.base, self._on_branch) if tree.branch else ""
        if self._lease.is_ready:
            trails.save(ws, entry.id, trail)
            self._pool.update(Lease(self._lease.name, self._lease.owner))
        message = work.message_for(ws, entry.id) if so_far else ""
        try:
            tree.start_from(entry.base, so_far, trail, message, keep_ignored=holds_work)
            if so_far and trail.conflicts:
                note = _(
                    "its edits to {names} conflict with what has landed, and are kept on a "
                    "branch that ends in -kept",
                    names=", ".join(trail.conflicts[:10]),
                )
                self.port.emit(Progress("warning", note))
            if had_begun or so_far:
                trails.save(ws, entry.id, trail)
            tree.set_up(self._environment, has_work=bool(so_far))
        except BaseException:
            if not holds_work:  # Otherwise it may have files that git ignores.
                self._pool.give_back(self._lease)
            raise
        self._pool.update(Lease(self._lease.name, self._lease.owner, is_ready=True))
        if not so_far and not entry.landing_failure:
            return ""
        return prepare.landing_feedback(ws.templates, trail, entry.landing_failure)

    def _leave(self, result: Result | None) -> None:
        """Give the tree back, unless it holds unfinished work. That goes on the branch too."""
        ws, tree, trail = self.ws, self._tree, self._trail
        tree.close()
        if result and result.status == "done":
            if trail.conflicts:
                trail.conflicts, trail.dropped = [], ""
                trails.save(ws, self.entry.id, trail)
            self._pool.give_back(self._lease)
            return
        tracker = tree.tracker(self._policy.watch, self.entry.id)
        tracker.end(trail)
        if tree.branch:
            tree.save(tracker, trail, work.message_for(ws, self.entry.id, trail))
        if result and not trail.originals and not trail.ignored_made:
            self._pool.give_back(self._lease)
        else:
            if result:
                tree.drop_dependencies()
            tracker.begin(trail)  # What changes from here on is the guardian's edit.
        trails.save(ws, self.entry.id, trail)


def _edited_since(ws: Workspace, moment: float) -> list[str]:
    """The files of the main checkout that were edited since `moment`, and not committed."""
    checkout = Checkout(ws.project, ws.root)
    tracker = checkout.tracker()

    def look() -> set[str]:
        status = Index(checkout.top).status(tracker.records_patterns())
        names = (name.rstrip("/") for name in status.committed)
        return {
            n for n in names if not tracker.is_nobodys_work(n) and _changed_at(checkout, n) > moment
        }

    if found := look():
        time.sleep(0.1)  # In the middle of a landing, its files look edited too.
        found &= look()
    return sorted(map(storable, found))


def _changed_at(checkout: Checkout, name: str) -> float:
    """When a file last changed or, if it is deleted, when its folder did."""
    path = checkout.top / name
    while not os.path.lexists(path):
        path = path.parent
    return path.lstat().st_ctime
