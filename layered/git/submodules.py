"""The submodules of a worktree: clones that borrow the objects of the user's own copies."""

from collections.abc import Iterator
from pathlib import Path

from layered.git import objects, worktrees
from layered.git.index import Index
from layered.git.repository import QUIET, git, git_names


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


def is_published(folder: Path) -> bool:
    """Whether the submodule's remote has the commit that it is at."""
    return bool(git(folder, "for-each-ref", "--contains", "HEAD", "refs/remotes", "refs/tags"))


def stranded(top: Path, users_top: Path) -> list[str]:
    """The submodules that the user has no copy of, at a commit that their remote lacks."""
    found = []
    for path in listed(top):
        ours, theirs = top / path, users_top / path
        if not is_checked_out(ours):
            continue
        if not is_checked_out(theirs) and not is_published(ours):
            found.append(path)
        found += [f"{path}/{inner}" for inner in stranded(ours, theirs)]
    return found


def moves(top: Path, old: str, new: str) -> Iterator[tuple[Path, str, str]]:
    """Each checked-out submodule that must move: its folder, and its old and new commit."""
    if not (top / ".gitmodules").is_file():
        return
    for path, (was, now) in objects.differences(top, old, new).items():
        folder, commit = top / path, now.partition(" ")[2]
        must_move = now.startswith(objects.SUBMODULE) and is_checked_out(folder)
        if must_move and objects.head(folder) != commit:
            yield folder, was.partition(" ")[2], commit


def can_follow(top: Path, old: str, new: str) -> bool:
    """False if the user has moved a submodule that must move, or edited what changes in it."""
    for folder, was, commit in moves(top, old, new):
        if objects.head(folder) != was or not objects.exists(folder, commit):
            return False
        changed = objects.differences(folder, was, commit)
        edited = Index(folder).status().committed.keys() & changed.keys()
        if any(not changed[name][1].startswith(objects.SUBMODULE) for name in edited):
            return False
        if not can_follow(folder, was, commit):
            return False
    return True


def moved(top: Path, changes: objects.Differences) -> dict[str, tuple[str, str]]:
    """The old and the new commit of each checked-out submodule among some changes."""
    return {
        name: (old.split()[1], new.split()[1])
        for name, (old, new) in changes.items()
        if old[:6] == new[:6] == objects.SUBMODULE and is_checked_out(top / name)
    }


def home_of(top: Path, name: str) -> tuple[Path, str]:
    """The innermost repository that holds a path, and the path there."""
    for path in listed(top):
        if name.startswith(f"{path}/") and is_checked_out(top / path):
            return home_of(top / path, name.removeprefix(f"{path}/"))
    return top, name
