"""Runs an exam's commands, each in a clean scratch tree that holds the examiner's test files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from layered.checkout.tracking.own_files import is_noise
from layered.checkout.tracking.work import Version
from layered.checks.commands import Check
from layered.contracts.exam import File
from layered.environment import CommandRun, Environment
from layered.git.repository import git_names

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTree, ScratchTrees


def loose_files(tree: "ScratchTree") -> dict[str, int]:
    """When each path changed that differs from the tree's commit, without caches."""
    options = "-z", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules=all"
    empty_too = "ls-files", "-z", "--others", "--directory", "--exclude-standard"
    found = {name: 0 for name in git_names(tree.top, *empty_too) if not is_noise(tree.top, name)}
    for name in (row[3:] for row in git_names(tree.top, "status", "--porcelain", *options)):
        if not is_noise(tree.top, name):
            path = tree.top / name
            found[name] = path.lstat().st_ctime_ns if path.is_file() else 0
    return found


@dataclass(frozen=True, slots=True)
class Hall:
    environment: Environment
    trees: "ScratchTrees"
    head: str
    side: str = "after"  # What the tests' evidence is kept as.

    @contextmanager
    def open(self, version: Version) -> Iterator[tuple["ScratchTree", Environment]]:
        """A tree that is wiped afterwards, since a worker could read the tests that are left."""
        with self.trees.open(version, self.head, self.environment) as (tree, there):
            try:
                yield tree, there
            finally:
                tree.hold(version, self.head)

    def run(
        self, version: Version, files: Mapping[str, File], commands: Sequence[str], times: int = 1
    ) -> dict[str, list[CommandRun]]:
        """Run each command so many times. One that hangs is not run again."""
        runs: dict[str, list[CommandRun]] = {command: [] for command in commands}
        left = [*runs] * times
        while left:
            with self.open(version) as (tree, there):
                put(tree, files)
                clean = loose_files(tree)
                while left and loose_files(tree) == clean:
                    command = left.pop(0)
                    if all(run.code is not None for run in runs[command]):
                        check = Check(command, there, reads_tests=False, side=self.side)
                        run, had_company = check.run()
                        if run.code and had_company:
                            run, __ = check.run(alone=True)
                        runs[command].append(run)
        return runs


def put(tree: "ScratchTree", files: Mapping[str, File]) -> None:
    for name, file in files.items():
        tree.put(name, file.data).chmod(0o755 if file.is_executable else 0o644)
