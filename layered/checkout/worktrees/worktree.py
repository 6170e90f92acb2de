"""A worktree of our own. It is used again and again, and each use starts from the same state."""

import os
from functools import cached_property
from pathlib import Path

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.changes import Place
from layered.checkout.worktrees import provision, python_paths
from layered.errors import SetupError
from layered.git import submodules, worktrees
from layered.git.index import Index
from layered.git.repository import GitError, git_names
from layered.messages import _
from layered.sandbox.mounts import Bounds
from layered.store.workspace import Workspace
from layered.system.state_home import private_folder, state_home, trees_home
from layered.worlds import env_lines

_MOST_PATHSPECS = 500


def worktrees_folder(ws: Workspace) -> Path:
    """Trees that lie in the state folder stay there until `layered clean` removes the last."""
    stored = state_home().resolve() / "worktrees" / ws.control.disk.root.name
    return stored if stored.exists() else trees_home() / stored.name


class Worktree(Checkout):
    """One of a workspace's worktrees. They lie outside the project, and are always detached.

    On a cluster's worker, `stand_in` is the task's stand-in workspace.
    """

    def __init__(self, ws: Workspace, name: str, stand_in: Path | None = None) -> None:
        super().__init__(ws.project, ws.root)
        self.name = name
        self._ws = ws
        self.is_on_a_worker = stand_in is not None
        self.top = worktrees_folder(ws) / name
        self.folder = self._counterpart(ws.project) or self.top
        self.workspace = stand_in or ws.root
        self.place = Place(
            top=self.top,
            folder=self.folder,
            in_git=True,
            workspace=self.workspace,
            workspace_copy=self._counterpart(ws.root),
            is_worktree=True,
        )

    def _counterpart(self, path: Path) -> Path | None:
        """Where this tree has a path of the user's checkout."""
        if not path.is_relative_to(self.repository):
            return None
        return self.top / path.relative_to(self.repository)

    @property
    def exists(self) -> bool:
        return worktrees.git_folder(self.top) is not None

    @property
    def _git_folder(self) -> Path:
        if not (folder := worktrees.git_folder(self.top)):
            raise GitError(_("the worktree was removed"), where=str(self.top))
        return folder

    @cached_property
    def copied(self) -> list[str]:
        """The paths that this tree gets from the user's checkout."""
        ws = self._ws
        return provision.wanted(self.repository, ws.project, ws.root, ws.settings.worktree.copy)

    @property
    def _store(self) -> Path:
        """What package managers keep for this tree alone. It outlives a reset."""
        return self.top.with_name(f"_store-{self.name}")

    def variables(self) -> dict[str, str]:
        found = python_paths.variables(self.repository, self.top, self.copied)
        own, shared = self._store / "maven", Path.home() / ".m2/repository"
        maven = f"-Dmaven.repo.local={own} -Dmaven.repo.local.tail={shared}"
        found["MAVEN_OPTS"] = f"{maven} {os.environ.get('MAVEN_OPTS', '')}"
        # uv and pnpm would hard-link one file into every tree, and into their cache.
        found["UV_LINK_MODE"] = "copy"
        if (self.repository / "pnpm-lock.yaml").exists():
            for tool in "npm", "pnpm":
                found[f"{tool}_config_package_import_method"] = "clone-or-copy"
        if any(self._ws.project.glob("poetry.lock")) or any(self._ws.project.glob("*/poetry.lock")):
            found["POETRY_VIRTUALENVS_PATH"] = str(self._store / "poetry")
            found["POETRY_VIRTUALENVS_CREATE"] = "true"
            found["VIRTUAL_ENV"] = found["CONDA_PREFIX"] = ""  # Poetry would install into it.
        return found

    def bounds(self) -> Bounds:
        self._store.mkdir(exist_ok=True)
        return super().bounds().writing(self._store)

    def _unwatched(self) -> list[str]:
        tracked = self._tracked_among_copied()
        return [n for n in self.copied if not any(f"{t}/".startswith(f"{n}/") for t in tracked)]

    def _tracked_among_copied(self) -> set[str]:
        if not self.copied:
            return set()
        pathspecs = [f":(literal){name}" for name in self.copied]
        if len(pathspecs) > _MOST_PATHSPECS:
            pathspecs = []
        return set(git_names(self.top, "ls-files", "-z", "--", *pathspecs))

    def reset_to(self, commit: str, *, keep_ignored: bool = False) -> None:
        """Make this a clean tree of `commit`, with its submodules and the user's ignored files.

        Whatever the tree held is dropped, so its work must be on a branch.
        """
        self.close()
        if self.exists:
            worktrees.abandon_commands(self._git_folder)
            worktrees.delete(self._git_folder / "modules")  # Left by `git submodule add`.
            try:
                folders = [name for name in self.copied if (self.top / name).is_dir()]
                if env_lines.swaps_in(self.top):
                    Index(self.top).reveal()
                worktrees.check_out(self.top, commit)
                worktrees.clean(self.top, folders, ignored_too=not keep_ignored)
            except GitError:  # Its last user left it beyond git's help.
                self._make(commit)
        else:
            self._make(commit)
        private_folder(self.top).remove(env_lines.RECORD)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.check_out_submodules()
        copier = provision.Copier(self.repository, self.top, self._tracked_among_copied())
        for name in self.copied:
            try:
                copier.copy(name)
            except OSError as error:
                raise SetupError(
                    _("{name} cannot be copied to a worktree: {error}", name=name, error=error)
                ) from error

    def _make(self, commit: str) -> None:
        self.remove()
        self.top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # It will hold `.env`.
        with self._ws.control.lock("worktrees").held():  # Git can trip over one that is half made.
            worktrees.add(self.repository, self.top, commit)
        worktrees.check_out(self.top, commit)

    def check_out_submodules(self) -> None:
        submodules.check_out(self.top, self.repository)

    def remove(self) -> None:
        self.close()
        worktrees.delete(self._store)
        folder = worktrees.git_folder(self.top)
        if folder:  # First, so that a tree which is half deleted is never taken for a whole one.
            with self._ws.control.lock("worktrees").held():
                worktrees.delete(folder)
        worktrees.delete(self.top)
        worktrees.delete(private_folder(self.top).root / "snapshot-index")

    def set_aside(self) -> Path:
        """Move the files of a tree that git no longer knows out of the way, and keep them."""
        kept = self.top.with_name(f"kept-{os.urandom(4).hex()}")
        self.top.rename(kept)
        return kept
