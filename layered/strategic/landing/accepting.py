"""Lands the work of a task that the guardian accepts."""

from layered.checkout.checkout import git_top
from layered.checkout.commits import target
from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.worktree import Worktree
from layered.dispatch import trails, work
from layered.errors import InvalidError
from layered.git import branches, objects
from layered.git.repository import storable
from layered.messages import _
from layered.state.entries import Entry
from layered.store.control import tree_lock
from layered.store.workspace import Workspace
from layered.strategic.landing.stack import Stack


def land_unchecked(ws: Workspace, entry: Entry) -> tuple[str, str] | None:
    """Returns the commits before and after, or None if there was nothing to land."""
    top = git_top(ws.project) or ws.project
    trail = trails.load(ws, entry.id)
    on_branch = objects.resolve(top, branches.ref_of(entry.branch))
    if not on_branch and not trail.commit:
        return None
    on_branch = on_branch or work.claim_branch(ws, entry, trail)
    tip = target.tip_of(top, entry.onto)
    commit = work.pack_up(ws, entry, trail, tip.commit, on_branch)
    trails.save(ws, entry.id, trail)
    pool, landed = TreePool(ws), None
    if commit:
        with pool.borrowed("accept") as name:
            stack = Stack(Worktree(ws, name), tip, signs=objects.signs_commits(top))
            conflicts = stack.add(entry.id, commit, objects.resolve(top, f"{commit}^") or "")
        if conflicts:
            names = ", ".join(map(storable, conflicts[:10]))
            problem = _(
                "the work of {id} conflicts with what has landed: {names}", id=entry.id, names=names
            )
            fix = _(
                "`layered retry {id}` makes it again on top; or `git merge {branch}`",
                id=entry.id,
                branch=entry.branch,
            )
            raise InvalidError(problem, fix=fix)
        lock = tree_lock(ws.project)
        if not lock.take(wait_s=1):
            raise InvalidError(
                _("a task is working in the project"), fix=_("accept it when that ends")
            )
        try:
            target.advance(top, tip, stack.head)
        except target.BranchMoved:
            raise InvalidError(_("your branch moved meanwhile"), fix=_("accept it again")) from None
        finally:
            lock.release()
        landed = tip.commit, stack.head
    if lease := work.held_lease(ws, entry, trail):
        pool.give_back(lease)
    return landed
