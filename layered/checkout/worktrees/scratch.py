"""Trees in which a check runs on a version of the project that nobody is working on."""

import itertools
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from layered.checkout.tracking.ignored import holds_dependencies
from layered.checkout.tracking.work import Version
from layered.checkout.worktrees import provision
from layered.checkout.worktrees.worktree import Worktree
from layered.environment import Environment
from layered.git import objects, worktrees
from layered.git.repository import real
from layered.store.workspace import Workspace

PREFIX = "_scratch-"


class ScratchTree(Worktree):
    def variables(self) -> dict[str, str]:
        """Cargo goes by file times, and husky would install itself into the user's git config."""
        return super().variables() | {"CARGO_TARGET_DIR": str(self._store / "cargo"), "HUSKY": "0"}

    def hold(self, version: Version, head: str) -> None:
        self.reset_to(objects.carrier(self.repository, version.tree, head))
        if version.outputs_until:
            copier = provision.Copier(self.repository, self.top, set(), version.outputs_until)
            for name in provision.left_out(self.repository, self._ws.root, self.copied):
                copier.copy(name)
        for name, entry in version.ignored:
            worktrees.delete(self.top / real(name))
            if entry:
                self.put(name, objects.content(self.repository, entry)).chmod(int(entry[3:6], 8))

    def put(self, name: str, data: bytes) -> Path:
        """Write a file that git is not to store. No link in the tree may lead it elsewhere."""
        path = self.top / real(name)
        for folder in reversed(path.relative_to(self.top).parents[:-1]):
            if (self.top / folder).is_symlink() or not (self.top / folder).is_dir():
                worktrees.delete(self.top / folder)
                (self.top / folder).mkdir()
        worktrees.delete(path)
        path.write_bytes(data)
        return path


class ScratchTrees:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self.disk = ws.control.disk

    def lacking(self) -> list[str]:
        """The checkout's ignored files, such as a build, that a scratch tree does not get."""
        tree = Worktree(self._ws, PREFIX)
        return provision.left_out(tree.repository, self._ws.root, tree.copied)

    def copies_named_like(self, sources: list[str], until: float) -> list[str]:
        """The ignored files from before a time that may have been built from these sources."""
        tree, stems = Worktree(self._ws, PREFIX), {Path(name).stem for name in sources}
        tops = (tree.repository / name for name in tree.copied)
        found = (p for top in tops if not holds_dependencies(top) for p in [top, *top.rglob("*")])
        old = (p for p in found if p.stem in stems and p.is_file() and p.stat().st_mtime < until)
        return [str(path.relative_to(tree.repository)) for path in old]

    @contextmanager
    def open(
        self, version: Version, head: str, ours: Environment
    ) -> Iterator[tuple[ScratchTree, Environment]]:
        """A tree that is set up, with `version` as a commit on top of `head`. A lock keeps it ours.

        Its environment is like `ours`.
        """
        for name in (f"{PREFIX}{number}" for number in itertools.count(1)):
            with self._ws.control.lock(name).held(wait_s=0) as is_ours:
                if is_ours:
                    tree = ScratchTree(self._ws, name)
                    tree.hold(version, head)
                    there = tree.environment_like(ours)
                    with closing(tree):
                        tree.set_up(there)
                        yield tree, there
                    return
