"""An attempt's work, as a value that never changes. Checks and reviews see only this."""

from pathlib import Path

from msgspec import Struct

from layered.checkout.tracking.trail import Trail
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import GitError, real


class Version(Struct, frozen=True):
    """The project as a check is to see it."""

    tree: str
    ignored: tuple[tuple[str, str], ...] = ()  # Entries to lay over the files that git ignores.
    outputs_until: float = 0  # It also has the checkout's build output from before this time.
    spoiled: tuple[str, ...] = ()  # Files to make unreadable after the setup, which may read them.


class Work(Struct, frozen=True):
    """The project without a change, and with it."""

    base: Version
    result: Version
    head: str  # The commit that both are on top of.
    began_at: float = 0


def base_tree(top: Path, trail: Trail, now: str) -> str:
    """The tree `now` without the task's changes. What others changed meanwhile stays.

    Empty if git does not have the old files.
    """
    pairs = {real(name): (trail.originals[name], new) for name, new in trail.finals.items()}
    changed = {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if old != new and "unstored" not in old + new
    }
    if not now:
        return ""
    try:
        first = trail.spans[0].before if len(trail.spans) == 1 else now
        if objects.differences(top, first, now) == changed:
            return first
        return tree_with(top, now, {name: old for name, (old, _) in changed.items()})
    except GitError:
        return ""


def work_in(top: Path, trail: Trail) -> Work | None:
    """All that a task has done so far, or None if git did not see it."""
    if not (base := base_tree(top, trail, trail.last_tree)):
        return None
    was, now = trail.ignored_tests or {}, trail.ignored_tests_now
    # A file that git has only begun or ceased to ignore is in one of the trees.
    names = [
        name
        for name in sorted(was.keys() | now.keys())
        if was.get(name) != now.get(name) and trail.originals.get(name) == trail.finals.get(name)
    ]
    return Work(
        Version(base, tuple((name, was.get(name, "")) for name in names)),
        Version(trail.last_tree, tuple((name, now.get(name, "")) for name in names)),
        trail.head,
        trail.began_at,
    )
