"""trail.json: what a task has changed so far. It outlives attempts, dispatches and crashes.

Only this package and a task's tree change it; all else reads it, or takes its `Work`.
Paths are relative to the top of the tree, and `storable`. Contents are git's entries.
"""

from pathlib import PurePath

import msgspec
from msgspec import Struct, field

from layered.contracts.account import Account
from layered.git.objects import Differences
from layered.git.repository import storable

NAME = "trail.json"
_COMES_AND_GOES = ("-wal", "-journal")  # SQLite removes these when it closes a database.


class Snapshot(Struct, omit_defaults=True):
    tree: str = ""  # Empty outside git.
    head: str = ""
    # For each file that differs from `head`, its entry there. The second item is unused.
    files: dict[str, tuple[str, str]] = {}
    guarded: dict[str, str] = {}  # Protected files and settings, which git may ignore.
    unstored: dict[str, str] = {}
    ignored: list[str] = []
    copies: str = ""  # Names the list of the files that were copied outside git.
    stash: list[str] = []  # The entries of the user's stash. Only listed in a worktree.
    sizes: str = ""  # Outside git, a digest of all sizes and times.
    attempt: int = 0
    is_sealed: bool = False  # From here on, a sandbox keeps the agent out of the workspace.
    for_stranger: bool = False  # Taken of the project, for an outside executor.


class Span(Struct, frozen=True):
    """The trees before and after an agent worked. An attempt that was parked has several."""

    attempt: int
    before: str
    after: str


class Trail(Struct, omit_defaults=True):
    originals: dict[str, str] = {}  # What each file held before the task first changed it.
    guarded: list[str] = []
    before: Snapshot | None = None  # Set while an agent works.
    sizes: str = ""
    watched: bool = False
    head: str = ""  # When the task first began.
    began_at: float = 0
    finals: dict[str, str] = {}  # What those files held in the last snapshot.
    last_tree: str = ""
    spans: list[Span] = []
    wiped: dict[str, tuple[str, str]] = {}  # Others' work that it undid: that, and what is left.
    # In place, the files outside the snapshots that changed: the first version, and the last.
    copied: dict[str, tuple[str, str]] = {}
    outputs: list[str] = []  # Ignored paths, such as logs, whose loss stops no task.
    ignored_at_start: list[str] | None = None
    exposed: list[str] = []  # What git ignored at the start, and unasked no longer does.
    patched: list[str] = []  # Files of installed dependencies that it edited.
    held_back: dict[str, str] = {}  # What waits for a yes, each with the version of its copy.
    # The test files that git ignores: when the task first began, and in the last snapshot.
    ignored_tests: dict[str, str] | None = None
    ignored_tests_now: dict[str, str] = {}
    weakened: dict[str, tuple[str, str]] = {}  # Test files that it weakened: before, and after.
    sent_back_after: int = 0  # The attempt that was done, and that the guardian wants changed.
    account: Account = field(default_factory=Account)
    # The rest is for a task in a worktree.
    base: str = ""  # The commit that its work is on top of.
    commit: str = ""  # Its work as one commit, which its branch points at.
    checked_tree: str = ""  # That commit's tree, if the checks saw exactly that and nothing more.
    ignored_made: list[str] = []  # What appeared since, which cannot land.
    conflicts: list[str] = []  # Files whose change was dropped in the move to a new base,
    dropped: str = ""  # and that change as a diff.

    def forget(self, name: str) -> None:
        """Count a file as not changed by the task."""
        self.originals.pop(name, None)
        self.finals.pop(name, None)

    def count_only(self, changed: Differences) -> None:
        """Count these files, and no others, as changed by the task."""
        self.originals = {storable(name): old for name, (old, __) in changed.items()}
        self.finals = {storable(name): new for name, (__, new) in changed.items()}

    def is_output(self, name: str) -> bool:
        return not {name, *map(str, PurePath(name).parents)}.isdisjoint(self.outputs)

    def deleted_copies(self) -> list[str]:
        gone = (name for name, (old, new) in self.copied.items() if old and not new)
        return [name for name in gone if not name.endswith(_COMES_AND_GOES)]

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)

    @property
    def unchanged_since_redo(self) -> bool:
        """Whether it was sent back, and has changed nothing since."""
        since = (span for span in self.spans if span.attempt > self.sent_back_after)
        return bool(self.sent_back_after) and all(span.before == span.after for span in since)
