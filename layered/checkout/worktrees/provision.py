"""Gives a worktree what git ignores and the work needs: dependencies, generated files, `.env`.

They are copies, never links, so nothing that a task does reaches the user's own. A tree that is
used again gets only the files that differ.
"""

import math
import os
import re
import shlex
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reflink_copy import reflink_or_copy

from layered.checkout.tracking import own_files
from layered.git import submodules, worktrees
from layered.git.repository import git_names

# What a build or a test run makes again. A stale copy could let broken work pass its checks.
_OUTPUTS = re.compile(
    r"dist|_?build|out|target|coverage|htmlcov|logs?|te?mp|\.coverage.*|\.eslintcache"
    r"|\.(next|nuxt|turbo|cache|parcel-cache|tox|nox|gradle|idea|vscode|direnv|import_linter_cache)"
    r"|.*\.(log|o|obj|class|py[co]|tsbuildinfo)"
)
_DEPENDENCIES = ("node_modules", "vendor", ".yarn")  # These and virtual environments: any size.
# Tools check these against their sources and write them in place, so each tree keeps its own.
_OWN_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}
_LEDGERS = (
    ".package-lock.json",
    ".yarn-integrity",
    ".yarn-state.yml",
    "lock.yaml",
)  # Set-up rewrites them.
LARGEST_OTHER = 200 * 1024 * 1024
_LISTING_LASTS_S = 30
# Launchers and the notes of an editable install name the checkout by its absolute path.
_NAMES_THE_CHECKOUT = re.compile(
    r"(^|/)\.?bin/[^/]+$|\.pth$|\.egg-link$|/_[^/]*editable[^/]*\.py$|/direct_url\.json$"
    r"|/pyvenv\.cfg$|/\.modules\.yaml$|/\.pnpm-workspace-state[^/]*\.json$"
)
_LARGEST_REWRITTEN = 1 << 20
# The two ways in which pip and uv begin a launcher. The groups are Python's path and its options.
_STARTS_PYTHON = re.compile(
    rb"#!(?:/bin/sh\n'''exec' [\"']?)?(/[^\n]*?/python[\d.]*)[\"']?((?: -\w+)*)"
    rb"(?: \"\$0\" \"\$@\"\n' ''')?\n"
)

_listings: dict[Path, tuple[float, list[str]]] = {}


def ignored_in(repository: Path, workspace: Path) -> list[str]:
    """What git ignores in the user's checkout, without caches and layered's own files."""
    options = "-z", "--ignored=matching", "-unormal", "--no-renames", "--ignore-submodules=all"
    rows = git_names(repository, "status", "--porcelain", *options)
    names = [row[3:].rstrip("/") for row in rows if row.startswith("!! ")]
    for path in submodules.listed(repository):
        if submodules.is_checked_out(repository / path):
            names += [f"{path}/{name}" for name in ignored_in(repository / path, workspace)]
    home = os.path.relpath(workspace, repository) + "/"

    def is_layereds(name: str) -> bool:
        if workspace != repository:
            return f"{name}/".startswith(home)
        is_folder = name in ("lanes", "kept", "discussions")
        return is_folder or own_files.is_layereds(name, workspace, is_the_project=False)

    return [name for name in names if not own_files.is_noise(name) and not is_layereds(name)]


def wanted(repository: Path, project: Path, workspace: Path, copy: Sequence[str]) -> list[str]:
    """The paths to copy, relative to the top: those that work needs, and those under `copy`."""
    listed_at, found = _listings.get(repository, (-_LISTING_LASTS_S, []))
    if time.monotonic() - listed_at >= _LISTING_LASTS_S:
        found = [n for n in ignored_in(repository, workspace) if _is_needed(repository / n)]
        _listings[repository] = time.monotonic(), found
    named = [path for pattern in copy for path in project.glob(pattern.rstrip("/"))]
    return sorted({*found, *(os.path.relpath(path, repository) for path in named)})


def left_out(repository: Path, workspace: Path, copied: Sequence[str]) -> list[str]:
    """The build output and caches that a worktree does not get, though they are small enough."""
    names = (name for name in ignored_in(repository, workspace) if name not in copied)
    return [name for name in names if _is_small_and_plain(repository / name)]


def holds_dependencies(path: Path) -> bool:
    return path.name in _DEPENDENCIES or os.path.exists(path / "pyvenv.cfg")


def is_output(path: Path) -> bool:
    return bool(_OUTPUTS.fullmatch(path.name))


def _is_needed(path: Path) -> bool:
    if holds_dependencies(path):
        return True
    return not is_output(path) and _is_small_and_plain(path)


def _is_small_and_plain(path: Path) -> bool:
    """False for a large data set, a folder that holds another checkout, and one that is locked."""
    if os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK):
        return False
    size = 0
    with suppress(OSError):
        size = path.lstat().st_size
        for folder, folders, names in os.walk(path):
            if ".git" in folders or ".git" in names:
                return False
            size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
            if size > LARGEST_OTHER:
                break
    return size <= LARGEST_OTHER


