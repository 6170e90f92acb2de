"""Runs an exam's tests in a scratch tree, with the project's own runner and through the gate."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checks.commands import checks_for
from layered.checks.gate import gate
from layered.checks.proof.route import follow
from layered.checks.proof.starts import start_for
from layered.checks.proof.versions import files_of
from layered.checks.runners.files import without_values
from layered.checks.runners.table import check_command
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun, Environment

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

Mark = Literal["passed", "failed", "skipped", "unloaded"]
_WORST_FIRST = ("failed", "unloaded", "skipped", "passed")


@dataclass(slots=True)
class Marks:
    tests: dict[str, Mark] = field(default_factory=dict)  # One that was not seen is left out.
    output: str = ""


def bare_name(name: str) -> str:
    """A test's function or title, without its file, class or parameters."""
    name = re.split(r"::| > ", name)[-1].strip()
    if re.fullmatch(r"[\w.]+(\[.*\]|\(\))?|Test\w+/\S+", name):
        return re.split(r"[\[(/]", name)[0].rpartition(".")[2]
    return name


def file_of(name: str, files: Mapping[str, str]) -> str | None:
    """The exam's file that holds a test. A test of the worker's is in none."""
    whole_name = re.compile(rf"(?<!\w){re.escape(bare_name(name))}(?!\w)")
    found = [path for path, text in files.items() if whole_name.search(text)]
    return max(found, key=lambda path: path in name, default=None) if name.strip() else None


def mark_in(run: CommandRun, name: str, file: str, *, ran_alone: bool) -> Mark | None:
    """How a run reported a test. Among other files' tests, its name must also show its file."""
    if not run.outcomes:
        return None
    stem = PurePosixPath(file).stem
    endings = "|".join(map(re.escape, {bare_name(name), without_values(bare_name(name))}))
    pattern = re.compile(rf"(^|\.|: |::| > )({endings})$")
    found: list[Mark] = [
        outcome
        for key, outcome in run.outcomes.tests.items()
        if pattern.search(key) and (ran_alone or stem in key)
    ]
    if not found and ran_alone and run.outcomes.unloaded:
        return "unloaded"
    return min(found, key=_WORST_FIRST.index, default=None)


class Hall:
    """`commands` are the checks of the task and of the project, which show how tests are run."""

    def __init__(
        self,
        environment: Environment,
        checkout: Checkout,
        trees: "ScratchTrees",
        work: Work,
        commands: Sequence[str],
    ) -> None:
        self._environment = environment
        self._trees = trees
        self._work = work
        self._folder = os.path.relpath(checkout.folder, checkout.top)
        files = files_of(checkout.top, work.result)
        routes = {command: follow(command, self._folder, files) for command in commands}
        self._starts = [start for route in routes.values() for start in route.starts]
        if not self._starts and (usual := check_command(checkout.folder)):
            self._starts = follow(usual, self._folder, files).starts
        may_repeat = environment.settings.checks.proof != "off"
        self._checks = [c for c, route in routes.items() if may_repeat and route.running]

    @property
    def can_test(self) -> bool:
        return bool(self._starts or (self._checks and self._environment.settings.checks.junit))

    @property
    def runners(self) -> list[str]:
        """The beginning of each command that starts a test runner."""
        return list(dict.fromkeys(start.words for start in self._starts))

    @property
    def examples(self) -> list[str]:
        """Commands that run one test file, to show to the examiner."""
        found = (
            start.command(f"{start.folder}/FOLDER/FILE", self._folder) for start in self._starts
        )
        return list(dict.fromkeys(found))[:8] or self._checks

    @contextmanager
    def tree_with(
        self,
        files: Mapping[str, str],
        version: Version | None = None,
        *,
        for_an_agent: bool = False,
    ) -> Iterator[tuple[Checkout, Environment]]:
        """A tree with the result and some test files. Git stores none of them, and none stays."""
        ours, version = self._environment, version or self._work.result
        settings = replace(ours.settings, checks=replace(ours.settings.checks, proof="on"))
        with self._trees.holding(version, self._work.head, for_an_agent=for_an_agent) as tree:
            there = tree.environment(
                settings, ours.port, ours.supervisor, ours.task_id, ours.attempt
            )
            try:
                tree.set_up(there)
                for name, text in files.items():
                    tree.put(name, text.encode())
                yield tree, there
            finally:
                tree.is_for_an_agent = False
                tree.hold(version, self._work.head)

    def run(
        self, files: Mapping[str, str], tests: Sequence[str], version: Version | None = None
    ) -> Marks:
        """Run each file by itself. Unless all pass, the whole checks and those files follow.

        The checks may build what a test needs, and no single red run decides.
        """
        homes = {name: file for name in tests if (file := file_of(name, files))}
        marks = Marks()
        if not homes:
            return marks
        alone = {
            file: start.command(file, self._folder)
            for file in homes.values()
            if (start := start_for(file, self._starts))
        }
        with self.tree_with(files, version) as (tree, there):
            for commands in [*alone.values()], [*self._checks, *alone.values()]:
                runs = gate(tree, [checks_for(there, commands)]).runs
                for name, file in homes.items():
                    found = [
                        mark_in(run, name, file, ran_alone=command == alone.get(file))
                        for command, run in runs.items()
                    ]
                    if best := _best([marks.tests.get(name), *found]):
                        marks.tests[name] = best
                shown = [runs[c] for c in dict.fromkeys(alone.values())] or runs.values()
                marks.output = "\n".join(clip(run.output, 8000) for run in shown if not run.passed)
                if all(marks.tests.get(name) == "passed" for name in homes):
                    break
        return marks


def _best(marks: Sequence[Mark | None]) -> Mark | None:
    order = ("passed", "failed", "skipped", "unloaded")
    return min(filter(None, marks), key=order.index, default=None)
