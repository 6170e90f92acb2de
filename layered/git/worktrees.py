"""Operations on working trees. Only `fast_forward` is for one of the user's, through a guard."""

import os
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from layered.git import objects, servers
from layered.git.index import Index, own_index_path
from layered.git.repository import QUIET, GitError, git, git_line, git_names, succeeds

# What git leaves in its folder for a command that is under way.
_UNDER_WAY = (
    "index.lock HEAD.lock MERGE_HEAD MERGE_MSG MERGE_MODE CHERRY_PICK_HEAD REVERT_HEAD "
    "BISECT_START BISECT_LOG rebase-merge rebase-apply sequencer"
)


Mender = Callable[[list[str]], list[str]]  # Stages what it can settle, and returns the rest.


def git_folder(path: Path) -> Path | None:
    """Where git keeps the state of a linked worktree, or None if git no longer knows the tree."""
    with suppress(OSError):
        folder = path / os.fsdecode((path / ".git").read_bytes()).removeprefix("gitdir: ").strip()
        # After a re-clone, a folder of this name may belong to another worktree.
        named = folder / os.fsdecode((folder / "gitdir").read_bytes()).strip()
        if named.resolve() == (path / ".git").resolve():
            return folder
    return None


def add(top: Path, path: Path, commit: str) -> None:
    """Register a detached worktree, with no files yet."""
    # Twice, to take over the registration of one that was deleted or half made.
    options = "-q", "--no-checkout", "--force", "--force", "--detach"
    git(top, *QUIET, "worktree", "add", *options, str(path), commit)


def delete(path: Path) -> None:
    """Delete a file, a link or a folder, also one whose folders are read-only."""
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for folder, folders, _ in os.walk(path):
            for inner in [Path(folder), *(Path(folder, name) for name in folders)]:
                if not inner.is_symlink():
                    inner.chmod(0o700)
        shutil.rmtree(path)


def abandon_commands(folder: Path) -> None:
    """Forget the merge, rebase or lock that an agent left in a worktree's git `folder`."""
    for name in set(_UNDER_WAY.split()).intersection(os.listdir(folder)):
        delete(folder / name)


def check_out(path: Path, commit: str) -> None:
    """Make the tracked files those of `commit`, dropping every change to them."""
    git(path, *QUIET, "checkout", "-q", "--force", "--detach", "--no-recurse-submodules", commit)


def clean(path: Path, kept: Iterable[str] = (), *, ignored_too: bool = True) -> None:
    """Delete what git does not track, except the paths in `kept`."""
    options = ["-qffdx" if ignored_too else "-qffd"]
    for name in kept:
        options.append("--exclude=/" + "".join(f"\\{c}" if c in "*?[\\ " else c for c in name))
    git(path, "clean", *options)


def reset(path: Path, commit: str, kept: Iterable[str], *, ignored_too: bool) -> None:
    """Make a tree hold `commit` and the paths in `kept`, and nothing else."""
    if not ignored_too:
        check_out(path, commit)
        clean(path, kept, ignored_too=False)
        return
    # Each of these two looks at every file, so they run side by side.
    with ThreadPoolExecutor(1) as thread:
        cleaning = thread.submit(clean, path, kept)
        options = "--porcelain=v2", "--branch", "-uno", "--no-renames", "--ignore-submodules=dirty"
        rows = git_line(path, "status", *options).split("\n")
        cleaning.result()
    head = rows[0].split()[2]
    if "(" in head or not all(row.startswith("#") for row in rows):
        check_out(path, commit)
    elif head != commit or "# branch.head (detached)" not in rows:
        git(path, *QUIET, "read-tree", "-m", "-u", "--no-recurse-submodules", head, commit)
        detach_at(path, commit)


def detach_at(path: Path, commit: str) -> None:
    """Point HEAD at `commit`. No file changes, nor the branch that an agent may have made."""
    servers.update_refs(path, f"option no-deref\nupdate HEAD {commit}\n")


def _conflicts(path: Path) -> list[str]:
    return git_names(path, "diff", "--name-only", "-z", "--diff-filter=U")


def pick(path: Path, commit: str, mend: Mender) -> list[str]:
    """Commit the change of `commit` here, unless it is here already.

    On a conflict that `mend` leaves, nothing changes and the files are returned.
    """
    try:
        git(path, *QUIET, "-c", "rerere.enabled=false", "cherry-pick", commit)
    except GitError:
        conflicts = _conflicts(path)
        left = conflicts and mend(conflicts)
        is_empty = succeeds(path, "diff", "--cached", "--quiet", "--ignore-submodules=none")
        was_tried = objects.resolve(path, "CHERRY_PICK_HEAD")
        if conflicts and not left and not is_empty:
            git(path, *QUIET, "commit", "-q", "--reuse-message", commit)
        git(path, *QUIET, "reset", "-q", "--hard", "--no-recurse-submodules")
        if not conflicts and not (is_empty and was_tried):
            raise
        return left
    return []


def apply(path: Path, commit: str, mend: Mender) -> list[str]:
    """Stage the change of `commit` here. Files in conflict stay as they were, and are returned."""
    index = Index(path)
    before = index.write_tree()
    try:
        git(path, *QUIET, "-c", "rerere.enabled=false", "cherry-pick", "--no-commit", commit)
    except GitError:
        if not (conflicts := _conflicts(path)):
            raise
        conflicts = mend(conflicts)
        index.set_entries({n: objects.entry_in(path, before, n) for n in conflicts}, len(before))
        index.run("checkout-index", "--all", "--force", "--index")
        return conflicts
    return []


def fast_forward(path: Path, old: str, new: str, on_failure: Callable[[], None]) -> bool:
    """Move the checked-out branch from `old` to `new`, with its files.

    False if git refuses, as it does when uncommitted changes are in the way.
    """
    merge = [*QUIET, "merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore"]
    merge += ["--no-squash", "--no-verify-signatures", "--no-stat"]
    for _ in range(20):
        if succeeds(path, *merge, new):
            break
        on_failure()
        # An editor's own `git status` holds this lock for a moment.
        if not own_index_path(path).with_name("index.lock").exists():
            if succeeds(path, *merge, new):
                break
            on_failure()
            return False
        time.sleep(0.1)
    else:
        return False
    # `git merge` takes no expected value. If the branch was moved back just before, step back too.
    if (found := objects.resolve(path, "ORIG_HEAD") or old) != old:
        git(path, *QUIET, "reset", "-q", "--keep", found)
        return False
    return True
