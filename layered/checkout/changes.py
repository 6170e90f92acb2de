"""Which files a task has changed, by content.

Only what changes while its agent works counts. The user's uncommitted edits, what a check leaves
behind, and other tasks that ran while this one waited are all outside that time.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from layered.git import status
from layered.git.repository import top_level
from layered.system.disk import STAGING, digest

_OWN_FILES = ("current-task.md", "task-result.md", "session-state.md", "journal.jsonl", "report.md")
_OWN_FOLDERS = ("tasks", "lanes", "discussions", "kept", "plans", STAGING)
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
# Swap, lock, backup and probe files of vim, Emacs, Kate, gedit, JetBrains' editors and the Finder.
_EDITORS_FILE = re.compile(
    r"\.(.+\.)?sw[a-px]|4913|.+~|\.#.+|#.+#|\..+\.kate-swp|\.goutputstream-\w+"
    r"|.+___jb_(tmp|old)___|\.DS_Store"
)
_NOT_WALKED = {*_CACHES, ".git", "node_modules"}
_MOST_WALKED = 20_000  # Outside git, only to see whether an attempt changed anything.

_top_level = cache(top_level)


class Snapshot(Struct):
    head: str = ""
    files: dict[str, tuple[str, str]] = {}  # Those that differ from `head`: there, and now.
    guarded: dict[str, str] = {}
    sizes: str = ""
    for_stranger: bool = False  # Then it is of the project, even if the task has a worktree.


class Trail(Struct, omit_defaults=True):
    """What must survive between attempts. Paths are relative to the top of the tree."""

    originals: dict[str, str] = {}
    guarded: list[str] = []
    before: Snapshot | None = None  # Set while an agent works.
    sizes: str = ""
    watched: bool = False
    head: str = ""  # When the task first began.


class Changes(Struct):
    paths: list[str] | None  # None where it cannot be known.
    protected: list[str]
    settings: list[str]  # The protected paths that only the guardian should restore.
    fingerprint: str


class ChangeTracker:
    """Sees what changes in one folder. `workspace_copy` is the workspace as a worktree has it."""

    def __init__(
        self,
        folder: Path,
        workspace: Path | None,
        workspace_copy: Path | None,
        protect: Sequence[str],
    ) -> None:
        self._folder = folder
        self._workspace = workspace
        self._workspace_copy = workspace_copy
        self._protect = protect
        self._git = _top_level(folder)
        self.top = self._git or folder
        self._algorithm = "sha1"

    def _name(self, path: Path | str) -> str:
        return os.path.relpath(path, self.top)

    def _is_own(self, name: str) -> bool:
        path = self.top / name
        if path == self._folder / "task-result.md" or not _CACHES.isdisjoint(name.split("/")):
            return True
        if _EDITORS_FILE.fullmatch(path.name):
            return True
        if not (home := self._workspace_copy or self._workspace) or not path.is_relative_to(home):
            return False
        first, *rest = path.relative_to(home).parts or ("",)
        if home == self._folder and first in (
            "tasks",
            "plans",
            "report.md",
        ):  # It may have its own.
            return first == "tasks" and bool(rest) and (home / first / rest[0] / "task.md").exists()
        return first in _OWN_FILES or first in _OWN_FOLDERS

    def _walk(self, start: Path) -> Iterator[str]:
        for folder, folders, names in os.walk(start):
            if "pyvenv.cfg" in names and folder != str(start):
                folders.clear()
                continue
            prefix = "" if folder == str(self.top) else self._name(folder) + "/"
            folders[:] = [
                name
                for name in folders
                if name not in _NOT_WALKED
                and not (name in _OWN_FOLDERS and self._is_own(prefix + name))
            ]
            yield from (prefix + name for name in names)

    @property
    def _homes(self) -> list[Path]:
        return [home for home in (self._workspace, self._workspace_copy) if home]

    def _settings(self) -> list[str]:
        shared = self._folder in self._homes
        templates = (name for home in self._homes for name in self._walk(home / "templates"))
        found = [name for name in templates if name.endswith(".j2") or not shared]
        found = [name for name in found if not _EDITORS_FILE.fullmatch(os.path.basename(name))]
        return [*(self._name(home / "layered.toml") for home in self._homes), *found]

    def is_setting(self, name: str) -> bool:
        path = Path(os.path.normpath(self.top / name))
        return any(
            path == home / "layered.toml"
            or (path.is_relative_to(home / "templates") and name.endswith(".j2"))
            for home in self._homes
        )

    def _guarded(self) -> list[str]:
        """Walks the folder, since a protected file may be new, or one that git ignores."""
        found = self._settings()
        if self._protect:
            from pathspec import GitIgnoreSpec

            spec = GitIgnoreSpec.from_lines(map(self._anchored, self._protect))
            skip = 0 if self._folder == self.top else len(self._name(self._folder)) + 1
            names = (name for name in self._walk(self._folder) if spec.match_file(name[skip:]))
            found += [name for name in names if not self._is_own(name)]
        return found

    def _anchored(self, pattern: str) -> str:
        for prefix in "./", f"{self._folder}/":
            if pattern.startswith(prefix):
                return "/" + pattern.removeprefix(prefix)
        return pattern

    def _content(self, name: str) -> str:
        return status.content_id(self.top / _real(name), self._algorithm)

    def snapshot(self) -> Snapshot:
        found = Snapshot()
        if self._git:
            excluded = []
            if self._workspace and self._workspace != self._folder:
                names = (self._name(self._workspace / name) for name in _OWN_FOLDERS)
                excluded = [name for name in names if not name.startswith("..")]
            found.head, files = status.uncommitted(self.top, excluded)
            found.files = {
                _storable(name): pair for name, pair in files.items() if not self._is_own(name)
            }
            self._algorithm = status.algorithm_of(found.head)
        else:
            names = (
                name for _, name in zip(range(_MOST_WALKED), self._walk(self.top), strict=False)
            )
            facts = [
                (name, _size_and_time(self.top / name)) for name in names if not self._is_own(name)
            ]
            found.sizes = digest(repr(sorted(facts)).encode())
        found.guarded = {name: self._content(name) for name in map(_storable, self._guarded())}
        return found

    def begin(self, trail: Trail) -> None:
        """After a crash `before` is still set, and the interrupted work is counted too."""
        trail.before = trail.before or self.snapshot()
        trail.head = trail.head or trail.before.head

    def end(self, trail: Trail) -> list[str]:
        """Returns the paths that changed since `begin`."""
        if not (before := trail.before):
            return []
        after = self.snapshot()
        changed = self._differences(before, after)
        for name in before.guarded.keys() | after.guarded.keys():
            old = before.guarded.get(name, status.ABSENT)
            if old != after.guarded.get(name, status.ABSENT):
                changed[name] = old
                trail.guarded = sorted({*trail.guarded, name})
        trail.originals = changed | trail.originals
        trail.before, trail.sizes, trail.watched = None, after.sizes, True
        return sorted(changed)

    def _differences(self, before: Snapshot, after: Snapshot) -> dict[str, str]:
        """For each file whose content differs, the old content. A commit alone changes none."""
        moved = {
            _storable(n): pair
            for n, pair in status.between(self.top, before.head, after.head).items()
        }
        found = {}
        for name in before.files.keys() | after.files.keys() | moved.keys():
            was, now, committed = before.files.get(name), after.files.get(name), moved.get(name)
            old = was[1] if was else (committed or after.files[name])[0]
            new = now[1] if now else committed[1] if committed else before.files[name][0]
            if old != new and not self._is_own(name):
                found[name] = old
        return found

    def committable(self, changes: Changes) -> list[str]:
        """Never the workspace's own files."""
        names = (name for name in changes.paths or [] if not self.is_setting(name))
        return [_real(name) for name in names]

    def changes(self, trail: Trail) -> Changes:
        """A file that was put back as it was is no longer changed."""
        now = {name: self._content(name) for name in trail.originals}
        paths = sorted(name for name in now if now[name] != trail.originals[name])
        protected = [name for name in paths if name in trail.guarded]
        return Changes(
            paths if self._git and trail.watched else None,
            protected,
            [name for name in protected if self.is_setting(name)],
            digest(repr(([(name, now[name]) for name in paths], trail.sizes)).encode()),
        )


def _storable(name: str) -> str:
    """A name that is not UTF-8, such as one from a GBK archive, as text that JSON can hold."""
    return re.sub("[\udc80-\udcff]", lambda found: f"\ufffd{ord(found[0]) & 255:02x}", name)


def _real(name: str) -> str:
    return re.sub("\ufffd([89a-f][0-9a-f])", lambda found: chr(0xDC00 + int(found[1], 16)), name)


def _size_and_time(path: Path) -> tuple[int, int]:
    try:
        info = path.lstat()
    except OSError:
        return 0, 0
    return info.st_size, info.st_mtime_ns
