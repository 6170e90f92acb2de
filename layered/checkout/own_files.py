"""Which files in a working tree are nobody's work: layered's own, editors' and caches."""

import re
from pathlib import Path

from layered.system.disk import STAGING

CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"})
_DOCUMENTS = ("current-task.md", "task-result.md", "session-state.md", "journal.jsonl")
_IN_A_WORKSPACE = re.compile(
    rf"{re.escape(STAGING)}(/.*)?|lanes/\d+(/.*)?|kept/[^/]+\.md"
    r"|discussions/(archive/)?[^/]+(\.jsonl|\.jsonl\.lock|-result\.md)"
    r"|plans/([^/]+-[^/]+-[^/]+-[^/]+\.md|events\.jsonl)"
)
# Swap, lock, backup and probe files of vim, Emacs, Kate, gedit, JetBrains' editors and the Finder.
_EDITORS_FILE = re.compile(
    r"\.(.+\.)?sw[a-px]|4913|.+~|\.#.+|#.+#|\..+\.kate-swp|\.goutputstream-\w+"
    r"|.+___jb_(tmp|old)___|\.DS_Store"
)


def is_noise(path: str) -> bool:
    """Whether a path is an editor's file or lies in a cache."""
    parts = path.split("/")
    return not CACHES.isdisjoint(parts) or bool(_EDITORS_FILE.fullmatch(parts[-1]))


def is_layereds(inside: str, workspace: Path, *, is_the_project: bool) -> bool:
    """Whether a path inside a workspace is layered's. A project may keep its own files there."""
    if inside in _DOCUMENTS or _IN_A_WORKSPACE.fullmatch(inside):
        return True
    if inside == "report.md":
        return not is_the_project
    folder, _, rest = inside.partition("/")
    return folder == "tasks" and (workspace / folder / rest.partition("/")[0] / "task.md").exists()
