"""A task's work between dispatches: its branch, and the worktree that it may still hold."""

from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.trail import Trail
from layered.checkout.worktrees.pool import TreePool, owner_of
from layered.checkout.worktrees.task_tree import TaskTree
from layered.dispatch import local, trails
from layered.git import branches, objects
from layered.git.repository import GitError
from layered.messages import N_, _
from layered.state.entries import Entry
from layered.state.lines import Branched
from layered.store import records
from layered.store.workspace import Workspace


def message_for(ws: Workspace, task_id: str, trail: Trail | None = None) -> str:
    account = (trail or trails.load(ws, task_id)).account
    return commit_message(ws.top, records.read(ws, task_id), ws.templates, ws.settings, account)


def claim_branch(ws: Workspace, entry: Entry, trail: Trail) -> str:
    """Make sure that the task has a branch which is ours to move. Returns the commit there.

    A name that somebody else has is never taken, whatever its commits look like.
    """
    found = branches.look_up(ws.top, entry.branch).get(entry.branch) if entry.branch else None
    if found and not found.checked_out_in:
        return found.commit
    commit = found.commit if found else entry.base
    if not found and trail.commit and objects.exists(ws.top, trail.commit):
        commit = trail.commit  # Its branch was deleted.
    ws.record(Branched(branches.make_free(ws.top, entry.id, commit), task=entry.id), durable=False)
    return commit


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
    lease = TreePool(ws).held_by(owner_of(entry))
    tree = TaskTree(ws, lease.name, entry.branch) if lease and lease.is_ready else None
    if tree and tree.exists and trail.base:
        tracker = tree.tracker(local.task_policy(ws, entry.id).watch, entry.id)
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
    return as_one_commit(ws, entry.id, on_branch, trail.base, tip)


def as_one_commit(ws: Workspace, task_id: str, commit: str, base: str, tip: str) -> str:
    """The work from `base` to `commit` as one commit that can go on `tip`, or "" if it is none."""
    if not (fork := branches.fork_point(ws.top, commit, base, tip)):
        text = N_("the work of {task_id} shares no history with the branch it is to land on")
        raise GitError(_(text, task_id=task_id))
    tree = objects.tree_of(ws.top, commit)
    if tree == objects.tree_of(ws.top, fork):
        return ""
    if objects.resolve(ws.top, f"{commit}^") == fork and not objects.resolve(ws.top, f"{commit}^2"):
        return commit
    return objects.commit_tree(ws.top, tree, fork, message_for(ws, task_id))
