"""Finds out whether a test runs a task's new code: each function is made to fail, one at a time."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version
from layered.checks import syntax
from layered.checks.commands import Check, checks_for
from layered.checks.edits import Edit
from layered.checks.proof import rules
from layered.checks.proof.comparison import Baseline
from layered.checks.proof.evidence import Location, Reach
from layered.checks.proof.route import follow
from layered.checks.proof.starts import Start, start_for
from layered.checks.proof.versions import files_of
from layered.checks.runners.table import is_source_file, matcher
from layered.checks.syntax import Function
from layered.environment import CommandRun
from layered.errors import LayeredError
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import real

_MOST_TRIED = 5
_MOST_TEST_FILES = 5
# Bodies that only declare a function.
_DECLARES = (b"...", b"pass")
_SELDOM_TESTED = ("main", "__repr__")
_BESIDE_THE_PRODUCT = "/bench/ /benches/ /benchmark/ /benchmarks/ /docs/ /examples/ /scripts/"


@dataclass(frozen=True, slots=True)
class Changed:
    edit: Edit
    function: Function
    size: int  # How many of its lines were written.

    @property
    def place(self) -> Location:
        return Location(self.edit.path, self.function.line, self.function.name)


def _code_of(function: Function) -> bytes:
    """A function's body without its layout, and without lines that are only comments."""
    text = b"\n".join(node.text or b"" for node in function.statements)
    return re.sub(rb"(?m)(^|\s)(#\s|//).*|\s", b"", text)


def changed_functions(edits: Sequence[Edit]) -> list[Changed]:
    """The product's functions whose code is new, those that changed most first."""
    is_beside = matcher(*_BESIDE_THE_PRODUCT.split())
    sources = [edit for edit in edits if not edit.is_test and not is_beside(edit.path)]
    known = {(f.name, _code_of(f)) for edit in sources for f in edit.old_functions}
    found = []
    for edit in sources:
        for function in edit.functions:
            body = _code_of(function)
            is_new = (function.name, body) not in known and function.name not in _SELDOM_TESTED
            if is_new and body and body not in _DECLARES and not function.is_test:
                lines = range(function.line, function.node.end_point[0] + 2)
                found.append(Changed(edit, function, sum(n in edit.written for n in lines)))
    return sorted(found, key=lambda one: -one.size)


class Reaching:
    """The trials for one attempt. Those with the task's own test files start at once."""

    def __init__(self, tree: Checkout, checks: Sequence[Check], baseline: Baseline) -> None:
        self._tree = tree
        self._checks = checks
        self._baseline = baseline
        self._folder = os.path.relpath(tree.folder, tree.top)
        files = files_of(tree.top, baseline.work.result)
        routes = {check.command: follow(check.command, self._folder, files) for check in checks}
        self._running = [command for command, route in routes.items() if route.running]
        changed = changed_functions(baseline.edits)[:_MOST_TRIED] if self._running else []
        self._versions = {one.place: self._failing(one) for one in changed}
        own = self._own_tests([start for route in routes.values() for start in route.starts])
        self._own_runs = {
            place: self._start(version, own) for place, version in self._versions.items() if own
        }

    def _failing(self, changed: Changed) -> Version:
        edit, top, result = changed.edit, self._tree.top, self._baseline.work.result
        mode = objects.entry_in(top, result.tree, real(edit.path))[:6]
        entry = objects.store(top, syntax.failing(edit.path, edit.new, changed.function), mode)
        return Version(tree_with(top, result.tree, {real(edit.path): entry}), result.ignored)

    def _own_tests(self, starts: Sequence[Start]) -> list[Check]:
        tests = [e.path for e in self._baseline.edits if e.is_test and e.functions]
        commands = dict.fromkeys(
            start.command(path, self._folder)
            for path in tests
            if (start := start_for(path, starts))
        )
        return checks_for(self._checks[0].environment, list(commands)[:_MOST_TEST_FILES])

    def _start(self, version: Version, checks: Sequence[Check]) -> list[Future[CommandRun]]:
        return self._baseline.trials.start(version, checks, self._baseline.work.head)

    def judge(self, runs: Mapping[str, CommandRun]) -> Reach:
        """`runs` are those of the checks on the work as it is."""
        reach = Reach(skipped=self._in_other_languages())
        try:
            whole = {
                place: self._start(version, self._checks)
                for place, version in self._versions.items()
                if not any(map(_has_reached, self._own_runs.get(place, [])))
            }
            for place in self._versions:
                is_noticed = place not in whole or any(
                    self._notices(runs, future.result()) for future in whole[place]
                )
                (reach.noticed if is_noticed else reach.unnoticed).append(place)
        except LayeredError:  # A scratch tree could not be made, which the comparison says.
            return Reach()
        return reach

    def _notices(self, runs: Mapping[str, CommandRun], run: CommandRun) -> bool:
        return run.command in self._running and bool(rules.regressions(runs[run.command], run))

    def _in_other_languages(self) -> list[str]:
        return [
            edit.path
            for edit in self._baseline.edits
            if self._running and edit.written and not edit.is_test
            if is_source_file(edit.path) and not syntax.grammar_of(edit.path)
        ]


def _has_reached(future: Future[CommandRun]) -> bool:
    """A test file may also fail because it needs a build, so the failure must be ours."""
    run = future.result()
    return not run.passed and syntax.REACHED in (run.whole_output or run.output)
