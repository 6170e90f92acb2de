"""A task's own change, from its commit or from its snapshots."""

from contextlib import suppress
from pathlib import Path

from layered.checkout.checkout import Checkout, git_top
from layered.checkout.tracking.trail import Span, Trail
from layered.dispatch import trails
from layered.errors import InvalidError
from layered.git import branches, objects
from layered.git.index import temporary_index
from layered.git.repository import GitError, git, real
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
        pairs = _attempt(top, trail, attempt) if attempt else _whole(ws, top, entry, trail)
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
            wholes = (_whole(ws, top, entry, trails.load(ws, entry.id)) for entry in done)
            pairs = _joined(top, [Span(0, *pair) for whole in wholes for pair in whole])
            return b"".join(objects.patch(top, old, new, stat=stat) for old, new in pairs)
    return b"".join(diff(ws, entry, stat=stat) for entry in done)


def _attempt(top: Path, trail: Trail, number: int) -> list[tuple[str, str]]:
    if not trail.spans and trail.originals:
        raise InvalidError(_("this task ran before layered kept a snapshot of each attempt"))
    return _joined(top, [span for span in trail.spans if span.attempt == number])


def _whole(ws: Workspace, top: Path, entry: Entry, trail: Trail) -> list[tuple[str, str]]:
    if entry.landings and (entry.landed or not entry.branch):
        return _joined(top, [Span(0, *pair) for pair in entry.landings])
    earlier = entry.landings
    if entry.branch and (tip := objects.resolve(top, branches.ref_of(entry.branch))):
        base = trail.base or objects.merge_base(top, entry.base, tip)
        return [*earlier, (base, tip)]
    if trail.commit:
        return [*earlier, (trail.base, trail.commit)]
    if earlier:
        return earlier
    if trail.spans or not trail.originals:
        return _joined(top, spans_that_count(entry, trail))
    # Format 1 kept only the names of the files, so they are shown as they are now.
    now = Checkout(ws.project, ws.root).tracker().snapshot().tree
    changed = objects.differences(top, objects.tree_of(top, trail.head), now)
    names = {real(name) for name in trail.originals}
    return [_as_trees(top, {name: changed[name] for name in names & changed.keys()})]


def _joined(top: Path, spans: list[Span]) -> list[tuple[str, str]]:
    """The spans as one change or, if somebody else changed one of its files between, each apart."""
    net: dict[str, tuple[str, str]] = {}
    for span in spans:
        for name, (old, new) in objects.differences(top, span.before, span.after).items():
            first, last = net.get(name, (old, old))
            if last != old:
                return [(span.before, span.after) for span in spans]
            net[name] = first, new
    if len(spans) == 1:
        return [(spans[0].before, spans[0].after)]
    return [_as_trees(top, net)]


def _as_trees(top: Path, changed: objects.Differences) -> tuple[str, str]:
    """Two trees that hold only these files, before and after."""

    def tree(side: int) -> str:
        with temporary_index(top) as index:
            entries = {name: pair[side] for name, pair in changed.items() if pair[side]}
            index.set_entries(entries, len(objects.tree_of(top, "")))
            return index.write_tree()

    return tree(0), tree(1)
