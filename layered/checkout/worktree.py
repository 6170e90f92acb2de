"""The life of a worktree: made, set up, moved to a new base, packed up and removed."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from layered.checkout.changes import Trail
from layered.checkout.checkout import Checkout, git_top
from layered.checkout.committing import stage
from layered.contracts.markdown.text import shorten
from layered.environment import Environment
from layered.errors import LayeredError
from layered.git import status, worktrees
from layered.git.repository import git
from layered.store.control import state_home
from layered.store.workspace import Workspace


class SetupError(LayeredError):
    """A command under `[worktree] setup` failed."""

    exit_code = 1


def worktrees_folder(ws: Workspace) -> Path:
    return state_home().resolve() / "worktrees" / ws.control.disk.root.name


class Worktree(Checkout):
    """One of a workspace's worktrees. They lie outside the project.

    On a cluster's worker, `workspace` is the task's stand-in workspace.
    """

    def __init__(
        self,
        ws: Workspace,
        name: str,
        *,
        branch: str | None = None,
        workspace: Path | None = None,
        workspace_in_project: Path | None = None,
    ) -> None:
        self._ws = ws
        self._unfinished = f"worktrees/{name}"  # Marks a tree that is half made or half removed.
        self.repository = git_top(ws.project) or ws.project
        self.top = worktrees_folder(ws) / name
        super().__init__(
            self._counterpart(ws.project) or self.top,
            workspace or ws.root,
            top=self.top,
            workspace_copy=self._counterpart(workspace_in_project or ws.root),
            branch=branch,
        )

    def _counterpart(self, path: Path) -> Path | None:
        """Where this tree has a path of the user's checkout."""
        if not path.is_relative_to(self.repository):
            return None
        return self.top / path.relative_to(self.repository)

    @property
    def exists(self) -> bool:
        return (self.top / ".git").exists()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Hold the lock on git's list of worktrees: git can trip over one that is half made."""
        lock = self._ws.control.lock("worktrees")
        lock.take(wait_s=None)
        try:
            yield
        finally:
            lock.release()

    def prepare(self, start: str, *, detached: bool = False) -> bool:
        """Make the tree unless it is there, whole. Returns whether it is new."""
        branch = None if detached else self.branch
        control = self._ws.control.disk
        if self.exists and not control.stat(self._unfinished):
            return False
        control.write(self._unfinished, b"")
        with self._alone():
            has_work = worktrees.add(self.repository, self.top, start, branch)
        worktrees.fill(self.top)
        if has_work or (detached and self.branch):
            worktrees.unshelve(self.top)
        self.folder.mkdir(parents=True, exist_ok=True)
        for pattern in self._ws.settings.worktree.copy:
            for source in self._ws.project.glob(pattern.rstrip("/")):
                _copy(source, self.folder / source.relative_to(self._ws.project))
        return True

    def reset_to(self, commit: str) -> None:
        """Make this a scratch tree of `commit`. Only for a tree that holds no work."""
        if not self.prepare(commit):
            worktrees.reset(self.top, commit)

    def set_up(self, environment: Environment) -> None:
        for command in self._ws.settings.worktree.setup:
            run = environment.run(command)
            if not run.passed:
                said = shorten(run.output[-400:], 400)
                raise SetupError(f"the worktree's setup failed: {command}: {said}")
        self._ws.control.disk.remove(self._unfinished)

    def head(self) -> str:
        return git(self.top, "rev-parse", "HEAD").decode().strip()

    def merge(self, commit: str, message: str) -> list[str]:
        """Merge `commit` in. On a conflict, nothing changes and the files are returned."""
        conflicts = worktrees.merge(self.top, commit, message)
        if conflicts:
            git(self.top, "merge", "--abort")
        return conflicts

    def move_onto(self, base: str) -> str:
        """Merge `base` in, letting it win each conflict. Returns the diff that was lost so."""
        return worktrees.move_onto(self.top, base)

    def keep_uncommitted(self, branch: str) -> None:
        worktrees.keep_uncommitted(self.top, branch)

    def shelve(self, trail: Trail) -> str:
        """A commit that also holds what the agent left uncommitted, which `prepare` takes apart."""
        tracker = self.tracker()
        dirty = status.uncommitted(self.top)[1]
        stage(self.top, [n for n in tracker.committable(tracker.changes(trail)) if n in dirty])
        return worktrees.shelve(self.top)

    def set_aside(self, name: str) -> Path:
        """Move the tree out of the way, with all that it holds."""
        kept = self.top.with_name(name)
        git(self.repository, "worktree", "move", str(self.top), str(kept))
        return kept

    def remove(self) -> None:
        control = self._ws.control.disk
        control.write(self._unfinished, b"")  # Half removed is no more usable than half made.
        worktrees.empty(self.top)
        with self._alone():
            worktrees.remove(self.repository, self.top)
        control.remove(self._unfinished)

    def variables(self) -> dict[str, str]:
        """`pip install -e` points at the main checkout. Checks must import this tree's code."""
        roots = [
            str(counterpart)
            for root in _editable_roots(self.repository, self._ws.project)
            if (counterpart := self._counterpart(root))
        ]
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        moved = [str(self._counterpart(Path(entry)) or entry) for entry in inherited if entry]
        return {"PYTHONPATH": os.pathsep.join([*roots, *moved])} if roots or moved else {}


def _copy(source: Path, target: Path) -> None:
    if os.path.lexists(target) and not source.is_dir():
        return  # git has brought it.
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


@cache
def _editable_roots(top: Path, project: Path) -> list[Path]:
    """Read from the Python environments in reach, without running any of them."""
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    prefixes = {project / ".venv", project / "venv", Path.home() / ".local"}
    prefixes |= {Path(program).parent.parent for program in programs}
    prefixes |= {
        Path(found) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (found := os.environ.get(name))
    }
    roots: list[Path] = []
    for prefix in sorted(prefixes):
        for site in prefix.glob("lib/python*/site-packages"):
            for file in [*site.glob("*.pth"), *site.glob("_*editable*.py")]:
                with suppress(OSError):
                    text = file.read_text(errors="replace")
                    paths = [
                        Path(line.strip()) for line in text.splitlines() if line.startswith("/")
                    ]
                    mapping = "".join(re.findall(r"^MAPPING.*", text, re.MULTILINE))
                    paths += [Path(found).parent for found in re.findall(r"'(/[^']+)'", mapping)]
                    roots += [p.resolve() for p in paths if not p.is_relative_to(site)]
    return [root for root in dict.fromkeys(roots) if root.is_relative_to(top)]
