"""Makes a worktree fit to work and check in."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from layered.agents.caller import Caller
from layered.checks.commands import run_command
from layered.contracts.markdown.text import shorten
from layered.git import worktrees
from layered.git.repository import GitError, top_level
from layered.store.control import state_home
from layered.store.workspace import Workspace

_top_level = cache(top_level)


class Worktree:
    """One of a workspace's worktrees. They lie outside the project."""

    def __init__(self, ws: Workspace, name: str) -> None:
        self._ws = ws
        self.top = _top_level(ws.project) or ws.project
        self.path = state_home().resolve() / "worktrees" / ws.control.disk.root.name / name
        self.folder = self.twin(ws.project) or self.path
        self._ready = f"worktrees/{name}"

    def twin(self, path: Path) -> Path | None:
        return self.path / path.relative_to(self.top) if path.is_relative_to(self.top) else None

    @property
    def exists(self) -> bool:
        return (self.path / ".git").exists()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """git can trip over another worktree that is half made."""
        lock = self._ws.control.lock("worktrees")
        lock.take(wait_s=None)
        try:
            yield
        finally:
            lock.release()

    def make(self, start: str, branch: str | None = None) -> bool:
        """True if it is new. One that was being made when we died is made again."""
        control = self._ws.control.disk
        if self.exists and not control.stat(self._ready):
            return False
        control.write(self._ready, b"")
        with self._alone():
            has_work = worktrees.add(self.top, self.path, start, branch)
        worktrees.fill(self.path)
        if has_work:
            worktrees.unshelve(self.path)
        self.folder.mkdir(parents=True, exist_ok=True)
        for pattern in self._ws.settings.worktree.copy:
            for source in self._ws.project.glob(pattern.rstrip("/")):
                _copy(source, self.folder / source.relative_to(self._ws.project))
        return True

    def set_up(self, caller: Caller) -> None:
        for command in self._ws.settings.worktree.setup:
            run = run_command(caller, command, self._ws.settings.check_timeout)
            if not run.passed:
                raise GitError(
                    f"the worktree's setup failed: {command}: {shorten(run.output[-400:], 400)}"
                )
        self._ws.control.disk.remove(self._ready)

    def remove(self) -> None:
        control = self._ws.control.disk
        control.write(self._ready, b"")  # Half removed is no more usable than half made.
        worktrees.empty(self.path)
        with self._alone():
            worktrees.remove(self.top, self.path)
        control.remove(self._ready)

    def variables(self) -> dict[str, str]:
        """`pip install -e` points at the main checkout. Checks must import this tree's code."""
        roots = [
            str(twin)
            for root in _editable_roots(self.top, self._ws.project)
            if (twin := self.twin(root))
        ]
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        moved = [str(self.twin(Path(entry)) or entry) for entry in inherited if entry]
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
