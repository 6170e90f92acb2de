"""Branches. Every update names the value that it expects, so no other commit is ever lost."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

from layered.git import objects
from layered.git.repository import GitError, git, git_line, real, storable
from layered.git.servers import update_refs

_HEADS = "refs/heads/"


@dataclass(frozen=True, slots=True)
class Branch:
    commit: str
    tree: str
    checked_out_in: Path | None


def ref_of(branch: str | None) -> str:
    """The full name of a branch, which no tag or option can be mistaken for."""
    return _HEADS + real(branch) if branch else "HEAD"


def current(top: Path) -> str | None:
    """The branch that is checked out, or None if there is none."""
    try:
        return storable(git_line(top, "symbolic-ref", "-q", "HEAD").removeprefix(_HEADS))
    except GitError:
        return None


def look_up(top: Path, *names: str) -> dict[str, Branch]:
    """Those of the named branches that exist, and the branches in folders of those names."""
    form = "--format=%(refname)%00%(objectname)%00%(tree)%00%(worktreepath)%00"
    listed = os.fsdecode(git(top, "for-each-ref", form, *map(ref_of, names)))
    found = {}
    for row in listed.split("\0\n")[:-1]:
        ref, commit, tree, folder = row.split("\0")
        name = storable(ref.removeprefix(_HEADS))
        found[name] = Branch(commit, tree, Path(folder) if folder else None)
    return found


def move(top: Path, branch: str, old: str, new: str) -> None:
    """Point a branch from `old` to `new`. An empty `old` makes it; an empty `new` deletes it."""
    none = "0" * len(old or new)
    update_refs(top, f"update {ref_of(branch)} {new or none} {old or none}\n")


def make_free(top: Path, stem: str, commit: str) -> str:
    """Make a branch at `commit`, under the first name like `layered/STEM` that nobody has."""
    stem = stem.replace(".lock", "-lock")
    for number in itertools.count(1):
        suffix = f"-{number}" if number > 1 else ""
        # The second form is for a repository that has a branch named `layered`.
        for name, folder in (f"layered/{stem}{suffix}", "layered"), (f"layered-{stem}{suffix}", ""):
            try:
                move(top, name, "", commit)
            except GitError:
                if look_up(top, name):
                    break
                if not folder or folder not in look_up(top, folder):
                    raise
            else:
                return name
    raise AssertionError


def renamed_to(top: Path, branch: str) -> str | None:
    """The name that `git branch -m` gave to a branch that is gone."""
    pattern = f"--grep-reflog=Branch: renamed {ref_of(branch)} to "
    listed = git(top, "log", "-g", "--branches", "--fixed-strings", pattern, "--format=%gD")
    first = os.fsdecode(listed).partition("\n")[0].rpartition("@{")[0]
    return storable(first.removeprefix(_HEADS)) or None


def fork_point(top: Path, commit: str, base: str, tip: str) -> str:
    """Where the work that ends in `commit` begins, if it was started from `base`.

    That is `base` even when the target has dropped `base` since. It is later only if somebody
    merged the target into the work, or rebased the work.
    """
    shared = objects.merge_base(top, tip, commit)
    if base and objects.contains(top, commit, base):
        return shared if shared and objects.contains(top, shared, base) else base
    return shared
