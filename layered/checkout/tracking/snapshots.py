"""Stores a working tree's files as a git tree, through an index of our own.

The user's index, branch and stash never change. Our index is kept between snapshots, so a
snapshot costs one `git status`, plus hashing whatever changed.
"""

import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from layered.git import objects
from layered.git.index import Index, own_index_path
from layered.git.repository import GitError, git_names
from layered.system.locks import Lock
from layered.system.state_home import private_folder

LARGEST_UNTRACKED = 10 * 1024 * 1024  # A larger untracked file is named, and not stored.

_Stamp = tuple[int, int, int] | None


@dataclass(frozen=True, slots=True)
class Taken:
    head: str
    tree: str
    committed: dict[str, str]  # HEAD's entry, for each path that differs from it.
    unstored: dict[str, str]  # The size and time of each file that is too large, or unreadable.
    ignored: list[str]


def _stamp(path: Path) -> _Stamp:
    try:
        info = path.stat()
    except OSError:
        return None
    return info.st_ino, info.st_size, info.st_mtime_ns


@cache
def snapshotter(top: Path) -> "Snapshotter":
    return Snapshotter(top)


class Snapshotter:
    """Takes the snapshots of one working tree. Any thread or process may use one."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._folder = private_folder(top)
        self._path = self._folder.root / "snapshot-index"
        self._index = Index(top, self._path)
        self._threads = threading.RLock()
        self._source: Path | None = None
        self._stamps: tuple[_Stamp, _Stamp] | None = None  # Of git's index and ours, when in step.
        self._tree = ""  # What our index holds, if that is known.

    @property
    def index_path(self) -> Path:
        """Our index, which holds the last snapshot."""
        return self._path

    def holds(self, tree: str) -> bool:
        """Whether our index holds `tree` now."""
        return self._tree == tree and bool(self._stamps and self._stamps[1] == _stamp(self._path))

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = Lock(self._folder, "snapshot")
        with self._threads:
            lock.take(wait_s=None)
            try:
                yield
            except BaseException:
                self._stamps = None
                raise
            finally:
                lock.release()

    def adopt(self, source: Path, tree: str) -> None:
        """Start again from the index at `source`, which we have just made to hold `tree`."""
        with self._alone():
            self._source = source
            self._copy(source)
            self._tree = tree
            self._stamps = _stamp(source), _stamp(self._path)

    def _copy(self, source: Path) -> None:
        self._path.with_name(f"{self._path.name}.lock").unlink(missing_ok=True)
        self._path.unlink(missing_ok=True)
        if source.exists():
            shutil.copy2(source, self._path)  # With its time: git's change detection relies on it.

    def _start_from(self, source: Path) -> None:
        self._copy(source)
        self._tree = ""
        try:
            self._index.reveal()
        except GitError:
            Index(self._top).status()  # If git's own index is damaged, the error must name that.
            raise

    def take(self, is_skipped: Callable[[str], bool], excluded: Sequence[str] = ()) -> Taken:
        """Take a snapshot. Paths that are skipped, or match `excluded`, stay as git has them."""
        with self._alone():
            if self._source is None or not self._source.exists():
                self._source = own_index_path(self._top)
            source_stamp = _stamp(self._source)
            is_fresh = self._stamps != (source_stamp, _stamp(self._path))
            while True:
                if is_fresh:
                    self._start_from(self._source)
                taken, updated = self._update(is_skipped, excluded)
                # Our index may hold untracked files that new rules ignore.
                if is_fresh or not any(path.endswith(".gitignore") for path in updated):
                    break
                is_fresh = True
            self._stamps = source_stamp, _stamp(self._path)
            return taken

    def _update(
        self, is_skipped: Callable[[str], bool], excluded: Sequence[str]
    ) -> tuple[Taken, list[str]]:
        """Bring our index up to date. Also returns the paths that this changed."""
        status = self._index.status(excluded, with_ignored=True)
        committed = {path: entry for path, entry in status.committed.items() if path[-1] != "/"}
        entries = {path: objects.ABSENT for path in status.deleted if not is_skipped(path)}
        files, unstored = [], {}
        for path in self._files_in(status.unstaged):
            if is_skipped(path):
                continue
            is_tracked = bool(committed.setdefault(path, objects.ABSENT))
            if path in status.submodules and (self._top / path / ".git").exists():
                entries[path] = _submodule_entry(self._top / path, is_skipped)
            elif facts := _why_not_stored(self._top / path, is_tracked=is_tracked):
                unstored[path] = facts
                if not is_tracked:
                    entries[path] = objects.ABSENT
            else:
                files.append(path)
        if entries:
            self._index.set_entries(entries, len(status.head or objects.tree_of(self._top, "")))
        self._index.add(files)
        if entries or files or not self._tree:
            self._tree = self._index.write_tree()
        committed = {path: entry for path, entry in committed.items() if not is_skipped(path)}
        ignored = [path for path in status.ignored if not is_skipped(path)]
        return Taken(status.head, self._tree, committed, unstored, ignored), [*entries, *files]

    def _files_in(self, paths: list[str]) -> Iterator[str]:
        """The paths, with each folder that has a .git of its own replaced by its files."""
        for path in paths:
            if not path.endswith("/"):
                yield path
                continue
            options = "-z", "--cached", "--others", "--exclude-standard"
            inner = git_names(self._top / path, "ls-files", *options)
            yield from self._files_in([path + name for name in dict.fromkeys(inner)])


def _why_not_stored(path: Path, *, is_tracked: bool) -> str:
    """The size and time of a file that a snapshot only names, or "" for one that it stores."""
    try:
        info = path.lstat()
    except OSError:
        return ""
    if not stat.S_ISREG(info.st_mode):
        return ""
    if os.access(path, os.R_OK) and (is_tracked or info.st_size <= LARGEST_UNTRACKED):
        return ""
    return f"unstored {info.st_size} {info.st_mtime_ns}"


def _submodule_entry(folder: Path, is_skipped: Callable[[str], bool]) -> str:
    """The submodule's HEAD or, if it has edits, a commit that stands for them."""
    taken = snapshotter(folder).take(lambda path: is_skipped(f"{folder.name}/{path}"))
    commit = taken.head
    if taken.tree != objects.tree_of(folder, commit):
        commit = objects.carrier(folder, taken.tree, commit)
    return objects.entry(objects.SUBMODULE, commit)
