"""The one way to write the user's tree. Landing, undo and restore all go through it.

All that a write would overwrite is kept first, also what git ignores, and the write is noted. One
that fails or is cut off is taken back, at once or before the next, so it can simply be run again.
"""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from layered.checkout.tracking.copies import Copies, Stamps, in_the_way, stamp_of
from layered.checkout.tracking.snapshots import identity, snapshotter
from layered.git import branches, objects, submodules
from layered.git.index import Index, own_index_path, temporary_index
from layered.git.repository import QUIET, GitError, git, real, storable, succeeds
from layered.messages import _
from layered.system.state_home import private_folder

_NOTE = "writing.json"


class _File(msgspec.Struct, array_like=True):
    old: str
    new: str
    stamp: tuple[int, ...]


class _Note(msgspec.Struct):
    files: dict[str, _File]
    commit: str  # Of a landing, which is over once HEAD has it.
    cleared: Stamps = {}  # The files that were in the way, and are among the private copies.


@contextmanager
def guarded(top: Path, changes: objects.Differences, commit: str = "") -> Iterator[Stamps]:
    """Guard a git command that makes `changes`, and yield the files cleared out of its way.

    None is cleared for the landing of a `commit`, which git then refuses.
    """
    take_back(top)
    changes = {
        n: pair
        for n, pair in changes.items()
        if objects.SUBMODULE not in (pair[0][:6], pair[1][:6])
    }
    added = [name for name, (old, __) in changes.items() if not old and not commit]
    others = {found for name in added for found in in_the_way(top, name)}
    cleared = {storable(n): stamp_of(top / n) for n in others if n in added or n not in changes}
    files = {storable(n): _File(old, new, identity(top / n)) for n, (old, new) in changes.items()}
    disk = private_folder(top)
    disk.write(_NOTE, msgspec.json.encode(_Note(files, commit, cleared)))
    try:
        for name in cleared:
            Copies(top).put_back(name, "")
        yield cleared
    except Exception:
        with suppress(GitError, OSError):  # While the disk is full, the note must stay.
            take_back(top)
        raise
    disk.remove(_NOTE)


def _is_our_work(top: Path, name: str, file: _File) -> bool:
    """Whether a file is gone, or holds nothing but the start of its old or its new content."""
    path = top / name
    if not os.path.lexists(path) or path.is_symlink() or path.is_dir():
        return True
    data = path.read_bytes()
    ids = [entry.split()[1] for entry in (file.new, file.old) if entry]
    return any(git(top, "cat-file", "--filters", f"--path={name}", i).startswith(data) for i in ids)


def take_back(top: Path) -> None:
    """Undo a write that did not end. A file that the user has edited since stays as it is."""
    if not (note := private_folder(top).load(_NOTE, _Note)) or not note.files:
        return
    lock, deadline = own_index_path(top).with_name("index.lock"), time.monotonic() + 5
    while lock.exists() and time.monotonic() < deadline:  # Its git may have outlived us.
        time.sleep(0.05)
    head = objects.head(top)
    if not note.commit or not objects.contains(top, head, note.commit):
        files = {real(name): file for name, file in note.files.items()}
        touched = {n: f for n, f in files.items() if identity(top / n) != f.stamp}
        old = {name: file.old for name, file in touched.items() if _is_our_work(top, name, file)}
        put(top, old)
        for name, stamp in note.cleared.items():
            if not in_the_way(top, real(name)):
                Copies(top).put_back(name, stamp)
        if note.commit and old:  # The user's index may have got the landing before HEAD did.
            in_head = {name: objects.entry_in(top, head, name) for name in old}
            Index(top).set_entries(in_head, len(head))
    private_folder(top).remove(_NOTE)


def put(top: Path, entries: Mapping[str, str]) -> None:
    """Write files as git would check them out, with their mode and line ends, or delete them."""
    for name in (name for name, entry in entries.items() if not entry):
        if (top / name).is_symlink() or (top / name).is_file():
            (top / name).unlink()
    with temporary_index(top) as index:
        index.check_out({name: entry for name, entry in entries.items() if entry})


def fast_forward(top: Path, old: str, new: str) -> bool:
    """Move the checked-out branch with its files. False if the user's work is in the way."""
    merge = [*QUIET, "merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore"]
    merge += ["--no-squash", "--no-verify-signatures", "--no-stat", new]
    with guarded(top, objects.differences(top, old, new), new):
        tries = 2
        deadline = time.monotonic() + 2
        while not succeeds(top, *merge):
            _require_untouched(top)
            # An editor's own `git status` holds this lock for a moment.
            if own_index_path(top).with_name("index.lock").exists() and time.monotonic() < deadline:
                time.sleep(0.1)
            elif not (tries := tries - 1):
                return False
        # `git merge` takes no expected value. If the branch was just moved back, step back too.
        if (found := objects.resolve(top, "ORIG_HEAD") or old) != old:
            git(top, *QUIET, "reset", "-q", "--keep", found)
        return found == old


def _require_untouched(top: Path) -> None:
    note = private_folder(top).load(_NOTE, _Note)
    if note and any(identity(top / real(n)) != file.stamp for n, file in note.files.items()):
        raise GitError(_("git could not write all the files; the disk may be full"), where=str(top))


def change_files(top: Path, now: str, wanted: str) -> Stamps:
    """Bring the user's files from their last snapshot to the tree `wanted`, also in submodules.

    Git refuses if a file was saved meanwhile. Returns the ignored files that were overwritten.
    """
    changes = objects.differences(top, now, wanted)
    with (
        guarded(top, changes) as cleared,
        temporary_index(top, snapshotter(top).index_path) as index,
    ):
        index.run("update-index", "-q", "--refresh")
        index.run("read-tree", "-m", "-u", "--no-recurse-submodules", index.write_tree(), wanted)
    for name, (old, new) in submodules.moved(top, changes).items():
        inner = top / name
        trees = objects.tree_of(inner, old), objects.tree_of(inner, new)
        for path, stamp in change_files(inner, *trees).items():
            cleared[whole := f"{storable(name)}/{path}"] = stamp
            os.renames(Copies(inner).path(path, stamp), Copies(top).path(whole, stamp))
    with suppress(GitError):  # Their index is in conflict, or locked.
        _unstage(top, changes)
    return cleared


def _unstage(top: Path, taken: objects.Differences) -> None:
    """Take the change out of the user's index too where it is staged, or a commit would add it."""
    head = objects.head_tree(top)
    staged = objects.differences(top, head, Index(top).write_tree())
    entries = {n: new for n, (old, new) in taken.items() if n in staged and staged[n][1] == old}
    Index(top).set_entries(entries, len(head))


def move_submodules(top: Path, old: str, new: str) -> None:
    """After a landing, move the user's submodules along, each on its branch where that can be."""
    for folder, was, commit in submodules.moves(top, old, new):
        on_branch = branches.current(folder) and fast_forward(folder, was, commit)
        if not on_branch or objects.head(folder) != commit:
            succeeds(folder, *QUIET, "checkout", "-q", "--detach", commit)
        move_submodules(folder, was, commit)
