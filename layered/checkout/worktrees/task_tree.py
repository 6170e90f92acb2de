"""A worktree while a task has it. The task's work is always one commit on top of its base.

Whatever an agent does to HEAD, the index or branches there, only the files count.
"""

import filecmp
import os
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from layered.checkout.commits import committing, mending
from layered.checkout.commits.hooks import hooks_in
from layered.checkout.tracking import own_files
from layered.checkout.tracking.changes import ChangeTracker
from layered.checkout.tracking.ignored import holds_dependencies
from layered.checkout.tracking.snapshots import snapshotter
from layered.checkout.tracking.trail import Trail
from layered.checkout.worktrees import provision
from layered.checkout.worktrees.worktree import Worktree
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun, Environment
from layered.git import branches, objects, submodules, worktrees
from layered.git.index import Index, temporary_index
from layered.git.repository import GitError, git, git_names, real, storable
from layered.messages import _
from layered.secrets import cleaner_for
from layered.store.workspace import Workspace


class TaskTree(Worktree):
    """`branch` follows the work, except on a worker, where the coordinator moves it."""

    is_accepted = False  # Then its work is committed as it is, with any secret.

    def __init__(
        self, ws: Workspace, name: str, branch: str | None, stand_in: Path | None = None
    ) -> None:
        super().__init__(ws, name, stand_in)
        self.branch = branch

    def start_from(
        self, base: str, work: str, trail: Trail, message: str, *, keep_ignored: bool = False
    ) -> None:
        """Reset the tree to `base`, and make the change of the commit `work` again, if any.

        A file in conflict stays as `base` has it, and the trail keeps the diff that was dropped.
        """
        self.reset_to(base, keep_ignored=keep_ignored)
        conflicts: list[str] = []
        changed: objects.Differences = {}
        trail.last_tree = objects.tree_of(self.repository, base)
        if work:
            conflicts = mending.apply(self.top, work)
            worktrees.abandon_commands(self._git_folder)
            worktrees.clean(self.top, self.copied, ignored_too=False)
            self.check_out_submodules()
            now = Index(self.top).write_tree()
            changed = objects.differences(self.top, trail.last_tree, now)
            trail.last_tree = now
        trail.count_only(changed)
        trail.guarded = [name for name in trail.guarded if name in trail.originals]
        trail.before = None
        trail.ignored_at_start = [] if keep_ignored else None
        trail.watched = trail.watched or bool(work)
        trail.base = base
        if conflicts:
            plain = "--no-ext-diff", "--no-color", "--submodule=diff", "--format="
            pathspecs = [f":(literal){name}" for name in conflicts[:200]]
            dropped = git(self.top, "show", *plain, work, "--", *pathspecs)
            owed = [name for name in trail.conflicts if name not in trail.finals]  # From before.
            earlier = trail.dropped if owed else ""
            trail.dropped = clip(earlier + dropped.decode(errors="replace"), 20_000)
            trail.conflicts = list(dict.fromkeys([*owed, *map(storable, conflicts)]))
            self.keep(work)
        self._move_branch(trail, self._commit_of(trail.last_tree, base, message))

    def _commit_of(self, tree: str, base: str, message: str) -> str:
        if tree == objects.tree_of(self.repository, base):
            return base
        return objects.commit_tree(self.top, tree, base, message)

    def keep(self, commit: str) -> None:
        """Give a commit that the task's branch will not hold a branch of its own."""
        if self.branch and not self.is_on_a_worker:
            stem = self.branch.removeprefix("layered")[1:]
            branches.make_free(self.repository, f"{stem}-kept", commit)

    def _move_branch(self, trail: Trail, commit: str) -> None:
        if self.branch and not self.is_on_a_worker and commit != trail.commit:
            try:
                branches.move(self.repository, self.branch, trail.commit, commit)
            except GitError:
                found = objects.resolve(self.repository, branches.ref_of(self.branch)) or ""
                if found == trail.commit:
                    raise
                trees = {objects.tree_of(self.repository, c) for c in (found, commit)}
                if found and len(trees) > 1:  # Somebody else has committed there.
                    self.keep(found)
                branches.move(self.repository, self.branch, found, commit)
        trail.commit = commit

    def save(self, tracker: ChangeTracker, trail: Trail, message: str) -> None:
        """Put the work on its branch as it stands. No hook runs, and the files do not change."""
        self._move_branch(trail, self.work_commit(tracker, trail, message))

    def work_commit(self, tracker: ChangeTracker, trail: Trail, message: str) -> str:
        """A commit of the base with the task's changes, and nothing that checks or set-up left."""
        self._commit_submodules(tracker, trail, message)
        if not (wanted := tracker.committable(trail)):
            return trail.base
        wanted |= {} if self.is_accepted else self._without_secrets(wanted, trail.base)
        base_tree = objects.tree_of(self.repository, trail.base)
        tree = trail.last_tree
        in_snapshot = objects.differences(self.top, base_tree, tree) if tree else {}
        if wanted != {path: new for path, (__, new) in in_snapshot.items()}:
            with temporary_index(self.top) as index:
                tree = committing.fill(index, base_tree, wanted)
        if trail.commit not in ("", trail.base) and self._is_commit_of(trail, tree):
            return trail.commit
        return self._commit_of(tree, trail.base, message)

    def _without_secrets(self, entries: dict[str, str], base: str) -> dict[str, str]:
        """A branch may be pushed, so it gets a mark in place of a secret. The files stay."""
        clean, found = cleaner_for(self._ws.settings, self.repository, base), {}
        for name, entry in entries.items():
            data = objects.content(self.top, entry) if entry.startswith("100") else b""
            if (safe := clean.file(data)) != data:
                found[name] = objects.store(self.top, safe, entry[:6])
        return found

    def _is_commit_of(self, trail: Trail, tree: str) -> bool:
        if not objects.exists(self.top, trail.commit):
            return False
        parent = objects.resolve(self.top, f"{trail.commit}^")
        return (parent, objects.tree_of(self.repository, trail.commit)) == (trail.base, tree)

    def _commit_submodules(self, tracker: ChangeTracker, trail: Trail, message: str) -> None:
        """Turn edits in submodules into commits there, which the user's copies get too."""
        changed = [
            real(name)
            for name, entry in trail.finals.items()
            if entry.startswith(objects.SUBMODULE) and entry != trail.originals[name]
        ]
        changed = [path for path in changed if submodules.is_checked_out(self.top / path)]
        if not changed:
            return
        if self.is_on_a_worker:
            raise GitError(
                _("a change in the submodule {changed} cannot leave a worker", changed=changed[0])
            )
        tracker.begin(trail)
        for path in changed:
            _commit_submodule(self.top / path, self.repository / path, message, self.repository)
        tracker.end(trail)

    def commit(
        self, environment: Environment, tracker: ChangeTracker, trail: Trail, message: str
    ) -> CommandRun | None:
        """Commit the work, with the user's hooks on, and leave HEAD at that commit."""
        worktrees.abandon_commands(self._git_folder)
        Index(self.top).reveal()  # Git cannot reset an edited file that it was told to overlook.
        self.save(tracker, trail, message)  # First, so that a rejection loses nothing.
        self.copy_what_is_gone()
        rejection = None
        if trail.commit != trail.base and hooks_in(self.top, self.hook_folder()):
            rejection = self._commit_with_hooks(environment, tracker, trail, message)
        if not rejection:
            worktrees.detach_at(self.top, trail.commit)  # Checks expect HEAD and the index there.
            Index(self.top).run("read-tree", "--reset", trail.commit)
        Index(self.top).overlook(self._world.tracked if self._world else [])
        tree = objects.tree_of(self.repository, trail.commit)
        is_exact = tree == trail.last_tree and not trail.ignored_made
        trail.checked_tree = tree if is_exact and not self._holds_more() else ""
        return rejection or self._stranded(trail)

    def drop_dependencies(self) -> None:
        """Free the disk of a tree that waits for the guardian. A retry copies them again."""
        for path in (self.top / name for name in self._unwatched()):
            if path.parent.resolve() == path.parent and holds_dependencies(path):
                worktrees.delete(path)

    def copy_what_is_gone(self) -> bool:
        """Bring back the copied paths that were deleted, as by `git clean -x`. True if any were."""
        found = False
        copier = provision.Copier(self.repository, self.top, set())
        for name in self.copied:
            path = self.top / name
            if not os.path.lexists(path) and path.parent.resolve() == path.parent:
                with suppress(OSError):
                    copier.copy(name)
                found = True
        return found

    def _holds_more(self) -> bool:
        """Whether checks here may see something that a fresh tree of the commit would not."""
        if self.copied or (self.top / ".gitmodules").exists():
            return True
        report = os.path.relpath(self.folder / "task-result.md", self.top)
        others = git_names(self.top, "ls-files", "-z", "--others", "--directory")
        return any(n != report and own_files.CACHES.isdisjoint(n.split("/")) for n in others)

    def _stranded(self, trail: Trail) -> CommandRun | None:
        """A rejection, if a submodule is at a commit that nobody else could check out."""
        if not any(entry.startswith(objects.SUBMODULE) for entry in trail.finals.values()):
            return None
        if not (paths := submodules.stranded(self.top, self.repository)):
            return None
        said = _("Edits in a new submodule cannot land: {names}", names=storable(", ".join(paths)))
        return CommandRun(
            "git commit", 1, _("{said}. Leave it at a commit that its remote has.", said=said)
        )

    def edited_copies(self, named: Collection[str]) -> list[str]:
        def is_edited(ours: Path, theirs: Path) -> bool:
            if ours.is_symlink() or not ours.is_file() or not theirs.is_file():
                return False
            is_newer = ours.stat().st_mtime_ns > theirs.stat().st_mtime_ns
            return is_newer and not filecmp.cmp(ours, theirs)

        return [storable(n) for n in self.copied if is_edited(self.top / n, self.repository / n)]

    def _commit_with_hooks(
        self, environment: Environment, tracker: ChangeTracker, trail: Trail, message: str
    ) -> CommandRun | None:
        worktrees.detach_at(self.top, trail.base)
        rejection = self.pre_commit(environment, tracker, trail)
        self.save(tracker, trail, message)
        index = Index(self.top)
        index.run("read-tree", "--reset", trail.commit)
        # The merge queue signs what lands, where a missing key cannot look like a rejection.
        rejection = rejection or committing.commit_index(
            environment, index, message, self.hook_folder(), may_sign=False
        )
        if not rejection:
            self._move_branch(trail, objects.head(self.top) or trail.commit)
        return rejection


def _commit_submodule(ours: Path, theirs: Path, message: str, repository: Path) -> None:
    """Commit a submodule's edits, those of its own submodules first."""
    for path in submodules.listed(ours):
        if submodules.is_checked_out(ours / path):
            _commit_submodule(ours / path, theirs / path, message, repository)
    taken = snapshotter(ours).take(partial(own_files.is_noise, ours))
    commit = taken.head
    if taken.tree != objects.tree_of(ours, commit):
        commit = objects.commit_tree(ours, taken.tree, commit, message)
        worktrees.detach_at(ours, commit)
        Index(ours).run("read-tree", "--reset", commit)
    if not submodules.is_checked_out(theirs):
        if submodules.is_published(ours):
            return
        theirs = repository  # It cannot land, and is kept there.
    if not objects.exists(theirs, commit):
        submodules.bring_home(ours, theirs, commit)
