"""A task's own change, from its commit or from its snapshots."""

from contextlib import suppress
from pathlib import Path

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import Span, Trail
from layered.checkout.worktrees.pool import TreePool, owner_of
from layered.checkout.worktrees.task_tree import TaskTree
from layered.dispatch import trails
from layered.errors import InvalidError
from layered.git import branches, objects
from layered.git.index import tree_with
from layered.git.repository import GitError, git, git_top, real
from layered.messages import _
from layered.state.entries import Entry
from layered.store.workspace import Workspace, record_path


def saved_path(task_id: str, attempt: int | None) -> str:
    """Where `clean` keeps a diff when it drops the snapshots."""
    return record_path(task_id, f"attempts/{attempt}/change.diff" if attempt else "change.diff")


def diff(ws: Workspace, entry: Entry, attempt: int | None = None, *, stat: bool = False) -> bytes:
    """What a task changed in all, or in one attempt."""
    if not (top := git_top(ws.project)):
        raise InvalidError(_("the project is not in git, so there is no diff"))
    if attempt and attempt > entry.attempt:
        raise InvalidError(_("{id} has had {attempt} attempts", id=entry.id, attempt=entry.attempt))
    trail = trails.load(ws, entry.id)
    try:
        pairs = _attempt(trail, attempt) if attempt else _whole(top, entry, trail)
        if not attempt or attempt == entry.attempt:
            pairs += _under_way(ws, entry, trail)
        pairs = _joined(top, pairs)
        return b"".join(objects.patch(top, old, new, stat=stat) for old, new in pairs)
    except GitError as error:
        saved = ws.disk.data(saved_path(entry.id, attempt), limit=1 << 31)
        if saved is None:
            problem = _("git does not have the snapshots of {id}", id=entry.id)
            fix = _("they are on the worker that ran it, or were lost with the repository")
            raise InvalidError(problem, fix=fix) from error
        if stat and saved:
            return git(top, "-c", "core.quotePath=false", "apply", "--stat", stdin=saved)
        return saved


def spans_that_count(entry: Entry, trail: Trail) -> list[Span]:
    """A task's snapshots, without those of work that was undone before it ran again."""
    undone = entry.undone_attempts
    return [span for span in trail.spans if not undone or span.attempt > undone]


def diff_of_all(ws: Workspace, entries: list[Entry], *, stat: bool = False) -> bytes:
    """What the done ones among some tasks changed together."""
    done = sorted((e for e in entries if e.status == "done"), key=lambda e: e.settled_seq)
    if top := git_top(ws.project):
        with suppress(GitError):  # Where snapshots are gone, each task's saved diff is shown.
            wholes = (_whole(top, entry, trails.load(ws, entry.id)) for entry in done)
            pairs = _joined(top, [pair for whole in wholes for pair in whole])
            return b"".join(objects.patch(top, old, new, stat=stat) for old, new in pairs)
    return b"".join(diff(ws, entry, stat=stat) for entry in done)


def _attempt(trail: Trail, number: int) -> list[tuple[str, str]]:
    if not trail.spans and trail.originals:
        raise InvalidError(_("this task ran before layered kept a snapshot of each attempt"))
    return [(span.before, span.after) for span in trail.spans if span.attempt == number]


def _whole(top: Path, entry: Entry, trail: Trail) -> list[tuple[str, str]]:
    if entry.landings and (entry.landed or not entry.branch):
        return entry.landings
    earlier = entry.landings
    if entry.branch and (tip := objects.resolve(top, branches.ref_of(entry.branch))):
        base = trail.base or objects.merge_base(top, entry.base, tip)
        return [*earlier, (base, tip)]
    if trail.commit:
        return [*earlier, (trail.base, trail.commit)]
    if earlier:
        return earlier
    if trail.spans or not trail.originals:
        return [(span.before, span.after) for span in spans_that_count(entry, trail)]
    # With no snapshots of the attempts, the files are held against the commit at the start.
    changed = objects.differences(top, trail.head, trail.last_tree)
    names = {real(name) for name in trail.originals}
    return [_as_trees(top, {name: changed[name] for name in names & changed.keys()})]


def _joined(top: Path, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Several changes as one, in which each file stands once, with its lines as they are last."""
    if len(pairs) < 2:
        return pairs
    net: dict[str, tuple[str, str]] = {}
    for before, after in reversed(pairs):
        for name, (old, new) in objects.differences(top, before, after).items():
            so_far, last = net.get(name, (new, new))
            # What others did since stays, if it can.
            without = so_far != new and objects.merged_entry(top, so_far, new, old, old[:6])
            net[name] = without or old, last
    return [_as_trees(top, net)]


def _under_way(ws: Workspace, entry: Entry, trail: Trail) -> list[tuple[str, str]]:
    """What an agent that is at work on this machine has changed since its last snapshot."""
    if not entry.lane or entry.worker or not trail.before or not trail.before.attempt:
        return []
    checkout = Checkout(ws.project, ws.root)
    if entry.base:
        if not (lease := TreePool(ws).held_by(owner_of(entry))):
            return []
        checkout = TaskTree(ws, lease.name, None)
    return [(trail.before.tree, checkout.tracker().snapshot().tree)]


def _as_trees(top: Path, changed: objects.Differences) -> tuple[str, str]:
    """Two trees that hold only these files, before and after."""
    empty = objects.tree_of(top, "")
    old, new = ({name: pair[side] for name, pair in changed.items()} for side in (0, 1))
    return tree_with(top, empty, old), tree_with(top, empty, new)
