"""Worktrees, branches and merges.

Nothing here stashes, resets or overwrites the user's checkout.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from layered.git.repository import GitError, git

INTEGRATION = "layered/integration"
_SHELVED = "What a task left uncommitted"
QUIET = ("-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false")


def branch_of(task_id: str) -> str:
    return f"layered/{task_id}"


def resolve(folder: Path, name: str) -> str | None:
    with suppress(GitError):
        return git(folder, "rev-parse", "-q", "--verify", f"{name}^{{commit}}").decode().strip()
    return None


def current_branch(folder: Path) -> str | None:
    with suppress(GitError):
        return os.fsdecode(git(folder, "symbolic-ref", "-q", "--short", "HEAD")).strip()
    return None


def contains(folder: Path, tip: str, commit: str) -> bool:
    with suppress(GitError):
        git(folder, "merge-base", "--is-ancestor", commit, tip)
        return True
    return False


def integration_of(branch: str | None) -> str:
    """Each of the user's branches has its own, so that work never crosses from one to another."""
    return INTEGRATION if branch in ("main", "master") else f"{INTEGRATION}-{branch or 'detached'}"


def ref_of(branch: str | None) -> str:
    return f"refs/heads/{branch}" if branch else "HEAD"


def gathered(top: Path, branch: str | None) -> str | None:
    """The tip of a branch's integration branch, while that has work which the branch lacks."""
    tip = resolve(top, ref_of(integration_of(branch)))
    return tip if tip and not contains(top, ref_of(branch), tip) else None


def tip(top: Path, branch: str | None) -> str | None:
    """Where new work for a branch starts."""
    return gathered(top, branch) or resolve(top, ref_of(branch))


def keep_uncommitted(path: Path, branch: str) -> None:
    """Put what is uncommitted in a tree of ours on a branch of its own."""
    git(path, "add", "-A")
    if (kept := shelve(path)) != resolve(path, "HEAD"):
        git(path, "update-ref", ref_of(branch), kept)


def shelve(path: Path) -> str:
    """HEAD or, if anything is staged, a commit on top of it that `unshelve` takes apart again."""
    if not git(path, "diff", "--cached", "--name-only"):
        return resolve(path, "HEAD") or ""
    tree = git(path, "write-tree").decode().strip()
    return git(path, "commit-tree", tree, "-p", "HEAD", "-m", _SHELVED).decode().strip()


def unshelve(path: Path) -> None:
    if git(path, "log", "-1", "--no-show-signature", "--format=%s").strip() == _SHELVED.encode():
        git(path, *QUIET, "reset", "-q", "HEAD~")


def add(top: Path, path: Path, start: str, branch: str | None) -> bool:
    """With no files yet. True if the branch exists: it is taken as it is, with its work."""
    shutil.rmtree(path, ignore_errors=True)
    where = ["--detach", str(path), start]
    exists = bool(branch and resolve(top, ref_of(branch)))
    if branch:
        where = [str(path), branch] if exists else ["-b", branch, str(path), start]
    # Twice, to take over the registration of one that was deleted or half made.
    git(top, *QUIET, "worktree", "add", "-q", "--no-checkout", "--force", "--force", *where)
    return exists


def fill(path: Path) -> None:
    """Check out the files of a new worktree."""
    git(path, *QUIET, "reset", "-q", "--hard", "--no-recurse-submodules")


def empty(path: Path) -> None:
    """Delete a worktree's files, which is the slow part of removing it."""
    with suppress(OSError):
        for entry in path.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name != ".git":
                entry.unlink()


def remove(top: Path, path: Path) -> None:
    with suppress(GitError):
        git(top, "worktree", "remove", "--force", str(path))


def reset(path: Path, commit: str) -> None:
    """Only for a tree of our own that holds no work. What git ignores stays."""
    git(path, *QUIET, "checkout", "-q", "--force", "--detach", commit)
    git(path, "clean", "-qfd")


def merge(path: Path, commit: str, message: str) -> list[str]:
    """The files in conflict, if any; the merge is then left open."""
    try:
        git(
            path,
            *QUIET,
            "merge",
            "-q",
            "--ff",
            "--no-edit",
            "--no-autostash",
            "-m",
            message,
            commit,
        )
    except GitError:
        listed = git(path, "diff", "--name-only", "-z", "--diff-filter=U")
        if conflicts := os.fsdecode(listed).split("\0")[:-1]:
            return conflicts
        raise
    return []


def move_onto(path: Path, base: str) -> str:
    """Merge `base` in, letting it win each file in conflict. Returns the diff that was lost so."""
    git(path, *QUIET, "reset", "-q", "--hard")  # Only what checks left: the work is committed.
    git(path, "clean", "-qfd")
    if not (conflicts := merge(path, base, "Merge the new base")):
        return ""
    names = [f":(literal){name}" for name in conflicts]
    lost = git(path, "diff", "--no-ext-diff", "--no-color", f"{base}...HEAD", "--", *names)
    for name in names:
        try:
            git(path, *QUIET, "checkout", base, "--", name)
        except GitError:
            git(path, "rm", "-qf", "--", name)
    git(path, *QUIET, "commit", "-q", "--no-edit")
    return lost.decode(errors="replace")


def fast_forward(top: Path, commit: str) -> bool:
    """False if git refuses, as it does when the user's uncommitted changes are in the way."""
    with suppress(GitError):
        git(
            top,
            *QUIET,
            "merge",
            "-q",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            commit,
        )
        return True
    return False
