"""Trees, commits and their differences. Nothing here touches a working tree.

A file's *entry* is its mode and object ID, as in "100644 e69de29…".
"""

import os
import posixpath
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from layered.git import servers
from layered.git.repository import GitError, git, git_line, git_names, succeeds

ABSENT = ""  # The entry of a file that is not there.
LINK, SUBMODULE = "120000", "160000"
Differences = Mapping[str, tuple[str, str]]  # The old and the new entry, by path.

# For commits that only carry a tree from one git command to the next. The same tree and parent
# always give the same commit.
_NOBODY = {
    f"GIT_{role}_{key}": text
    for role in ("AUTHOR", "COMMITTER")
    for key, text in (("NAME", "layered"), ("EMAIL", "layered@localhost"), ("DATE", "@0 +0000"))
}


def entry(mode: str, object_id: str) -> str:
    return f"{mode} {object_id}" if int(mode) else ABSENT


def resolve(top: Path, name: str) -> str | None:
    """The commit that a name stands for, or None if there is none."""
    return servers.read(top, f"{name}^{{commit}}").id or None


def head(top: Path) -> str:
    """The commit that is checked out, or "" if there is none."""
    return resolve(top, "HEAD") or ""


def exists(top: Path, object_id: str) -> bool:
    return succeeds(top, "cat-file", "-e", object_id)


@lru_cache(64)
def tree_of(top: Path, commit: str) -> str:
    """The tree of a commit ID. That of "", which stands for no commit, is the empty tree."""
    if not commit:
        return git_line(top, "mktree")
    name = f"{commit}^{{tree}}"
    return servers.read(top, name).id or git_line(top, "rev-parse", name)  # For git's error.


def head_tree(top: Path) -> str:
    return tree_of(top, head(top))


def contains(top: Path, tip: str, commit: str) -> bool:
    return tip == commit or succeeds(top, "merge-base", "--is-ancestor", commit, tip)


def merge_base(top: Path, one: str, other: str) -> str:
    """The best common ancestor, or "" if there is none."""
    return git_line(top, "merge-base", one, other, ok=1) if one and other else ""


@lru_cache(8)
def differences(top: Path, old: str, new: str) -> Differences:
    """What differs between two trees or commits, both given by ID."""
    if old == new:
        return {}
    rows = os.fsdecode(servers.compare(top, tree_of(top, old), tree_of(top, new))).split("\0")[:-1]
    found = {}
    for row, path in zip(rows[::2], rows[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = row[1:].split()
        found[path] = entry(old_mode, old_id), entry(new_mode, new_id)
    return found


def entry_in(top: Path, tree: str, path: str) -> str:
    """A file's entry in a tree or commit that is given by ID."""
    path = posixpath.normpath(path)
    return _files_in(top, tree, posixpath.dirname(path) or ".").get(path, ABSENT)


@lru_cache(16)
def _files_in(top: Path, tree: str, folder: str) -> dict[str, str]:
    rows = git_names(top, "ls-tree", "-z", tree, "--", f":(literal){folder}/")
    found = ((*facts.split(), path) for facts, path in (row.split("\t", 1) for row in rows))
    return {path: entry(mode, name) for mode, kind, name, path in found if kind != "tree"}


def content(top: Path, file_entry: str) -> bytes:
    """The bytes of an entry as git stores them. Empty for anything that is no stored file."""
    mode, _, object_id = file_entry.partition(" ")
    if not mode.startswith(("100", LINK)):
        return b""
    return servers.read(top, object_id).data


def patch(top: Path, old: str, new: str, *, stat: bool) -> bytes:
    """The difference between two trees or commits, for a person to read."""
    plain = "--no-ext-diff", "--no-textconv", "--no-color", "--src-prefix=a/", "--dst-prefix=b/"
    shape = "--stat" if stat else "--submodule=diff"
    return git(top, "-c", "core.quotePath=false", "diff", *plain, shape, old, new, "--")


def commit_tree(top: Path, tree: str, parent: str, message: str, *, may_sign: bool = False) -> str:
    """Make a commit in the user's name. No hook runs, and no ref moves."""
    options = ["-p", parent] if parent else []
    options.append("-S" if may_sign and signs_commits(top) else "--no-gpg-sign")
    made = git(top, "commit-tree", *options, tree, stdin=message.encode(errors="replace"))
    return made.decode().strip()


def carrier(top: Path, tree: str, parent: str) -> str:
    """Make a commit that nobody will see, to hand `tree` to a command that needs a commit."""
    parents = ("-p", parent) if parent else ()
    arguments = "commit-tree", "--no-gpg-sign", *parents, "-m", "Work in progress", tree
    return git(top, *arguments, variables=_NOBODY).decode().strip()


def is_a_carrier(top: Path, commit: str) -> bool:
    return b"\ncommitter layered <layered@localhost> 0 " in servers.read(top, commit).data


def signs_commits(top: Path) -> bool:
    return git_line(top, "config", "--type=bool", "commit.gpgSign", ok=1) == "true"


def require_committing(top: Path) -> None:
    """Raise git's own error if it has no identity, or cannot sign as it is set to."""
    commit_tree(top, tree_of(top, ""), "", "A trial", may_sign=True)


def pin(top: Path, prefix: str, object_ids: set[str]) -> None:
    """Keep objects from garbage collection. Each ref is named after its object, so never moves."""
    orders = "".join(f"update {prefix}/{name} {name}\n" for name in sorted(object_ids))
    servers.update_refs(top, orders)


def store(top: Path, data: bytes, mode: str = "100644", path: str = "") -> str:
    """Store the bytes of a file, and return its entry. Git converts them as it would at `path`."""
    options = "-w", "--stdin", f"--path={path}" if path else "--no-filters"
    return entry(mode, git(top, "hash-object", *options, stdin=data).decode().strip())


@lru_cache(2)
def names_in(top: Path, tree: str) -> list[str]:
    return git_names(top, "ls-tree", "-r", "-z", "--name-only", tree)


def merged_with_markers(top: Path, ours: bytes, base: bytes, theirs: bytes) -> bytes:
    """A three-way merge of one file. A conflict has its base, and markers of 40 characters."""
    with TemporaryDirectory(prefix="layered-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, data in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(data)
        options = "-q", "--stdout", "--diff3", "--marker-size=40"
        # The exit code is the number of conflicts.
        return git(top, "merge-file", *options, *map(str, paths), ok=range(128))


def merged(top: Path, ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """A three-way merge of one file, or None on a conflict."""
    try:
        data = merged_with_markers(top, ours, base, theirs)
    except GitError:  # It is a binary file.
        return None
    return None if b"<" * 40 in data else data


def merged_entry(top: Path, ours: str, base: str, theirs: str, mode: str = "") -> str:
    """The entry of a three-way merge. Absent on a conflict, or unless all are plain files."""
    if not all(one.startswith("100") for one in (ours, base, theirs)):
        return ABSENT
    data = merged(top, *(content(top, one) for one in (ours, base, theirs)))
    return ABSENT if data is None else store(top, data, mode or ours[:6])
