"""Brings a task's work from format 1 up to date, as its trail is loaded."""

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import NAME, Snapshot, Trail
from layered.checkout.worktrees.pool import Lease, TreePool, owner_of
from layered.checkout.worktrees.worktree import Worktree
from layered.git import branches, objects, worktrees
from layered.git.index import tree_with
from layered.git.repository import real
from layered.state.entries import Entry
from layered.store.records import remembered
from layered.store.workspace import Workspace, record_path


def trail_of(ws: Workspace, task_id: str) -> Trail:
    entry = ws.ledger.get(task_id)
    if entry and entry.branch and (tree := Worktree(ws, task_id)).exists:
        with ws.control.lock("upgrade").held():
            _adopt(ws, entry, tree)
    trail = remembered(ws, task_id, NAME, Trail)
    project = Checkout(ws.project, ws.root)
    if (before := trail.before) and not before.tree and not before.sizes:
        # It listed the files that differed from HEAD, and stored none of them.
        listed = dict.fromkeys(map(real, before.files), objects.ABSENT)
        before.tree = tree_with(project.top, objects.tree_of(project.top, before.head), listed)
        before.unstored = {name: then for name, (__, then) in before.files.items()}
    if trail.originals and not trail.last_tree and not trail.sizes and entry and not entry.base:
        # It kept only the names of the changed files, so they count as they are now.
        trail.last_tree = project.tracker().snapshot().tree
        for name in trail.originals.keys() - trail.guarded:
            trail.finals[name] = objects.entry_in(project.top, trail.last_tree, real(name))
    return trail


def _adopt(ws: Workspace, entry: Entry, tree: Worktree) -> None:
    """A tree was named after its task, was on its branch, and held commits and loose files."""
    trail, pool = remembered(ws, entry.id, NAME, Trail), TreePool(ws)
    if trail.base or any(lease.name == entry.id for lease in pool.leases()):
        return
    head = objects.head(tree.top) or entry.base
    worktrees.detach_at(tree.top, head)
    trail.commit = objects.resolve(tree.top, branches.ref_of(entry.branch)) or ""
    trail.base = objects.merge_base(tree.top, entry.base, head)
    trail.count_only(objects.differences(tree.top, trail.base, head))
    trail.before = Snapshot(tree=objects.tree_of(tree.top, head))
    ws.disk.write(record_path(entry.id, NAME), trail.encoded())
    pool.update(Lease(entry.id, owner_of(entry), is_free=entry.status == "done", is_ready=True))
