"""Brings back what was wiped: uncommitted work in the project, and the workspace's own files."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from layered.app.setup.init import root_for
from layered.app.workspace import Warn, open_at, require_guardian
from layered.checkout.checkout import Checkout, snapshot_refs
from layered.checkout.commits import writing
from layered.checkout.tracking.copies import Copies, stamp_of
from layered.checkout.tracking.own_files import is_noise
from layered.checkout.tracking.snapshots import snapshotter
from layered.dispatch import local, trails
from layered.errors import LayeredError
from layered.git import objects, submodules
from layered.git.repository import real
from layered.messages import _
from layered.state.entries import Entry
from layered.store import locate
from layered.store.control import holding_tree_briefly
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date


def restore(named: str | None, task_id: str | None, warn: Warn) -> Iterator[str]:
    """Yields a line for each thing that it brings back. Nothing that is there now is lost."""
    require_guardian(_("restore files"))
    try:
        root = locate.find(named)
    except LayeredError:
        root = root_for(named).resolve()
        if not Workspace(root).disk.has_backup:
            raise
    had_journal = bool(Workspace(root).refresh().seq)
    ws = open_at(root, warn)
    with ws.commit():
        files = ws.disk.restore(with_settings=True)
    if files or (ws.ledger.seq and not had_journal):
        ws = ws.reopen()
        bring_up_to_date(ws)
        yield _("restored the workspace {root}", root=ws.root)
    ledger = ws.refresh()
    candidates = [*ledger.under_way(), *ledger.queue(), *reversed(ledger.last_ended())]
    for entry in [ws.entry(task_id)] if task_id else candidates:
        is_meant = task_id or entry.reason == "wiped" or entry.status in (None, "cancelled")
        if entry.began_seq and not entry.base and is_meant:
            yield from _restore_wiped(ws, entry)
            yield from _restore_copies(ws, entry, is_named=bool(task_id))


def _restore_copies(ws: Workspace, entry: Entry, *, is_named: bool) -> list[str]:
    """Bring back ignored files. Unless the task is named, only those that are as it left them."""
    trail, copies, lines = trails.load(ws, entry.id), Copies(ws.top), []
    for name, (old, new) in list(trail.copied.items()):
        now = stamp_of(ws.top / real(name))
        if old and now != old and (is_named or now == new):
            with holding_tree_briefly(ws.project):
                is_back = copies.put_back(name, old)
                del trail.copied[name]
                trails.save(ws, entry.id, trail)
            if not is_back:
                lines.append(_("cannot restore {name}: that version is no longer kept", name=name))
            elif now and (kept := copies.path(name, now)).exists():
                lines.append(_("restored {name}; what it held is in {kept}", name=name, kept=kept))
            else:
                lines.append(_("restored {name}", name=name))
    return lines


def _restore_wiped(ws: Workspace, entry: Entry) -> Iterator[str]:
    trail = trails.load(ws, entry.id)
    if not trail.wiped and not trail.before:
        return
    with holding_tree_briefly(ws.project):
        checkout = Checkout(ws.project, ws.root)
        writing.take_back(checkout.top)
        tracker = checkout.tracker(local.task_policy(ws, entry.id).watch, entry.id)
        if trail.before and not trail.before.for_stranger:
            tracker.end(trail)  # Its run died with the workspace.
            trails.save(ws, entry.id, trail)
        if not trail.wiped:
            return
        now = tracker.snapshot().tree
        objects.pin(checkout.top, snapshot_refs(ws.root, entry.id), {now})
        lines = []
        for name, (lost, left) in trail.wiped.items():
            if name in trail.copied:
                continue
            top, inside = submodules.home_of(checkout.top, real(name))
            tree = (
                now if top == checkout.top else snapshotter(top).take(partial(is_noise, top)).tree
            )
            lines.append(_put_back(top, tree, inside, lost, left, shown=name))
        trail.wiped = {}
        trails.save(ws, entry.id, trail)
    yield from filter(None, lines)


def _put_back(top: Path, tree_now: str, name: str, lost: str, left: str, *, shown: str) -> str:
    """Bring back the entry `lost`. `left` is what the file held after the wipe."""
    now = objects.entry_in(top, tree_now, name)
    committed = objects.entry_in(top, objects.head_tree(top), name)
    if now == lost:
        return ""
    if lost.startswith("unstored"):
        return _("cannot restore {name}: it was too large for a snapshot", name=shown)
    if not lost:
        if now == left:
            _write(top, name, now, "")
            return _("deleted {name} again", name=shown)
        return _("left {name}: you had deleted it, and it has been edited since", name=shown)
    is_free = not os.path.lexists(top / name) or (now and now == (committed or left))
    if is_free:
        _write(top, name, now, lost)
        return _("restored {name}", name=shown)
    if both := objects.merged_entry(top, now, committed, lost, lost[:6]):
        _write(top, name, now, both)
        return _("restored {name}, keeping the edits made since", name=shown)
    ending = f".restored-{lost[-7:]}"
    _write(top, name + ending, "", lost)
    return _(
        "restored {name} as {beside}, since it has been edited in the same lines",
        name=shown,
        beside=shown + ending,
    )


def _write(top: Path, name: str, old: str, new: str) -> None:
    with writing.guarded(top, {name: (old, new)}):
        writing.put(top, {name: new})
