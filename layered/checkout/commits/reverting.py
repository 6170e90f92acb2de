"""Takes changes out again by a three-way merge, so that what came after them stays."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from layered.checkout.commits.mending import mend
from layered.checkout.tracking.snapshots import snapshotter
from layered.checkout.worktrees.worktree import Worktree
from layered.environment import Environment
from layered.git import objects, worktrees
from layered.git.index import Index, temporary_index
from layered.git.repository import GitError


class Conflict(Exception):
    """Later work has changed the same lines of these files."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(", ".join(names))
        self.names = names


def without(
    tree: Worktree, commit: str, changes: Sequence[tuple[str, str]], environment: Environment
) -> str:
    """The tree of `commit` without some changes, each given as before and after, oldest first."""
    top = tree.repository
    mender = partial(mend, tree.top, environment=environment)
    tree.reset_to(commit)
    for before, after in reversed(changes):
        old, new = objects.tree_of(top, before), objects.tree_of(top, after)
        backwards = objects.carrier(top, old, objects.carrier(top, new, ""))
        if conflicts := worktrees.apply(tree.top, backwards, mender):
            raise Conflict(conflicts)
    return Index(tree.top).write_tree()


def change_files(top: Path, now: str, wanted: str) -> None:
    """Bring the user's files from their last snapshot to the tree `wanted`.

    It is one git command, which outlives a kill of ours, and refuses if a file was saved meanwhile.
    """
    with temporary_index(top, snapshotter(top).index_path) as index:
        index.run("update-index", "-q", "--refresh")
        index.run("read-tree", "-m", "-u", "--no-recurse-submodules", now, wanted)
    with suppress(GitError):  # Their index is in conflict, or locked.
        _unstage(top, objects.differences(top, now, wanted))


def _unstage(top: Path, taken: objects.Differences) -> None:
    """Take the change out of the user's index too where it is staged, or a commit would add it."""
    head = objects.tree_of(top, objects.resolve(top, "HEAD") or "")
    staged = objects.differences(top, head, Index(top).write_tree())
    entries = {n: new for n, (old, new) in taken.items() if n in staged and staged[n][1] == old}
    Index(top).set_entries(entries, len(head))
