"""What differs from a commit, by content."""

import hashlib
import os
import stat
from pathlib import Path

from layered.git.repository import git

ABSENT = ""
_LARGEST_HASHED = 32 * 1024 * 1024
_EMPTY_TREES = {
    40: "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    64: "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}


def algorithm_of(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"


def content_id(path: Path, algorithm: str = "sha1") -> str:
    """The mode and hash that git would give a file, so that committing it is not a change."""
    try:
        info = path.lstat()
        if stat.S_ISDIR(info.st_mode):  # A submodule, or a repository within this one.
            return _nested_id(path)
        if stat.S_ISLNK(info.st_mode):
            mode, data = "120000", os.fsencode(os.readlink(path))
        elif stat.S_ISREG(info.st_mode) and info.st_size <= _LARGEST_HASHED:
            mode, data = "100755" if info.st_mode & 0o100 else "100644", path.read_bytes()
        else:
            return f"{info.st_size} {info.st_mtime_ns}"
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except PermissionError:
        return "unreadable"
    blob = b"blob %d\0" % len(data) + data
    return f"{mode} {hashlib.new(algorithm, blob).hexdigest()}"


def _nested_id(folder: Path) -> str:
    if not (folder / ".git").exists():
        return ABSENT
    head, files = uncommitted(folder)
    dirt = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest() if files else ""
    return f"160000 {head}{dirt}"


def uncommitted(
    top: Path, excluded: list[str] | None = None
) -> tuple[str, dict[str, tuple[str, str]]]:
    """HEAD, and for each file that differs from it, its content there and now."""
    arguments = ["--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall", "--no-renames"]
    skipped = [f":(exclude,literal){path}" for path in excluded or []]
    head, committed = "", {}
    for row in os.fsdecode(git(top, "status", *arguments, "--", *skipped)).split("\0"):
        if row.startswith("# branch.oid "):
            head = "" if "(" in row else row.split()[2]
        elif row.startswith("1 "):
            fields = row.split(" ", 8)
            committed[fields[8]] = _id(fields[3], fields[6])
        elif row.startswith("u "):
            fields = row.split(" ", 10)
            committed[fields[10]] = _id(fields[4], fields[8])
        elif row.startswith("? "):
            committed.setdefault(row[2:].rstrip("/"), ABSENT)
    algorithm = algorithm_of(head)
    files = {path: (old, content_id(top / path, algorithm)) for path, old in committed.items()}
    return head, {path: pair for path, pair in files.items() if pair[0] != pair[1]}


def between(top: Path, old: str, new: str) -> dict[str, tuple[str, str]]:
    """For each file that differs between two commits, its content in each. "" is no commit."""
    if old == new:
        return {}
    empty = _EMPTY_TREES[len(old or new)]
    output = git(top, "diff-tree", "-r", "-z", "--no-renames", old or empty, new or empty)
    rows = os.fsdecode(output).split("\0")
    found = {}
    for row, path in zip(rows[::2], rows[1::2], strict=False):
        old_mode, new_mode, old_hash, new_hash, _ = row[1:].split()
        found[path] = _id(old_mode, old_hash), _id(new_mode, new_hash)
    return found


def _id(mode: str, content: str) -> str:
    return f"{mode} {content}" if int(mode) else ABSENT
