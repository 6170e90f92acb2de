"""Which files a task has changed, from the snapshots before and after its agent worked.

Only what changes in between counts. The user's uncommitted edits and other tasks that ran while
this one waited are outside that time. Of what a check does, only harm to the user's files counts.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from msgspec import Struct

from layered.checkout.tracking import ignore_rules, ignored_tests, own_files, stashes, wipes
from layered.checkout.tracking.copies import Copies, Stamps, stamp_of
from layered.checkout.tracking.guarded import GuardedFiles, raw_entry, walk
from layered.checkout.tracking.patches import patched_since
from layered.checkout.tracking.snapshots import snapshotter
from layered.checkout.tracking.trail import Snapshot, Span, Trail
from layered.git import objects
from layered.git.index import tree_with
from layered.git.objects import ABSENT
from layered.git.repository import git_line, real, storable
from layered.system.disk import STAGING, digest

_MOST_WALKED = 20_000  # Outside git, only to see whether an attempt changed anything.


class Changes(Struct):
    paths: list[str] | None  # None where it cannot be known.
    protected: list[str]
    settings: list[str]  # The protected paths that only the guardian should restore.
    fingerprint: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    """Where a tracker looks."""

    top: Path
    folder: Path
    in_git: bool
    workspace: Path | None
    workspace_copy: Path | None = None  # The workspace as a worktree has it.
    is_worktree: bool = False


@dataclass(frozen=True, slots=True)
class Watch:
    """What a task means to a tracker."""

    protect: Sequence[str] = ()
    is_test: Callable[[str], bool] | None = None  # Given to follow test files that git ignores.
    named: Collection[str] = ()  # The task's words.


class ChangeTracker:
    """Snapshots are kept under the refs `pins/…`. Paths in `unwatched` are no task's work."""

    def __init__(self, place: Place, watch: Watch, pins: str, unwatched: Sequence[str]) -> None:
        self._watch = watch
        self.top = place.top
        self.copies = Copies(place.top)
        self.is_sealed = False  # Set where a sandbox keeps all that runs out of the workspace.
        self._last: Snapshot | None = None
        self._place = place
        self._pins = pins
        self._unwatched = tuple(f"{name}/" for name in unwatched)
        self._report = os.path.relpath(place.folder / "task-result.md", place.top)
        self._home = place.workspace_copy or place.workspace
        inside = os.path.relpath(self._home or "..", place.top)
        self._home_prefix = "" if inside == "." else f"{inside}/"
        homes = [home for home in (place.workspace, place.workspace_copy) if home]
        self._guarded = GuardedFiles(
            self.top, place.folder, homes, watch.protect, self.is_nobodys_work
        )
        self.is_setting = self._guarded.is_setting
        self.is_protected = self._guarded.is_protected
        self.read_only = self._guarded.read_only

    def is_nobodys_work(self, name: str) -> bool:
        """Whether a path is layered's own, an editor's or a cache's."""
        if name == self._report or own_files.is_noise(self.top, name):
            return True
        workspace = self._place.workspace
        if not workspace or not name.startswith(self._home_prefix):
            return False
        inside = name.removeprefix(self._home_prefix)
        return own_files.is_layereds(
            inside, workspace, is_the_project=self._home == self._place.folder
        )

    def _is_skipped(self, name: str) -> bool:
        return f"{name}/".startswith(self._unwatched) or self.is_nobodys_work(name)

    def records_patterns(self) -> list[str]:
        """Patterns that keep git from listing every record, as untracked or as ignored."""
        home, prefix = self._home, self._home_prefix
        if not home or prefix.startswith(".."):
            return []
        if not (home / ".gitignore").exists():
            return [f"{prefix}tasks/T-*/**", f"{prefix}{STAGING}/**"]
        if self._place.is_worktree:
            return []
        records = own_files.records_folder(home / "tasks")
        return [f"{prefix}tasks"] if records.holds_only_records() else []

    def snapshot(self) -> Snapshot:
        if self._place.in_git:
            found = snapshotter(self.top).take(self._is_skipped, self.records_patterns())
            found.ignored = [name for name in found.ignored if not self.is_nobodys_work(name)]
        else:
            walked = islice(walk(self.top, self.top, self.is_nobodys_work), _MOST_WALKED)
            facts = sorted((name, stamp_of(self.top / name)) for name in walked)
            found = Snapshot(sizes=digest(repr(facts).encode()))
        names = map(storable, self._guarded.names())
        found.guarded = {name: raw_entry(self.top / real(name)) for name in names}
        return found

    def begin(self, trail: Trail, attempt: int = 0, *, for_stranger: bool = False) -> None:
        """Note the tree before an agent works. After a crash, the open snapshot stays."""
        if trail.before:
            return
        self._unwatched += tuple(f"{name}/" for name in trail.exposed)
        trail.before = before = self.snapshot()
        before.attempt = attempt
        before.is_sealed = self.is_sealed
        before.for_stranger = for_stranger
        if attempt and self._place.is_worktree:
            before.stash = stashes.listed(self.top)
        elif attempt:
            before.copies = self.copies.keep(self._outside_git(before))
        trail.head = trail.head or before.head
        trail.began_at = trail.began_at or time.time()
        if trail.ignored_at_start is None:
            trail.ignored_at_start = before.ignored
        if (is_test := self._watch.is_test) and trail.ignored_tests is None:
            found = ignored_tests.entries(self.top, before.ignored, is_test)
            trail.ignored_tests = trail.ignored_tests_now = found
        # The guardian may have put some of the task's files back meanwhile.
        if trail.finals and before.tree and objects.exists(self.top, trail.last_tree):
            for name, (_, new) in self._between(trail.last_tree, before.tree).items():
                if name in trail.finals:
                    # In place, other lines that they have edited are no part of the task's change.
                    sides = trail.originals[name], trail.finals[name], new
                    if not self._place.is_worktree:
                        trail.originals[name] = objects.merged_entry(self.top, *sides) or sides[0]
                    trail.finals[name] = new

    def end(self, trail: Trail, counts: Callable[[str], bool] = lambda name: True) -> list[str]:
        """Note what changed since `begin`, and return those paths.

        A change to a file for which `counts` is false is somebody else's.
        """
        if not (before := trail.before):
            return []
        self._keep_out_what_was_ignored(trail, before)
        after = self.snapshot()
        if before.stash:
            mixed = stashes.put_back(self.top, before.stash, before.tree, after.tree)
            if mixed is not None:
                trail.guarded = sorted({*trail.guarded, *mixed})
                after = self.snapshot()

        def is_ours(name: str) -> bool:
            """Only the guardian can have edited a setting that the sandbox sealed."""
            return counts(name) and not (before.is_sealed and self._is_real_setting(name))

        found = self._differences(before, after, trail)
        changed = {name: entries for name, entries in found.items() if is_ours(name)}
        others = {real(name): old for name, (old, _) in found.items() if name not in changed}
        others = {name: old for name, old in others.items() if not old.startswith("unstored")}
        own_tree = tree_with(self.top, after.tree, others)
        if before.tree and before.attempt and not self._place.is_worktree:
            self._note_losses(trail, before, after, changed)
        for name, (old, new) in changed.items():
            trail.originals.setdefault(name, old)
            trail.finals[name] = new
        guarded = self._guarded_differences(before, after, changed)
        guarded = {name: old for name, old in guarded.items() if is_ours(name)}
        for name, old in guarded.items():
            trail.originals.setdefault(name, old)
        trail.guarded = sorted({*trail.guarded, *guarded})
        if before.tree and before.attempt:
            trail.patched = list(islice(patched_since(self.top, after.ignored, trail.began_at), 50))
            trail.spans.append(Span(before.attempt, before.tree, own_tree))
            if self._pins and changed:
                objects.pin(self.top, self._pins, {before.tree, own_tree, after.tree})
        if self._place.is_worktree:
            made = set(after.ignored).difference(trail.ignored_at_start or [])
            trail.ignored_made = sorted(name for name in made if not self._is_skipped(name))
        if (is_test := self._watch.is_test) and trail.ignored_tests is not None:
            trail.ignored_tests_now = ignored_tests.entries(self.top, after.ignored, is_test)
        trail.before = None
        self._last = after
        trail.last_tree = after.tree
        trail.sizes = after.sizes
        trail.watched = True
        return sorted({*changed, *guarded})

    def _outside_git(self, snapshot: Snapshot) -> Stamps:
        return self.copies.look([*snapshot.ignored, *snapshot.unstored])

    def _note_losses(
        self, trail: Trail, before: Snapshot, after: Snapshot, changed: objects.Differences
    ) -> None:
        trail.wiped = wipes.find(self.top, before, after, changed, trail.originals) | trail.wiped
        self.copies.note_changes(trail, before, self._outside_git(after))

    @contextmanager
    def over_checks(self, trail: Trail, counts: Callable[[str], bool]) -> Iterator[None]:
        """Checks run the agent's code. What they wipe, and what `counts`, is the task's doing."""
        before, self._last = self._last or self.snapshot(), None
        before.copies = self.copies.keep(self._outside_git(before))
        try:
            yield
        finally:
            changed = self._differences(before, after := self.snapshot(), trail)
            self._note_losses(trail, before, after, changed)
            for name in (name for name in changed if name in trail.wiped or counts(name)):
                trail.originals.setdefault(name, changed[name][0])
                trail.finals[name] = changed[name][1]
            if trail.wiped and self._pins:
                objects.pin(self.top, self._pins, {before.tree})

    @contextmanager
    def noting(self, written: list[str], *, is_needed: bool) -> Iterator[None]:
        """Add to `written` what changes while agents that cannot be kept from writing only read."""
        trail = Trail()
        if is_needed:
            self.begin(trail)
        try:
            yield
        finally:
            written += self.end(trail)

    def _keep_out_what_was_ignored(self, trail: Trail, before: Snapshot) -> None:
        """A path that git has ceased to ignore is still the user's, unless the task names it."""
        theirs = {*before.ignored, *trail.exposed}.intersection(trail.ignored_at_start or [])
        names = {name for name in map(real, theirs) if os.path.lexists(self.top / name)}
        names -= ignore_rules.ignored_among(self.top, names)
        named, since = self._watch.named, trail.began_at
        exposed = {name for name in names if ignore_rules.is_exposed(self.top, name, named, since)}
        trail.exposed = sorted(map(storable, exposed))
        unwatched = {name[:-1] for name in self._unwatched} - names
        self._unwatched = tuple(f"{name}/" for name in unwatched | exposed)

    def end_for_stranger(self, trail: Trail) -> None:
        """End a snapshot that was taken for an outside executor, who never came.

        What changed since is not the task's work, except in its own files and protected ones.
        """
        if trail.before:
            trail.before.attempt = 0
            own = set(trail.originals)
            self.end(trail, lambda name: name in own or self.is_protected(name))

    def forget_settings(self, trail: Trail) -> None:
        """Count no setting as changed: the guardian has seen the change, and goes on with it."""
        self.end(trail)
        for name in filter(self.is_setting, list(trail.originals)):
            trail.forget(name)

    def _is_real_setting(self, name: str) -> bool:
        """Whether a path is a setting in the workspace itself, not a copy or a link out of it."""
        workspace = self._place.workspace
        if not workspace or not self.is_setting(name):
            return False
        return (self.top / real(name)).resolve().is_relative_to(workspace.resolve())

    def take_up_edits(self, trail: Trail) -> None:
        """Count what was edited in a task's own tree since it was left as part of the task's work.

        The guardian made those edits, so `protect` does not apply, and settings are left out.
        """
        if trail.before and trail.before.attempt:
            self.end(trail)  # No dispatch ended in order, so the agent made the edits.
            return
        earlier, guarded = set(trail.originals), trail.guarded
        self.begin(trail)
        for name in set(self.end(trail)) - earlier:
            if self.is_setting(name) or name not in trail.finals:
                trail.forget(name)
        trail.guarded = guarded

    def _between(self, old_tree: str, new_tree: str) -> dict[str, tuple[str, str]]:
        found = objects.differences(self.top, old_tree, new_tree)
        return {storable(name): pair for name, pair in found.items() if not self._is_skipped(name)}

    def _differences(
        self, before: Snapshot, after: Snapshot, trail: Trail
    ) -> dict[str, tuple[str, str]]:
        """The old and the new entry of each file that differs. A commit alone changes none."""
        if not after.tree:
            return {}
        found = self._between(before.tree, after.tree)
        for name in before.unstored.keys() | after.unstored.keys():
            old, new = found.pop(name, (ABSENT, ABSENT))
            old, new = before.unstored.get(name, old), after.unstored.get(name, new)
            if old != new:
                found[name] = old, new
        for name, (_, new) in list(found.items()):
            was_untracked = name in before.files and not before.files[name][0]
            is_still_there = not new and (self.top / real(name)).is_file()
            if was_untracked and is_still_there and name not in trail.originals:
                del found[name]  # Git has only begun to ignore it.
        return found

    def _guarded_differences(
        self, before: Snapshot, after: Snapshot, changed: objects.Differences
    ) -> dict[str, str]:
        """The old entry of each guarded file that differs. Where git sees it, git decides."""
        found = {}
        for name in before.guarded.keys() | after.guarded.keys():
            old = before.guarded.get(name, ABSENT)
            if name in changed:
                found[name] = changed[name][0]
            elif old != after.guarded.get(name, ABSENT) and not self._is_in(after, name):
                found[name] = old
        return found

    def _is_in(self, snapshot: Snapshot, name: str) -> bool:
        if not snapshot.tree or name.startswith("../"):
            return False
        return bool(objects.entry_in(self.top, snapshot.tree, real(name)))

    def _holds(self, name: str, entry: str) -> bool:
        """Whether a file holds `entry` now, as it is or after git's conversion of line ends."""
        path = self.top / real(name)
        now = raw_entry(path)
        if now == entry or not self._place.in_git or not now.startswith("100"):
            return now == entry
        return entry == f"{now[:6]} {git_line(self.top, 'hash-object', '--', str(path))}"

    def changes(self, trail: Trail) -> Changes:
        """What the task has changed in all. A file that was put back is no longer changed."""
        now = {}
        for name, original in trail.originals.items():
            if name in trail.finals:
                if trail.finals[name] != original:
                    now[name] = trail.finals[name]
            elif not self._holds(name, original):
                now[name] = raw_entry(self.top / real(name))
        paths = sorted(now)
        protected = sorted(now.keys() & trail.guarded)
        return Changes(
            paths if self._place.in_git and trail.watched else None,
            [self._shown(name) for name in protected],
            [name for name in protected if self.is_setting(name)],
            digest(repr((sorted(now.items()), trail.sizes)).encode()),
        )

    def _shown(self, name: str) -> str:
        """A path outside a worktree is named in full: nobody knows the way from there."""
        is_outside = self._place.is_worktree and name.startswith("../")
        return os.path.normpath(self.top / name) if is_outside else name

    def committable(self, trail: Trail) -> dict[str, str]:
        """The stored entries that may go into a commit: no settings, and no link that leads out."""
        names = self.changes(trail).paths or []
        kept = (trail.finals.keys() & names) - set(self.links_out(trail))
        return {real(n): trail.finals[n] for n in sorted(kept) if not self.is_setting(n)}

    def links_out(self, trail: Trail) -> list[str]:
        """The task's links that point out of the project, and would break in any other checkout."""
        found = []
        for name, entry in trail.finals.items():
            path = self.top / real(name)
            is_new_link = entry.startswith(objects.LINK) and entry != trail.originals[name]
            if is_new_link and path.is_symlink():
                target = os.readlink(path)
                as_written = os.path.normpath(os.path.join(os.path.dirname(name), target))
                is_inside = Path(os.path.realpath(path)).is_relative_to(self.top.resolve())
                if os.path.isabs(target) or as_written.split("/")[0] == ".." or not is_inside:
                    found.append(name)
        return sorted(found)
