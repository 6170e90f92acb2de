"""Stores a working tree's files as a git tree, through an index of our own.

The user's index, branch and stash never change. Our index is kept between snapshots, so a
snapshot costs one `git status`, plus hashing whatever changed.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from layered.checkout.tracking.trail import Snapshot
from layered.git import objects
from layered.git.index import Index, own_index_path
from layered.git.repository import GitError, git_names, storable
from layered.system.locks import Lock
from layered.system.state_home import private_folder
from layered.worlds import env_lines

LARGEST_UNTRACKED = 10 * 1024 * 1024  # A larger untracked file is named, and not stored.


def identity(path: Path) -> tuple[int, ...]:
    """What differs after any write of a file. Empty if there is no file."""
    with suppress(OSError):
        facts = path.lstat()
        return facts.st_ino, facts.st_size, facts.st_mtime_ns
    return ()


@cache
def snapshotter(top: Path) -> "Snapshotter":
    return Snapshotter(top)


class Snapshotter:
    """Takes the snapshots of one working tree. Any thread or process may use one."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._folder = private_folder(top)
        self.index_path = self._folder.root / "snapshot-index"  # It holds the last snapshot.
        self._index = Index(top, self.index_path)
        self._stamps: list[tuple[int, ...]] = []  # Of git's index and ours, when they are in step.
        self._tree = ""  # What our index holds, if that is known.

    def _start_from(self, source: Path) -> None:
        self.index_path.with_suffix(".lock").unlink(missing_ok=True)
        self.index_path.unlink(missing_ok=True)
        if source.exists():
            shutil.copy2(source, self.index_path)  # With its time, for git's change detection.
        self._tree = ""
        try:
            self._index.reveal()
        except GitError:
            Index(self._top).status()  # If git's own index is damaged, the error must name that.
            raise

    def take(self, is_skipped: Callable[[str], bool], excluded: Sequence[str] = ()) -> Snapshot:
        """Take a snapshot. Paths that are skipped, or match `excluded`, stay as git has them."""
        with Lock(self._folder, "snapshot").held():
            source = own_index_path(self._top)
            source_stamp = identity(source)
            is_in_step = self._stamps == [source_stamp, identity(self.index_path)]
            self._stamps = []
            if not is_in_step:
                self._start_from(source)
            taken, updated = self._update(is_skipped, excluded)
            if is_in_step and any(path.endswith(".gitignore") for path in updated):
                self._start_from(source)  # Our index may hold files that the new rules ignore.
                taken, __ = self._update(is_skipped, excluded)
            self._stamps = [source_stamp, identity(self.index_path)]
            return taken

    def _update(
        self, is_skipped: Callable[[str], bool], excluded: Sequence[str]
    ) -> tuple[Snapshot, list[str]]:
        """Bring our index up to date. Also returns the paths that this changed."""
        status = self._index.status(excluded, with_ignored=True)
        committed = {path: entry for path, entry in status.committed.items() if path[-1] != "/"}
        entries = {path: objects.ABSENT for path in status.deleted if not is_skipped(path)}
        files, unstored, swaps = [], {}, env_lines.swaps_in(self._top)
        for path in self._files_in(status.unstaged):
            if is_skipped(path):
                continue
            is_tracked = bool(committed.setdefault(path, objects.ABSENT))
            if path in status.submodules and (self._top / path / ".git").exists():
                entries[path] = _submodule_entry(self._top / path, is_skipped)
            elif path in swaps and (file := self._top / path).is_file():
                data = env_lines.restored(file.read_bytes(), swaps[path])
                mode = "100755" if file.stat().st_mode & stat.S_IXUSR else "100644"
                entries[path] = objects.store(self._top, data, mode, path)
            elif facts := _why_not_stored(self._top / path, is_tracked=is_tracked):
                unstored[storable(path)] = facts
                if not is_tracked:
                    entries[path] = objects.ABSENT
            else:
                files.append(path)
        if entries:
            self._index.set_entries(entries, len(status.head or objects.tree_of(self._top, "")))
        self._index.add(files)
        if entries or files or not self._tree:
            self._tree = self._index.write_tree()
        taken = Snapshot(self._tree, status.head, unstored=unstored)
        taken.files = {storable(n): (old, "") for n, old in committed.items() if not is_skipped(n)}
        taken.ignored = list(map(storable, status.ignored))
        return taken, [*entries, *files]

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
