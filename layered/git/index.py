"""An index file of our own. Through it, trees are built with no change to the user's index."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from layered.git.objects import ABSENT, entry
from layered.git.repository import QUIET, git, joined

# A split index would leave files in the user's .git, and `safecrlf` would refuse to store a file.
_OPTIONS = (*QUIET, "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


@dataclass(frozen=True, slots=True)
class Status:
    head: str  # Empty before the first commit.
    committed: dict[str, str]  # HEAD's entry, for each path that differs from it.
    unstaged: list[str]  # Paths that differ from the index. A repository within ends with "/".
    deleted: list[str]
    submodules: set[str]  # Those of `unstaged` that are submodules.
    ignored: list[str]


def own_index_path(top: Path) -> Path:
    """Where git keeps the index of this working tree."""
    folder = top / ".git"
    if folder.is_file():  # In a linked worktree or a submodule, it names the folder.
        folder = top / os.fsdecode(folder.read_bytes()).removeprefix("gitdir: ").strip()
    return folder / "index"


class Index:
    """With no `path`, it is the working tree's own index."""

    def __init__(self, top: Path, path: Path | None = None) -> None:
        self.top = top
        self.path = path
        self.variables = {"GIT_INDEX_FILE": str(path)} if path else {}

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.top, *_OPTIONS, *arguments, stdin=stdin, variables=self.variables)

    def status(self, excluded: Iterable[str] = (), *, with_ignored: bool = False) -> Status:
        options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"]
        options += ["-uall", "--ignore-submodules=none"]
        if with_ignored:
            options.append("--ignored=matching")
        pathspecs = [f":(exclude,glob){pattern}" for pattern in excluded]
        return _read_status(self.run("status", *options, "--", *pathspecs))

    def add(self, paths: list[str]) -> None:
        """Store these files as they are now."""
        if paths:
            options = "--add", "--remove", "--replace", "-z", "--stdin"
            self.run("update-index", *options, stdin=joined(paths))

    def set_entries(self, entries: Mapping[str, str], id_length: int) -> None:
        """Put these entries in, whatever the files hold. Removals go first, to free their names."""
        gone = f"0 {'0' * id_length}"
        rows = sorted(f"{file_entry or gone}\t{path}" for path, file_entry in entries.items())
        if rows:
            self.run("update-index", "-z", "--index-info", stdin=joined(rows))

    def write_tree(self) -> str:
        return self.run("write-tree").decode().strip()

    def stages(self, path: str) -> tuple[str, str, str]:
        """The entries of a file in conflict: the base, ours and theirs."""
        rows = self.run("ls-files", "-z", "--unmerged", "--", f":(literal){path}").split(b"\0")[:-1]
        fields = (row.partition(b"\t")[0].decode().split() for row in rows)
        found = {stage: entry(mode, object_id) for mode, object_id, stage in fields}
        return found.get("1", ABSENT), found.get("2", ABSENT), found.get("3", ABSENT)

    def check_out(self, entries: Mapping[str, str]) -> None:
        """Put these entries in, and write their files as git would."""
        if entries:
            self.set_entries(entries, 0)
            self.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=joined(entries))

    def overlook(self, paths: list[str]) -> None:
        """Have git neither store nor reset these files, where it tracks them."""
        if paths:
            tracked = self.run("ls-files", "-z", "--", *(f":(literal){path}" for path in paths))
            self.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=tracked)

    def reveal(self) -> None:
        """Clear the flags that make git overlook a file which is there."""
        rows = self.run("ls-files", "-z", "-v").split(b"\0")[:-1]
        flagged = [os.fsdecode(row[2:]) for row in rows if row[:1] not in b"HM"]
        present = [path for path in flagged if os.path.lexists(self.top / path)]
        if present:
            for flag in "--no-assume-unchanged", "--no-skip-worktree":
                self.run("update-index", flag, "-z", "--stdin", stdin=joined(present))


@contextmanager
def temporary_index(top: Path, copy_of: Path | None = None) -> Iterator[Index]:
    with TemporaryDirectory(prefix="layered-") as folder:
        path = Path(folder, "index")
        if copy_of and copy_of.exists():
            shutil.copy2(copy_of, path)  # With its time, which git's change detection relies on.
        yield Index(top, path)


def tree_with(top: Path, tree: str, entries: Mapping[str, str]) -> str:
    """The tree with these entries in place of its own."""
    if not entries:
        return tree
    with temporary_index(top) as index:
        index.run("read-tree", tree)
        index.set_entries(entries, len(tree))
        return index.write_tree()


def _read_status(output: bytes) -> Status:
    head = ""
    committed: dict[str, str] = {}
    unstaged, deleted, ignored = [], [], []
    submodules = set()
    for row in os.fsdecode(output).split("\0"):
        if row.startswith("# branch.oid "):
            head = "" if "(" in row else row.split()[2]
        elif row.startswith("? "):
            committed.setdefault(row[2:], ABSENT)
            unstaged.append(row[2:])
        elif row.startswith("! "):
            ignored.append(row[2:].rstrip("/"))
        elif row.startswith("u "):
            fields = row.split(" ", 10)
            committed[fields[10]] = entry(fields[4], fields[8])
            unstaged.append(fields[10])
        elif row.startswith("1 "):
            _, codes, kind, head_mode, _, _, head_id, _, path = row.split(" ", 8)
            committed[path] = entry(head_mode, head_id)
            if codes[1] == "D":
                deleted.append(path)
            elif codes[1] != ".":
                unstaged.append(path)
                if kind.startswith("S"):
                    submodules.add(path)
    return Status(head, committed, unstaged, deleted, submodules, ignored)
