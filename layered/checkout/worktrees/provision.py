"""Gives a worktree what git ignores and the work needs: dependencies, generated files, `.env`.

They are copies, never links, so nothing that a task does reaches the user's own. A tree that is
used again gets only the files that differ.
"""

import math
import os
import re
import shlex
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from reflink_copy import reflink_or_copy

from layered.checkout.tracking import ignored
from layered.git import worktrees

_NOT_COPIED = (".idea", ".vscode")
# Tools keep these among the dependencies. What one trial left there must not reach the next.
_CACHES = {".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}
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


def wanted(repository: Path, project: Path, workspace: Path, copy: Sequence[str]) -> list[str]:
    """The paths to copy, relative to the top: those that work needs, and those under `copy`."""
    listing = ignored.recently_ignored(repository, workspace)
    found = [name for name, fits in listing.items() if fits and _is_needed(repository / name)]
    named = [path for pattern in copy for path in project.glob(pattern.rstrip("/"))]
    return sorted({*found, *(os.path.relpath(path, repository) for path in named)})


def left_out(repository: Path, workspace: Path, copied: Sequence[str]) -> list[str]:
    """The build output and caches that a worktree does not get, though they are small enough."""
    names = (name for name in ignored.ignored_in(repository, workspace) if name not in copied)
    return [n for n in names if ignored.is_small(repository / n) and _is_plain(repository / n)]


def _is_needed(path: Path) -> bool:
    is_left_out = ignored.is_output(path) or path.name in _NOT_COPIED
    return ignored.holds_dependencies(path) or (not is_left_out and _is_plain(path))


def _is_plain(path: Path) -> bool:
    """False for a folder that holds another checkout, and for one that is locked."""
    if not os.path.isdir(path) or path.is_symlink():
        return True
    return os.access(path, os.R_OK | os.X_OK) and not next(path.rglob(".git"), None)


class Copier:
    """Makes paths in `tree` the same as in `repository`.

    Files in `tracked` are left to git. Files that changed after the time `until` are left out.
    """

    def __init__(
        self, repository: Path, tree: Path, tracked: set[str], until: float = math.inf
    ) -> None:
        self._until = until
        self._source = str(repository)
        self._target = str(tree)
        self._tracked = tracked
        self._mention = re.compile(re.escape(os.fsencode(repository)) + rb"(?![\w.-])")

    def copy(self, name: str) -> None:
        os.makedirs(os.path.dirname(f"{self._target}/{name}"), exist_ok=True)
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
                for inner in {*os.listdir(source), *os.listdir(target)} - {"__pycache__"}:
                    if inner in _CACHES:
                        worktrees.delete(Path(target, inner))
                    else:
                        self._sync(f"{name}/{inner}")
            elif stat.S_ISLNK(theirs.st_mode):
                self._link(source, target)
            elif theirs.st_ctime > self._until:
                return
            elif stat.S_ISREG(theirs.st_mode) and not (ours and _is_a_copy(name, theirs, ours)):
                self._write(name, theirs, Path(target))

    def _relocated(self, data: bytes) -> bytes:
        """The text with the tree's path for the checkout's.

        A `#!` line cannot hold a space or a long path, so a launcher starts Python through sh.
        """
        if (start := _STARTS_PYTHON.match(data)) and self._mention.match(start[1]):
            python = shlex.quote(self._target + os.fsdecode(start[1])[len(self._source) :])
            head = f"#!/bin/sh\n'''exec' {python} {start[2].decode()} \"$0\" \"$@\"\n' '''\n"
            return os.fsencode(head) + self._relocated(data[start.end() :])
        return self._mention.sub(lambda _: os.fsencode(self._target), data)

    def _link(self, source: str, target: str) -> None:
        """Copy a link. One that leaves the checkout by `..` must keep its destination."""
        destination = os.readlink(source)
        absolute = os.path.normpath(os.path.join(os.path.dirname(source), destination))
        if not f"{absolute}/".startswith(f"{self._source}/"):
            destination = absolute
        elif os.path.isabs(destination):
            destination = self._target + absolute.removeprefix(self._source)
        Path(target).unlink(missing_ok=True)
        os.symlink(destination, target)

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
    if (theirs.st_mtime_ns, theirs.st_mode, 1) != (ours.st_mtime_ns, ours.st_mode, ours.st_nlink):
        return False
    is_env_file = ".env" in name.rpartition("/")[2]  # A world may have rewritten it.
    return (theirs.st_size == ours.st_size and not is_env_file) or bool(
        _NAMES_THE_CHECKOUT.search(name)
    )
