"""Notices when an agent undoes work that is not its own and was never committed.

`git reset --hard`, `git checkout -- .`, `git stash` and `git clean` all do that. A false alarm
costs a night, so work that was only edited, moved or renamed is never called wiped.
"""

from difflib import SequenceMatcher
from pathlib import Path

from layered.checkout.tracking.trail import Snapshot
from layered.git import objects, submodules
from layered.git.objects import ABSENT, Differences
from layered.git.repository import storable

_MOST_READ = 300  # Changed files to search for moved lines.


def find(
    top: Path, before: Snapshot, after: Snapshot, changed: Differences, originals: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """Of the `changed` files, those that lost others' work: each with that, and what is left."""
    committed = _committed(top, before, after)
    suspects, wiped = {}, _in_submodules(top, changed, originals)
    for name, (old, new) in changed.items():
        theirs = originals.get(name, old)  # Without this task's own earlier work.
        baseline = committed.get(name, theirs)
        if theirs == baseline or theirs.startswith(objects.SUBMODULE):
            continue
        if new == baseline or (baseline and _only_undoes(top, baseline, theirs, new)):
            suspects[name] = baseline, theirs, new
    if not suspects:
        return wiped
    now = [new for _, new in changed.values() if new]
    lines_now = set[bytes]().union(*(_lines(top, new) for new in now[:_MOST_READ]))
    for name, (baseline, theirs, new) in suspects.items():
        added = _lines(top, theirs) - _lines(top, baseline)
        was_moved = theirs in now or (added and len(added & lines_now) * 2 > len(added))
        if not was_moved:
            wiped[name] = theirs, new
    return wiped


def _in_submodules(
    top: Path, changed: Differences, originals: dict[str, str]
) -> dict[str, tuple[str, str]]:
    """A submodule's edits are in a snapshot as a commit that only carries them."""
    found: dict[str, tuple[str, str]] = {}
    for name, (old, new) in submodules.moved(top, changed).items():
        inner = top / name
        first = originals.get(name, changed[name][0]).partition(" ")[2] or old
        before, after = _snapshot_of(inner, old), _snapshot_of(inner, new)
        own = {n: was for n, (was, __) in objects.differences(inner, first, old).items()}
        if wiped := find(inner, before, after, objects.differences(inner, old, new), own):
            objects.pin(inner, "refs/layered/wiped", {old, first})
            found |= {f"{name}/{storable(path)}": entries for path, entries in wiped.items()}
    return found


def _snapshot_of(top: Path, commit: str) -> Snapshot:
    head = objects.resolve(top, f"{commit}^") if objects.is_a_carrier(top, commit) else commit
    uncommitted = objects.differences(top, head or commit, commit)
    files = {name: (old, "") for name, (old, __) in uncommitted.items()}
    return Snapshot(objects.tree_of(top, commit), head or commit, files)


def _committed(top: Path, before: Snapshot, after: Snapshot) -> dict[str, str]:
    """For each file that held uncommitted work, its entry without that work.

    If the agent moved HEAD back, the commits that it dropped count as uncommitted too.
    """
    if before.head and not objects.contains(top, after.head or before.head, before.head):
        kept = objects.tree_of(top, objects.merge_base(top, before.head, after.head))
        found = objects.differences(top, kept, before.tree)
        return {storable(name): old for name, (old, _) in found.items()}
    return {name: entry for name, (entry, _) in before.files.items()}


def _lines(top: Path, entry: str) -> set[bytes]:
    return {line.strip() for line in objects.content(top, entry).splitlines()} - {b""}


def _only_undoes(top: Path, baseline: str, theirs: str, new: str) -> bool:
    """Whether the file was put back as committed, and then edited somewhere else."""
    if ABSENT in (theirs, new):
        return False
    added = _lines(top, theirs) - _lines(top, baseline)
    if not added or added & _lines(top, new):
        return False
    # Had the agent rewritten those lines, the two changes would conflict.
    base, *sides = (objects.content(top, entry).splitlines() for entry in (baseline, theirs, new))
    return _touched(base, sides[0]).isdisjoint(_touched(base, sides[1]))


def _touched(base: list[bytes], changed: list[bytes]) -> set[int]:
    """The gaps between lines of `base` that a change lies in or beside."""
    steps = SequenceMatcher(None, base, changed).get_opcodes()
    return {
        gap for kind, start, end, *_ in steps if kind != "equal" for gap in range(start, end + 1)
    }
