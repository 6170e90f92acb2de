"""Settles the conflicts that need no judgement: entries in a changelog, and lock files."""

import posixpath
import re
import shlex
from collections import Counter
from itertools import takewhile
from pathlib import Path

from layered.environment import Environment
from layered.git import objects
from layered.git.index import Index

_IS_A_LIST = re.compile(
    r"(?i)(change(log|s)|history|news|release[-_ ]?notes|releases|authors|contributors|更新日志)"
    r"([-_.][\w-]+)?(\.(md|rst|txt|adoc))|change(log|s)|history|news|authors|contributors|\.gitignore"
)
_LOCK_COMMANDS = {
    "package-lock.json": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --lockfile-only",
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "pdm.lock": "pdm lock --update-reuse",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
}
_HUNK = re.compile(
    rb"(?ms)^<{40} [^\n]*\n(.*?)^\|{40} [^\n]*\n(.*?)^={40}\r?\n(.*?)^>{40} [^\n]*\n"
)


def _is_layout(line: bytes) -> bool:
    return not line.strip() or line.startswith(b"#")


def both_sides(ours: list[bytes], base: list[bytes], theirs: list[bytes]) -> list[bytes] | None:
    """One conflict's lines with both changes, if both only add, or if theirs only removes."""
    if not base:
        start = len(
            list(takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False)))
        )
        added = theirs[start:]
        if added and ours and not added[-1].strip() and not ours[-1].strip():
            return [*ours[:-1], *added]  # Both have opened the same section, and closed it.
        return [*ours, *added]
    rest = iter(ours)
    if theirs or not all(line in rest for line in base):
        return None
    unwanted = Counter(line for line in base if not _is_layout(line))
    return [line for line in ours if not unwanted.pop(line, 0)]


def _merged_list(top: Path, base: str, ours: str, theirs: str) -> bytes | None:
    texts = (objects.content(top, entry) for entry in (ours, base, theirs))
    parts = _HUNK.split(objects.merged_with_markers(top, *texts))
    merged = parts[0]
    for at in range(1, len(parts), 4):
        lines = both_sides(*(side.splitlines(keepends=True) for side in parts[at : at + 3]))
        if lines is None:
            return None
        merged += b"".join(lines) + parts[at + 3]
    return merged


def mend(top: Path, conflicts: list[str], environment: Environment | None = None) -> list[str]:
    """Stage what can be settled in a tree of ours, and return the files that are still in conflict.

    With an `environment`, lock files are made again, if no other conflict is left.
    """
    index = Index(top)
    left, locks = [], []
    for name in conflicts:
        file_name = posixpath.basename(name)
        is_known = _IS_A_LIST.fullmatch(file_name) or (environment and file_name in _LOCK_COMMANDS)
        base, ours, theirs = index.stages(name) if is_known else ("", "", "")
        if not ours.startswith("100") or not theirs.startswith("100"):
            left.append(name)
        elif file_name in _LOCK_COMMANDS:
            locks.append(name)
        elif (merged := _merged_list(top, base, ours, theirs)) is None:
            left.append(name)
        else:
            index.check_out({name: objects.store(top, merged, ours[:6])})
    if left or not environment:
        return left + locks
    index.check_out({name: index.stages(name)[1] for name in locks})
    for name in locks:
        folder = shlex.quote(str((top / name).parent))
        if not environment.run(f"cd {folder} && {_LOCK_COMMANDS[posixpath.basename(name)]}").passed:
            return locks
    index.add(locks)
    return []