class Copier:
    """Makes paths in `tree` the same as in `repository`.

    Files in `tracked` are left to git. Files that changed after the time `until` are left out.
    With `shared`, dependencies are hard links to one private copy in that folder, never to the
    user's own files.
    """

    def __init__(
        self,
        repository: Path,
        tree: Path,
        tracked: set[str],
        until: float = math.inf,
        shared: Path | None = None,
    ) -> None:
        self._shared = shared
        self._is_linking = False
        self._until = until
        self._source = str(repository)
        self._target = str(tree)
        self._tracked = tracked
        self._mention = re.compile(re.escape(os.fsencode(repository)) + rb"(?![\w.-])")

    def copy(self, name: str) -> None:
        os.makedirs(os.path.dirname(f"{self._target}/{name}"), exist_ok=True)
        self._is_linking = bool(self._shared) and holds_dependencies(Path(self._source, name))
        self._sync(name)

    def _sync(self, name: str) -> None:
        if name in self._tracked:
            return
        source, target = f"{self._source}/{name}", f"{self._target}/{name}"
        theirs, ours = _lstat(source), _lstat(target)
        if ours and (not theirs or stat.S_IFMT(theirs.st_mode) != stat.S_IFMT(ours.st_mode)):
            if not any(path.startswith(f"{name}/") for path in self._tracked):
                worktrees.delete(Path(target))
            ours = None
        if theirs is None:
            return
        with suppress(FileNotFoundError, PermissionError):  # The user may be changing it.
            if stat.S_ISDIR(theirs.st_mode):
                os.makedirs(target, exist_ok=True)
                for inner in {*os.listdir(source), *os.listdir(target)} - _OWN_CACHES:
                    self._sync(f"{name}/{inner}")
            elif stat.S_ISLNK(theirs.st_mode):
                self._link(source, target, is_there=ours is not None)
            elif theirs.st_ctime > self._until:
                return
            elif stat.S_ISREG(theirs.st_mode) and not self._is_same(name, theirs, ours):
                self._file(name, theirs)

    def _is_linked(self, name: str) -> bool:
        return (
            self._is_linking
            and not _NAMES_THE_CHECKOUT.search(name)
            and not name.endswith(_LEDGERS)
        )

    def _is_same(self, name: str, theirs: os.stat_result, ours: os.stat_result | None) -> bool:
        if not ours or not _is_a_copy(name, theirs, ours):
            return False
        return (ours.st_nlink > 1) == self._is_linked(name)

    def _relocated(self, data: bytes) -> bytes:
        """The text with the tree's path for the checkout's.

        A `#!` line cannot hold a space or a long path, so a launcher starts Python through sh.
        """
        if (start := _STARTS_PYTHON.match(data)) and self._mention.match(start[1]):
            python = shlex.quote(self._target + os.fsdecode(start[1])[len(self._source) :])
            head = f"#!/bin/sh\n'''exec' {python} {start[2].decode()} \"$0\" \"$@\"\n' '''\n"
            return os.fsencode(head) + self._relocated(data[start.end() :])
        return self._mention.sub(lambda _: os.fsencode(self._target), data)

    def _link(self, source: str, target: str, *, is_there: bool) -> None:
        """Copy a link. One that leaves the checkout by `..` must keep its destination."""
        destination = os.readlink(source)
        absolute = os.path.normpath(os.path.join(os.path.dirname(source), destination))
        if not f"{absolute}/".startswith(f"{self._source}/"):
            destination = absolute
        elif os.path.isabs(destination):
            destination = self._target + absolute.removeprefix(self._source)
        if is_there:
            if os.readlink(target) == destination:
                return
            os.unlink(target)
        os.symlink(destination, target)

    def _file(self, name: str, theirs: os.stat_result) -> None:
        target = Path(self._target, name)
        if not self._shared or not self._is_linked(name):
            self._write(name, theirs, target)
            return
        common = self._shared / name
        if not (kept := _lstat(str(common))) or not _is_a_copy(name, theirs, kept):
            if kept and stat.S_ISDIR(kept.st_mode):
                worktrees.delete(common)
            common.parent.mkdir(parents=True, exist_ok=True)
            self._write(name, theirs, common)
        target.unlink(missing_ok=True)
        target.hardlink_to(common)

    def _write(self, name: str, theirs: os.stat_result, target: Path) -> None:
        source = Path(self._source, name)
        target.unlink(missing_ok=True)  # It may be a hard link to a file that others use.
        if theirs.st_size <= _LARGEST_REWRITTEN and _NAMES_THE_CHECKOUT.search(name):
            data = source.read_bytes()
            target.write_bytes(data if b"\0" in data else self._relocated(data))
        else:
            reflink_or_copy(source, target)
        os.chmod(target, stat.S_IMODE(theirs.st_mode))
        os.utime(target, ns=(theirs.st_atime_ns, theirs.st_mtime_ns))


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def _is_a_copy(name: str, theirs: os.stat_result, ours: os.stat_result) -> bool:
    if (theirs.st_mtime_ns, theirs.st_mode) != (ours.st_mtime_ns, ours.st_mode):
        return False
    return theirs.st_size == ours.st_size or bool(_NAMES_THE_CHECKOUT.search(name))
