"""The submodules of a worktree: clones that borrow the objects of the user's own copies."""

from pathlib import Path

from layered.git import objects, worktrees
from layered.git.repository import QUIET, git, git_names, succeeds


def listed(top: Path) -> dict[str, str]:
    """The commit that the index holds for each submodule."""
    if not (top / ".gitmodules").is_file():
        return {}
    found = {}
    for row in git_names(top, "ls-files", "-z", "--stage"):
        if row.startswith(objects.SUBMODULE):
            facts, _, path = row.partition("\t")
            found[path] = facts.split()[1]
    return found


def is_checked_out(folder: Path) -> bool:
    return (folder / ".git").exists()


def check_out(top: Path, users_top: Path) -> None:
    """Give `top` a clean copy of each submodule that the user has checked out, at any depth."""
    for path, commit in listed(top).items():
        ours, theirs = top / path, users_top / path
        if not is_checked_out(theirs):
            worktrees.delete(ours)
            ours.mkdir(parents=True)
            continue
        if not is_checked_out(ours) or not objects.exists(ours, commit):
            worktrees.delete(ours)
            git(top, *QUIET, "clone", "-q", "--shared", "--no-checkout", str(theirs), str(ours))
            # So that a push from an agent cannot reach the user's copy.
            git(ours, "remote", "remove", "origin")
        if not objects.exists(ours, commit):  # The user's copy is behind.
            url = git(theirs, "remote", "get-url", "origin").decode(errors="replace").strip()
            git(ours, *QUIET, "fetch", "-q", "--", url, commit)
        worktrees.check_out(ours, commit)
        worktrees.clean(ours)
        check_out(ours, theirs)


def bring_home(ours: Path, theirs: Path, commit: str) -> None:
    """Copy a commit that a task made in a submodule to the user's copy, and keep it there."""
    ref = f"refs/layered/commits/{commit}"
    git(ours, *QUIET, "update-ref", ref, commit)
    quietly = "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"
    git(theirs, *QUIET, "fetch", *quietly, str(ours), f"{ref}:{ref}")


def follow(top: Path, old: str, new: str) -> None:
    """After a landing, move each of the user's submodules along, unless it is in use."""
    if not (top / ".gitmodules").is_file():
        return
    for path, (was, now) in objects.differences(top, old, new).items():
        folder, commit = top / path, now.partition(" ")[2]
        if not now.startswith(objects.SUBMODULE) or not is_checked_out(folder):
            continue
        head = objects.resolve(folder, "HEAD")
        is_as_recorded = head and was == objects.entry(objects.SUBMODULE, head)
        if (
            head
            and is_as_recorded
            and succeeds(folder, *QUIET, "checkout", "-q", "--detach", commit)
        ):
            follow(folder, head, commit)
