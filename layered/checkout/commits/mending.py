"""Settles the conflicts that need no judgement: entries in a changelog, and lock files."""

import posixpath
import re
import shlex
from collections import Counter
from itertools import pairwise, takewhile
from pathlib import Path

from layered.environment import Environment
from layered.git import objects
from layered.git.index import Index
from layered.git.repository import QUIET, GitError, git, git_names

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
_SUMS_UP = re.compile(rb"content[-_]hash|^lockfileVersion|^revision =")
_UNDERLINE = re.compile(rb"([=~^*+-])\1{2,}")
_RELEASE = re.compile(rb"(?i)\[?(unreleased|(version |v)?\d+\.\d)")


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
    unwanted = Counter(line for line in base if line.strip() and not line.startswith(b"#"))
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


def _mend(top: Path, conflicts: list[str], environment: Environment | None) -> list[str]:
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
    stages = {name: index.stages(name) for name in locks}
    index.check_out({name: stages[name][1] for name in locks})
    for name in locks:
        folder = shlex.quote(str((top / name).parent))
        if not environment.run(f"cd {folder} && {_LOCK_COMMANDS[posixpath.basename(name)]}").passed:
            return locks
        sides = (objects.content(top, entry) for entry in stages[name])
        if not keeps_both((top / name).read_bytes(), *sides):
            return locks
    index.add(locks)
    return []


def keeps_both(merged: bytes, base: bytes, *sides: bytes) -> bool:
    """Whether a lock file that was made again has every line that either side added."""

    def lines(data: bytes) -> Counter[bytes]:
        rows = (row.strip(b" \t\r,") for row in data.split(b"\n"))
        return Counter(row for row in rows if re.search(rb"\d", row) and not _SUMS_UP.search(row))

    gained = lines(merged) - lines(base)
    return all((lines(side) - lines(base)).keys() <= gained.keys() for side in sides)


def _entries(data: bytes) -> set[tuple[bytes, ...]]:
    """Each line of a changelog, after the headings that it stands under."""
    found, headings = set(), dict[int, bytes]()
    for line, below in pairwise([*map(bytes.rstrip, data.split(b"\n")), b""]):
        level = len(line) - len(line.lstrip(b"#"))
        if underline := _UNDERLINE.fullmatch(below):
            level = b"=-~^*+".index(underline[1]) + 1
        if line and (level := level or 2 * bool(_RELEASE.match(line))):
            headings = {n: text for n, text in headings.items() if n < level} | {level: line}
        elif line and not _UNDERLINE.fullmatch(line):
            found.add((*headings.values(), line))
    return found


def is_misplaced(merged: bytes, ours: bytes, theirs: bytes) -> bool:
    """Whether a line of a changelog now stands under headings that neither side gave it."""
    return not _entries(merged) <= _entries(ours) | _entries(theirs)


def _misplaced(top: Path, commit: str, before: str, merged: str) -> list[str]:
    return [
        name
        for name, (old, new) in objects.differences(top, before, merged).items()
        if _IS_A_LIST.fullmatch(posixpath.basename(name)) and name[-10:] != ".gitignore"
        if is_misplaced(
            *(objects.content(top, e) for e in (new, old, objects.entry_in(top, commit, name)))
        )
    ]


def pick(top: Path, commit: str, environment: Environment | None = None) -> list[str]:
    """Commit the change of `commit` here, unless it is here already.

    On a conflict nothing changes, and the files are returned.
    """
    conflicts = apply(top, commit, environment)
    if not conflicts and Index(top).write_tree() != objects.head_tree(top):
        git(top, *QUIET, "commit", "-q", "--allow-empty", "--cleanup=verbatim", "-C", commit)
    git(top, *QUIET, "reset", "-q", "--hard", "--no-recurse-submodules")
    return conflicts


def apply(top: Path, commit: str, environment: Environment | None = None) -> list[str]:
    """Stage the change of `commit` here. Files in conflict stay as they were, and come back."""
    index = Index(top)
    before = index.write_tree()
    conflicts = []
    try:
        git(top, *QUIET, "-c", "rerere.enabled=false", "cherry-pick", "--no-commit", commit)
    except GitError:
        if not (conflicts := git_names(top, "diff", "--name-only", "-z", "--diff-filter=U")):
            raise
        conflicts = _mend(top, conflicts, environment)
        index.set_entries({n: objects.entry_in(top, before, n) for n in conflicts}, len(before))
        index.run("checkout-index", "--all", "--force", "--index")
    if wrong := _misplaced(top, commit, before, index.write_tree()):
        index.check_out({name: objects.entry_in(top, before, name) for name in wrong})
    return conflicts + wrong
