"""Which files in a working tree are nobody's work: layered's own, editors' and caches."""

import os
import re
import time
from functools import cache
from pathlib import Path

from layered.git.repository import GitError, git
from layered.system.disk import STAGING

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
_TICK_NS = 50_000_000
_DOCUMENTS = ("current-task.md", "task-result.md", "session-state.md", "journal.jsonl")
_IN_A_WORKSPACE = re.compile(
    rf"{re.escape(STAGING)}(/.*)?|lanes/\d+(/.*)?|kept/[^/]+\.md"
    r"|discussions/(archive/)?[^/]+(\.jsonl|\.jsonl\.lock|-result\.md)"
    r"|plans/([^/]+-[^/]+-[^/]+-[^/]+\.md|events\.jsonl)"
)
# What vim, Emacs, Kate, gedit and JetBrains' editors keep beside a file. A group is its name.
_EDITORS_FILE = re.compile(
    r"\.(.+)\.(?:sw[a-px]|kate-swp)|(.+)~|\.#(.+)|#(.+)#|(.+)___jb_(?:tmp|old)___"
    r"|\.sw[a-px]|\.goutputstream-\w+|\.DS_Store"
)


def is_noise(top: Path, path: str) -> bool:
    """Whether a path lies in a cache, or is what an editor keeps beside a file that is there."""
    *folders, name = path.split("/")
    if found := _EDITORS_FILE.fullmatch(name):
        original = found[found.lastindex] if found.lastindex else ""
        names = original, f".{original}"  # Vim adds no second dot.
        if any(os.path.lexists(top.joinpath(*folders, one)) for one in names):
            return True
    return not CACHES.isdisjoint([*folders, name])


def is_layereds(inside: str, workspace: Path, *, is_the_project: bool) -> bool:
    """Whether a path inside a workspace is layered's. A project may keep its own files there."""
    if inside in _DOCUMENTS or _IN_A_WORKSPACE.fullmatch(inside):
        return True
    if inside == "report.md":
        return not is_the_project
    folder, _, rest = inside.partition("/")
    return folder == "tasks" and (workspace / folder / rest.partition("/")[0] / "task.md").exists()


class RecordsFolder:
    """Knows whether `tasks/` holds only records. Then git need not list them, however many."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._records: set[str] = set()
        self._changed_at = 0
        self._is_shared: bool | None = None  # It stays true, or a deletion would be missed.

    def holds_only_records(self) -> bool:
        try:
            changed_at = self._path.stat().st_mtime_ns
            if self._is_shared is None:
                self._is_shared = bool(git(self._path, "ls-files"))
            # A change within the same tick of the clock would not show in the time.
            if changed_at != self._changed_at or time.time_ns() - changed_at < _TICK_NS:
                new = set(os.listdir(self._path)) - self._records
                self._records |= {name for name in new if (self._path / name / "task.md").exists()}
                self._is_shared |= not new <= self._records
                self._changed_at = changed_at
        except (OSError, GitError):
            return False
        return not self._is_shared


records_folder = cache(RecordsFolder)
