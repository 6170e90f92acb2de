"""Guards the user's stash, which git shares with every worktree."""

from pathlib import Path

from layered.checkout.commits import writing
from layered.git import objects
from layered.git.repository import QUIET, git, git_line, real, storable


def listed(top: Path) -> list[str]:
    """The user's entries, newest first. Those of our worktrees are made on no branch."""
    if not objects.resolve(top, "refs/stash"):
        return []
    rows = git_line(top, "stash", "list", "--date=unix", "--format=%H %gd %gs").splitlines()
    return [storable(row) for row in rows if " (no branch): " not in row]


def put_back(top: Path, entries: list[str], before: str, after: str) -> list[str] | None:
    """Store again those of `entries` that are gone, and take their edits out of the worktree.

    Returns the files where that cannot be done, or None if nothing was gone.
    """
    now = listed(top)
    lost = [row.split(" ", 2) for row in entries if row not in now]
    if not lost:
        return None
    changed = objects.differences(top, before, after)
    mixed = []
    for commit, _, subject in reversed(lost):
        if not objects.exists(top, commit):
            continue
        stashed = _edits_of(top, commit)
        taken = [name for name in stashed if name in changed]
        taken = [name for name in taken if _has_edit(top, stashed[name], changed[name])]
        is_stored = any(row.startswith(commit) for row in now)
        if taken and not is_stored:  # Otherwise it may be the user who popped it.
            git(top, *QUIET, "stash", "store", "-q", "-m", real(subject), commit)
        for name in taken:
            if not _take_out(top, name, stashed[name], changed[name]):
                mixed.append(storable(name))
    return mixed


def _edits_of(top: Path, commit: str) -> objects.Differences:
    found = dict(objects.differences(top, f"{commit}^", commit))
    if untracked := objects.resolve(top, f"{commit}^3"):
        found |= objects.differences(top, objects.tree_of(top, ""), untracked)
    return found


def _has_edit(top: Path, stashed: tuple[str, str], changed: tuple[str, str]) -> bool:
    """Whether a file's change includes the stashed one."""
    if stashed[1] == changed[1]:
        return True
    base, edited, old, new = (
        set(objects.content(top, entry).splitlines()) for entry in (*stashed, *changed)
    )
    if added := edited - base - old:
        return len(added & new) * 2 > len(added)
    removed = (base - edited) & old
    return bool(removed) and removed.isdisjoint(new)


def _take_out(top: Path, name: str, stashed: tuple[str, str], changed: tuple[str, str]) -> bool:
    (base, edited), (entry, new) = stashed, changed
    if new != edited and not (entry := objects.merged_entry(top, new, edited, base)):
        return False
    writing.put(top, {name: entry})
    return True
