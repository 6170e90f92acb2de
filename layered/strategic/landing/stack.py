"""Puts the commits of several tasks on top of each other, in a worktree that is only for that."""

from layered.checkout.commits import mending
from layered.checkout.commits.target import Tip
from layered.checkout.worktrees.worktree import Worktree
from layered.environment import Environment
from layered.git import objects
from layered.state.lines import Merged


class Stack:
    """Commits on top of a tip. Only the change of each is taken, never its history."""

    def __init__(self, tree: Worktree, tip: Tip) -> None:
        self.tree = tree
        self.tip = tip
        self.head = tip.commit
        self.layers: list[Merged] = []  # `before` is `after` if a change was there already.
        self._signs = objects.signs_commits(tree.repository)
        self._is_checked_out = False

    @property
    def tree_id(self) -> str:
        return objects.tree_of(self.tree.repository, self.head)

    def add(self, task_id: str, commit: str, environment: Environment | None = None) -> list[str]:
        """Add a task's commit. On a conflict nothing changes, and the files are returned."""
        before = self.head
        if not commit:
            pass
        elif objects.resolve(self.tree.repository, f"{commit}^") == before and not self._signs:
            self.head = commit
            self._is_checked_out = False
        else:
            self.check_out()
            if conflicts := mending.pick(self.tree.top, commit, environment):
                return conflicts
            self.head = objects.head(self.tree.top) or before
        self.layers.append(Merged(before, self.head, task=task_id))
        return []

    def check_out(self) -> None:
        """Make the worktree hold the stack, if it does not yet."""
        if not self._is_checked_out:
            self.tree.reset_to(self.head)
            self._is_checked_out = True
