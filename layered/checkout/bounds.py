"""Which parts of a tree a sandboxed program can write."""

import os
from functools import cache
from itertools import chain
from pathlib import Path

from layered.checkout.tracking.changes import Place
from layered.checkout.tracking.ignored import too_large
from layered.git import submodules
from layered.git.repository import git_line
from layered.sandbox.mounts import Bounds
from layered.sandbox.places import paths_of, places
from layered.settings.schema import SandboxSettings

# What layered keeps in a workspace that is the project's own folder.
_RECORDS = [
    "layered.toml",
    "journal.jsonl",
    "current-task.md",
    "session-state.md",
    "lanes",
    "discussions",
    ".staging",
    "tasks/T-*",
    "templates/**/*.j2",
]


@cache
def git_path(top: Path, *option: str) -> Path:
    """A folder of git's, as `git rev-parse` names it for this tree."""
    return (top / git_line(top, "rev-parse", *option)).resolve()


def _git_entries(top: Path) -> list[Path]:
    """`.git` in this tree and in its submodules."""
    inner = (_git_entries(top / path) for path in submodules.listed(top))
    return [top / ".git", *chain.from_iterable(inner)]


def bounds_of(place: Place, repository: Path) -> Bounds:
    """The tree is writable, without git's files and layered's."""
    read, private = [place.top / ".git"], []
    if place.in_git:
        common = git_path(repository, "--git-common-dir")
        read = [*_git_entries(place.top), common]
        private = [common / "lfs"]  # To compare a changed file, Git LFS stores it first.
    if place.is_worktree:
        read += [repository, place.top.parent]  # The other lanes lie beside this one.
    else:
        read += [place.folder / name for name in places().project_settings]
        if place.in_git:
            read.append(git_path(place.top, "--git-path", "hooks"))
            read += [
                place.top / name for name in too_large(place.top, place.workspace or place.top)
            ]
    if workspace := place.workspace:
        if place.folder.is_relative_to(workspace):
            read += [path for pattern in _RECORDS for path in workspace.glob(pattern)][:200]
        else:
            read.append(workspace)
    return Bounds(place.folder, [place.top], read, private, is_users_own=not place.is_worktree)


def seals_the_workspace(place: Place, settings: SandboxSettings) -> bool:
    """Whether no sandboxed program can change the workspace, or put another in its place."""
    workspace = place.workspace
    if not workspace or place.folder.is_relative_to(workspace):
        return False
    for opened in paths_of(settings.write, place.folder, os.environ):
        if opened.is_relative_to(workspace) or workspace.is_relative_to(opened):
            return False
    # Deeper in the tree, a folder above it could be moved away.
    return workspace.parent == place.top or not workspace.is_relative_to(place.top)
