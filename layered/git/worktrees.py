"""Operations on working trees of our own."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from layered.git.repository import QUIET, git
from layered.git.servers import update_refs

# What git leaves in its folder for a command that is under way.
_UNDER_WAY = (
    "index.lock HEAD.lock MERGE_HEAD MERGE_MSG MERGE_MODE CHERRY_PICK_HEAD REVERT_HEAD "
    "BISECT_START BISECT_LOG rebase-merge rebase-apply sequencer"
)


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


def detach_at(path: Path, commit: str) -> None:
    """Point HEAD at `commit`. No file changes, nor the branch that an agent may have made."""
    update_refs(path, f"option no-deref\nupdate HEAD {commit}\n")
