"""Makes the four versions that a check is compared on: old or new code, with old or new tests."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.ignore_rules import matcher
from layered.checkout.tracking.work import Version, Work
from layered.checks.proof.route import Files, Route, follow
from layered.checks.runners.table import (
    READERS,
    RUNNERS,
    is_case_file,
    is_source_file,
    is_test_file,
    without_fail_fast,
)
from layered.environment import CommandRun
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import real
from layered.settings.schema import Settings


@dataclass(frozen=True, slots=True)
class Versions:
    before: Version
    after: Version
    old_tests: Version  # With the new code.
    new_tests: Version  # With the old code.
    test_files: dict[str, tuple[str, str]]  # The old and new entry of each that changed.
    source_files: list[str]  # The other code that changed.
    route: Route  # As it was before.
    is_new: bool  # The task brought a script or a target of the check into being.

    @property
    def edits_what_was_there(self) -> bool:
        arguments = " ".join(word for words in self.route.programs for word in words[1:])
        named = set(re.split(r"[\s./:]", arguments))
        new = {PurePath(name).stem for name, (old, _) in self.test_files.items() if not old}
        if self.route.only_reads:  # A new configuration file can silence a linter.
            return bool(self.test_files) and not self.is_new
        has_edits = any(old for old, _ in self.test_files.values())
        return has_edits and not self.is_new and new.isdisjoint(named)

    def counts_as_a_whole(self, old_tests: CommandRun) -> bool:
        """Whether the command is one more test, when `old_tests` fails and names no failure.

        Not so for a lone runner whose tests all passed: it may only miss a coverage target.
        """
        names = (name for name, (old, _) in self.test_files.items() if old)
        edits_a_script = any(n in self.route.scripts or n.endswith("package.json") for n in names)
        is_more = not old_tests.outcomes or len(self.route.running) > 1 or edits_a_script
        return is_more and self.edits_what_was_there


def _is_product(package: Path) -> bool:
    """Whether a folder such as `django/test` lies in a package, and holds no tests."""
    is_inside = all((one / "__init__.py").exists() for one in (package, package.parent))
    return is_inside and not any(is_case_file(path.name) for path in package.rglob("*.py"))


class VersionMaker:
    def __init__(self, checkout: Checkout, work: Work, settings: Settings) -> None:
        self.work = work
        self.folder = os.path.relpath(checkout.folder, checkout.top)
        self._top = top = checkout.top
        self._patterns = tuple(settings.checks.tests)
        self._text = cache(lambda entry: objects.content(top, entry).decode(errors="replace"))
        self._is_product = cache(_is_product)

    def is_test(self, name: str) -> bool:
        """Whether a path from the top is a test file. The project may itself lie under tests/."""
        inside = os.path.relpath(name, self.folder)
        if (found := re.match(r".+/test(?=/)", name)) and self._is_product(self._top / found[0]):
            inside = PurePath(name).name
        return is_test_file(name if inside.startswith("..") else inside, self._patterns)

    def _files(self, version: Version) -> Files:
        top = self._top

        @cache
        def read(name: str) -> str | None:
            if name.startswith(("../", "/")):
                return ""
            entry = dict(version.ignored).get(name) or objects.entry_in(top, version.tree, name)
            return self._text(entry) if entry else None

        return Files(read, lambda: objects.names_in(top, version.tree))

    def _decides(self, name: str, route: Route) -> bool:
        """Whether a whole file decides what the check means."""
        if name in route.scripts:  # Unless the user has taken it out with `!`.
            return matcher("*", *self._patterns)(os.path.relpath(name, self.folder))
        if route.only_reads:
            return name not in route.words and matcher(*READERS.test_files.split())(name)
        return self.is_test(name)

    def _mixed(self, name: str, code: str, tests: str, route: Route) -> str | None:
        """The entry of a file with one version's code and another's tests, if it has both."""
        if not code or (route.only_reads and name in route.words):
            return None
        for runner in [READERS] if route.only_reads else RUNNERS:
            for ending, mix in runner.test_parts.items():
                if name.endswith(ending) and (text := mix(self._text(code), self._text(tests))):
                    return objects.store(self._top, text.encode(), code[:6])
        return None

    def route_of(self, command: str) -> Route:
        """The way of a command in the new code."""
        return follow(command, self.folder, self._files(self.work.result))

    def for_command(
        self, command: str, named: Collection[str], inherited: Mapping[str, tuple[str, str]]
    ) -> Versions:
        """`inherited` are test files that an earlier task weakened. Any still so count as ours."""
        top, base, after = self._top, self.work.base, self.work.result
        route = follow(without_fail_fast(command), self.folder, self._files(base), named)
        is_new = bool(route.missing and route.missing - self.route_of(command).missing)
        earlier = {
            real(name): old
            for name, (old, left) in inherited.items()
            if left == objects.entry_in(top, base.tree, real(name)) != old
        }
        before = Version(tree_with(top, base.tree, earlier), base.ignored)
        old_tests, new_tests, test_files = {}, {}, {}
        source_files = []
        for name, (old, new) in objects.differences(top, before.tree, after.tree).items():
            if self._decides(name, route):
                old_tests[name], new_tests[name] = old, new
            elif entry := self._mixed(name, new, old, route):
                old_tests[name] = entry
                new_tests[name] = self._mixed(name, old, new, route) or old
            if name in old_tests:
                test_files[name] = old, new
            elif new.startswith("100") and is_source_file(name):
                source_files.append(name)
        if not route.only_reads:
            pairs = zip(base.ignored, after.ignored, strict=True)
            test_files |= {name: (old, new) for (name, old), (_, new) in pairs}
        with_old_tests, with_new_tests = after, before
        if test_files:
            with_old_tests = Version(tree_with(top, after.tree, old_tests), base.ignored)
            with_new_tests = Version(tree_with(top, base.tree, new_tests), after.ignored)
        return Versions(
            before, after, with_old_tests, with_new_tests, test_files, source_files, route, is_new
        )

    def diff_of(self, versions: Versions) -> str:
        """What the task did to the test files or, if it left them alone, to the code."""
        top = self._top
        first = versions.old_tests if versions.test_files else versions.before
        old, new = (
            tree_with(top, version.tree, {real(name): entry for name, entry in version.ignored})
            for version in (first, versions.after)
        )
        return objects.patch(top, old, new, stat=False).decode(errors="replace")
