"""Clears away what has landed: branches, idle worktrees and old snapshots."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from layered.app.views.diff import diff, saved_path
from layered.app.workspace import has_strategist
from layered.checkout.checkout import snapshot_refs
from layered.checkout.commits import target
from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.worktree import Worktree, worktrees_folder
from layered.dispatch import trails
from layered.errors import InvalidError
from layered.git import branches, objects
from layered.git.repository import GitError, git_line, git_top
from layered.git.servers import update_refs
from layered.messages import N_, _
from layered.state.entries import Entry
from layered.store.workspace import Workspace

KEPT_DAYS = 14


def clean(ws: Workspace, older_than_s: float = KEPT_DAYS * 86_400) -> Iterator[str]:
    """Yields a line for each thing that it removes or keeps."""
    if not (top := git_top(ws.project)):
        return
    ledger = ws.refresh()
    entries = [*ledger.ended.values(), *ledger.open.values()]
    yield from _worktrees(ws)
    yield from _branches(ws, top, entries)
    yield from _snapshots(ws, top, entries, time.time() - older_than_s)


def _worktrees(ws: Workspace) -> Iterator[str]:
    if has_strategist(ws) or ws.control.served_lanes() or ws.control.lock("worker").is_held():
        return
    pool = TreePool(ws)
    leases = {lease.name: lease for lease in pool.leases()}
    folder, removed = worktrees_folder(ws), 0
    for name in sorted(path.name for path in folder.glob("*")):
        if name.startswith("_store-"):
            continue  # It goes with its tree.
        lease = leases.get(name)
        if ws.control.lock(name).is_held():  # A check is running in a scratch tree.
            continue
        is_idle = lease and (lease.is_free or lease.owner in ("preflight", "accept", "undo"))
        if is_idle or name.startswith("_"):  # Such a tree is never a task's.
            Worktree(ws, name).remove()
            pool.drop(name)
            removed += 1
        else:
            whose = _(" of {owner}", owner=lease.owner.split()[0]) if lease else ""
            text = N_("kept {folder}: it holds work{whose} that has not landed")
            yield _(text, folder=folder / name, whose=whose)
    with suppress(OSError):
        folder.rmdir()
    if removed:
        yield _("removed {removed} idle worktrees", removed=removed)


def _branches(ws: Workspace, top: Path, entries: list[Entry]) -> Iterator[str]:
    found = branches.look_up(top, "layered", "layered-*", "layered-*/**")
    head = objects.head(top)
    owners = {entry.branch: entry for entry in entries if entry.branch}
    # The tasks' branches come first, since an integration branch may show that they landed.
    for name, branch in sorted(found.items(), key=lambda item: item[0] not in owners):
        entry = owners.get(name)
        if not entry and not name.startswith(("layered/integration", "layered-integration")):
            continue  # Another workspace's, or one that keeps dropped work.
        if branch.checked_out_in:
            text = N_("kept {name}: it is checked out in {checked_out_in}")
            yield _(text, name=name, checked_out_in=branch.checked_out_in)
        elif not _has_landed(ws, top, entry, branch.commit, head):
            yield _("kept {name}: it has not landed on your branch", name=name)
        else:
            if entry and entry.landed:
                _save_diff(ws, entry, None)
            branches.move(top, name, branch.commit, "")
            yield _("removed {name}", name=name)


def _has_landed(ws: Workspace, top: Path, entry: Entry | None, commit: str, head: str) -> bool:
    if entry and not entry.status:
        return False
    if objects.contains(top, head, commit):
        return True
    if entry and entry.landed and trails.load(ws, entry.id).commit == commit:
        landed = entry.landed[1]  # `head` may have it, or a squash of the integration branch.
        if objects.contains(top, head, landed):
            return True
        for branch in branches.look_up(top, *target.integration_names(entry.onto)).values():
            holds_it = objects.contains(top, branch.commit, landed)
            if holds_it and target.has_absorbed(top, head, branch.commit):
                return True
    return target.has_absorbed(top, head, commit)


def _save_diff(ws: Workspace, entry: Entry, attempt: int | None) -> None:
    with suppress(InvalidError, GitError):
        ws.disk.write(saved_path(entry.id, attempt), diff(ws, entry, attempt), durable=True)


def _snapshots(ws: Workspace, top: Path, entries: list[Entry], before: float) -> Iterator[str]:
    """Drop the snapshots of tasks that were done long ago. Their diffs go to their records."""
    old = {
        snapshot_refs(ws.root, e.id): e
        for e in entries
        if e.status in ("done", "undone") and e.ended_at < before
    }
    refs = git_line(top, "for-each-ref", "--format=%(refname)", snapshot_refs(ws.root)).split("\n")
    refs = [ref for ref in refs if ref.rpartition("/")[0] in old]
    tasks = [old[folder] for folder in dict.fromkeys(ref.rpartition("/")[0] for ref in refs)]
    for entry in tasks:
        for attempt in None, *range(1, entry.attempt + 1):
            _save_diff(ws, entry, attempt)
    if refs:
        orders = "".join(f"delete {ref} {ref.rpartition('/')[2]}\n" for ref in refs)
        update_refs(top, orders)
        yield _(
            "removed the snapshots of {count} old tasks; `layered diff` still shows them",
            count=len(tasks),
        )
