"""Lands the work of a task that the guardian accepts."""

from layered.checkout.checkout import Checkout
from layered.checkout.commits import target
from layered.checkout.worktrees.pool import TreePool, owner_of
from layered.contracts.phrases import phrase
from layered.dispatch import local, trails, work
from layered.errors import InvalidError
from layered.git import branches, objects
from layered.git.repository import storable
from layered.messages import N_, _, spoken_language
from layered.state.entries import Entry
from layered.store.control import holding_tree_briefly
from layered.store.workspace import Workspace
from layered.strategic.landing.stack import Stack


def land_unchecked(ws: Workspace, entry: Entry) -> tuple[str, str] | None:
    """Returns the commits before and after, or None if there was nothing to land."""
    top = ws.top
    trail = trails.load(ws, entry.id)
    on_branch = objects.resolve(top, branches.ref_of(entry.branch))
    if not on_branch and not trail.commit:
        return None
    on_branch = on_branch or work.claim_branch(ws, entry, trail)
    tip = target.tip_of(top, entry.onto)
    commit = work.pack_up(ws, entry, trail, tip.commit, on_branch, is_accepted=True)
    trails.save(ws, entry.id, trail)
    pool, landed = TreePool(ws), None
    if commit:
        with pool.borrowed("accept") as tree:
            stack = Stack(tree, tip)
            conflicts = stack.add(entry.id, commit)
        if conflicts:
            names = ", ".join(map(storable, conflicts[:10]))
            problem = _(
                "the work of {id} conflicts with what has landed: {names}", id=entry.id, names=names
            )
            text = N_("`layered retry {id}` makes it again on top; or `git merge {branch}`")
            fix = _(text, id=entry.id, branch=entry.branch)
            raise InvalidError(problem, fix=fix)
        with holding_tree_briefly(ws.project):
            target.advance(top, tip, stack.head)
        landed = tip.commit, stack.head
    if lease := pool.held_by(owner_of(entry)):
        pool.give_back(lease)
    return landed


def take_in_place(ws: Workspace, entry: Entry) -> None:
    """Let in the files that were held back, and commit the work if that is the setting."""
    trail, policy = trails.load(ws, entry.id), local.task_policy(ws, entry.id)
    checkout = Checkout(ws.project, ws.root)
    if not checkout.place.in_git or not (trail.held_back or policy.commits_in_place):
        return
    own = local.own_environment(ws, checkout, entry.id, entry.attempt)
    with holding_tree_briefly(ws.project), own as environment:
        tracker = checkout.tracker(task_id=entry.id)
        tracker.end(trail)
        tracker.begin(trail, entry.attempt)
        for name, stamp in trail.held_back.items():
            tracker.copies.put_back(name, stamp)
        tracker.end(trail)
        trail.held_back = {}
        trails.save(ws, entry.id, trail)
        if not policy.commits_in_place:
            return
        message = work.message_for(ws, entry.id, trail)
        rejection = checkout.pre_commit(environment, tracker, trail)
        rejection = rejection or checkout.commit(environment, tracker, trail, message)
        trails.save(ws, entry.id, trail)
        if rejection:
            raise InvalidError(_("a git hook rejects the commit:\n{said}", said=rejection.output))
        if mixed := checkout.own_part(tracker, trail)[1]:
            problem = phrase("mixed_lines", spoken_language(), detail=", ".join(mixed))
            raise InvalidError(problem, fix=_("commit those files yourself, and accept it again"))
