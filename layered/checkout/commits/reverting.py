"""Takes changes out again by a three-way merge, so that what came after them stays."""

from collections.abc import Sequence

from layered.checkout.commits import mending
from layered.checkout.worktrees.worktree import Worktree
from layered.environment import Environment
from layered.git import objects
from layered.git.index import Index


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
    tree.reset_to(commit)
    for before, after in reversed(changes):
        old, new = objects.tree_of(top, before), objects.tree_of(top, after)
        backwards = objects.carrier(top, old, objects.carrier(top, new, ""))
        if conflicts := mending.apply(tree.top, backwards, environment):
            raise Conflict(conflicts)
    return Index(tree.top).write_tree()
