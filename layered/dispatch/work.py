"""A task's work between dispatches: its branch, and the worktree that it may still hold."""

from layered.checkout.checkout import git_top
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.trail import Snapshot, Trail
from layered.checkout.worktrees.pool import Lease, TreePool, owner_of
from layered.checkout.worktrees.task_tree import TaskTree
from layered.checkout.worktrees.worktree import worktrees_folder
from layered.dispatch import local, trails
from layered.git import branches, objects, worktrees
from layered.git.repository import GitError, storable
from layered.messages import _
from layered.state.entries import Entry
from layered.state.lines import Branched
from layered.store import records
from layered.store.workspace import Workspace


def message_for(ws: Workspace, task_id: str, trail: Trail | None = None) -> str:
    account = (trail or trails.load(ws, task_id)).account
    top = git_top(ws.project) or ws.project
    return commit_message(top, records.read(ws, task_id), ws.templates, ws.settings, account)


def claim_branch(ws: Workspace, entry: Entry, trail: Trail) -> str:
    """Make sure that the task has a branch which is ours to move. Returns the commit there.

    A name that somebody else has is never taken, whatever its commits look like.
    """
    top = git_top(ws.project) or ws.project
    found = branches.look_up(top, entry.branch).get(entry.branch) if entry.branch else None
    own_tree = worktrees_folder(ws) / entry.id  # Format 1 checked the branch out there.
    if found and found.checked_out_in in (None, own_tree):
        return found.commit
    commit = found.commit if found else entry.base
    if not found and trail.commit and objects.exists(top, trail.commit):
        commit = trail.commit  # Its branch was deleted.
    ws.record(Branched(branches.make_free(top, entry.id, commit), task=entry.id), durable=False)
    return commit


def held_lease(ws: Workspace, entry: Entry, trail: Trail) -> Lease | None:
    """The tree that the task left its unfinished work in, if any."""
    pool = TreePool(ws)
    lease = pool.held_by(owner_of(entry))
    if lease or trail.base or not entry.branch or not (worktrees_folder(ws) / entry.id).exists():
        return lease
    tree = TaskTree(ws, entry.id, entry.branch)
    if not tree.exists or any(other.name == entry.id for other in pool.leases()):
        return None
    _adopt_format_1_tree(ws, tree, entry, trail)
    lease = Lease(entry.id, owner_of(entry), is_ready=True)
    pool.update(lease)
    return lease


def _adopt_format_1_tree(ws: Workspace, tree: TaskTree, entry: Entry, trail: Trail) -> None:
    """Format 1 named a tree after its task, and kept the work as commits and loose files."""
    head = objects.resolve(tree.top, "HEAD") or entry.base
    worktrees.detach_at(tree.top, head)
    trail.base = objects.merge_base(tree.top, entry.base, head)
    trail.commit = objects.resolve(tree.top, branches.ref_of(entry.branch)) or ""
    changed = objects.differences(tree.top, trail.base, head)
    trail.originals = {storable(name): old for name, (old, __) in changed.items()}
    trail.finals = {storable(name): new for name, (__, new) in changed.items()}
    trail.before = Snapshot(tree=objects.tree_of(tree.top, head))
    trails.save(ws, entry.id, trail)


def pack_up(
    ws: Workspace,
    entry: Entry,
    trail: Trail,
    tip: str,
    on_branch: str,
    *,
    is_accepted: bool = False,
) -> str:
    """All the task's work as one commit on top of its old base, or "" if it has done none.

    What is in its tree, the guardian's edits too, goes to its branch first. `on_branch` is where
    that branch is now, and `tip` is where the work is to go.
    """
    top = git_top(ws.project) or ws.project
    lease = held_lease(ws, entry, trail)
    tree = TaskTree(ws, lease.name, entry.branch) if lease and lease.is_ready else None
    if tree and tree.exists and trail.base:
        tracker = tree.tracker(local.task_policy(ws, entry.id).protect, entry.id)
        tracker.take_up_edits(trail)
        tree.is_accepted = is_accepted
        message = message_for(ws, entry.id)
        if on_branch == trail.commit:
            tree.save(tracker, trail, message)
            on_branch = trail.commit
        elif (in_tree := tree.work_commit(tracker, trail, message)) != trail.commit:
            tree.keep(in_tree)  # The guardian has committed to the branch, and that wins.
    trail.commit = on_branch
    if on_branch in (tip, trail.base):
        return ""
    return as_one_commit(
        ws, entry.id, on_branch, branches.fork_point(top, on_branch, trail.base, tip)
    )


def as_one_commit(ws: Workspace, task_id: str, commit: str, fork: str) -> str:
    """One commit on top of `fork` with all that `commit` has changed since, or "" if nothing."""
    top = git_top(ws.project) or ws.project
    if not fork:
        raise GitError(
            _(
                "the work of {task_id} shares no history with the branch it is to land on",
                task_id=task_id,
            )
        )
    tree = objects.tree_of(top, commit)
    if tree == objects.tree_of(top, fork):
        return ""
    if objects.resolve(top, f"{commit}^") == fork and not objects.resolve(top, f"{commit}^2"):
        return commit
    return objects.commit_tree(top, tree, fork, message_for(ws, task_id))
