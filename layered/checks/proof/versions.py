"""Makes the four versions that a check is compared on: old or new code, with old or new tests."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath

from layered.checkout.checkout import Checkout
from layered.checkout.conventions import conventions, is_test_file, matcher
from layered.checkout.tracking.trail import Trail, Version
from layered.checks.proof import parts
from layered.checks.proof.route import Route, follow
from layered.environment import CommandRun
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import GitError, git, real


@dataclass(frozen=True, slots=True)
class Versions:
    before: Version
    after: Version
    old_tests: Version  # With the new code.
    new_tests: Version  # With the old code.
    test_files: dict[str, tuple[str, str]]  # The old and new entry of each that changed.
    route: Route  # As it was before.

    @property
    def edits_what_was_there(self) -> bool:
        """False where the task only brought the check into being."""
        named = {PurePath(word).stem for words in self.route.programs for word in words[1:]}
        is_there = [bool(old) for old, _ in self.test_files.values()]
        if self.route.only_reads:  # A new configuration file can silence a linter.
            return bool(is_there) and not self.route.is_broken
        is_new = any(
            not old and PurePath(name).stem in named for name, (old, _) in self.test_files.items()
        )
        return any(is_there) and not is_new and not self.route.is_broken

    def counts_as_a_whole(self, old_tests: CommandRun) -> bool:
        """Whether the command is one more test, when `old_tests` fails and names no failure.

        Not so for a lone runner whose tests all passed: it may only miss a coverage target.
        """
        names = (name for name, (old, _) in self.test_files.items() if old)
        edits_a_script = any(n in self.route.scripts or n.endswith("package.json") for n in names)
        is_more = not old_tests.outcomes or len(self.route.running) > 1 or edits_a_script
        return is_more and self.edits_what_was_there


def _changed(trail: Trail) -> dict[str, tuple[str, str]]:
    pairs = {real(name): (trail.originals[name], new) for name, new in trail.finals.items()}
    return {
        name: (old, new)
        for name, (old, new) in pairs.items()
        if old != new and "unstored" not in old + new
    }


def tree_without(top: Path, trail: Trail, now: str) -> str:
    """The tree `now` without the task's changes. What others changed meanwhile stays.

    Empty if the old files are not stored, as for a task that began in format 1.
    """
    if not now:
        return ""
    changed = _changed(trail)
    first = trail.spans[0].before if trail.spans else ""
    if changed and len(trail.spans) == 1 and now == trail.spans[0].after:
        is_all = dict(objects.differences(top, first, now)) == changed
        if is_all:
            return first
    try:
        return tree_with(top, now, {name: old for name, (old, _) in changed.items()})
    except GitError:
        return ""


def diff_of_task(top: Path, trail: Trail) -> str:
    if not (old := tree_without(top, trail, trail.last_tree)):
        return ""
    return objects.patch(top, old, trail.last_tree, stat=False).decode(errors="replace")


class VersionMaker:
    def __init__(
        self, checkout: Checkout, trail: Trail, old_tree: str, patterns: tuple[str, ...]
    ) -> None:
        self._top = top = checkout.top
        self._folder = os.path.relpath(checkout.folder, top)
        self._patterns = patterns
        self._changed = _changed(trail)
        self._new = trail.last_tree
        self._old = old_tree
        was, now = trail.ignored_tests or {}, trail.ignored_tests_now
        # A file that git has only begun or ceased to ignore is in one of the trees.
        self._ignored = {
            name: (was.get(name, ""), now.get(name, ""))
            for name in sorted(was.keys() | now.keys())
            if was.get(name) != now.get(name) and real(name) not in self._changed
        }
        self._text = cache(lambda entry: objects.content(top, entry).decode(errors="replace"))

    def _read_old(self, name: str) -> str | None:
        if name.startswith(("../", "/")):
            return ""
        entry = self._ignored.get(name, [""])[0] or objects.entry_in(self._top, self._old, name)
        if entry:
            return self._text(entry)
        is_new = name in self._changed or name in self._ignored
        return None if is_new or not (self._top / name).exists() else ""

    def _is_test(self, name: str, route: Route) -> bool:
        if name in route.scripts:
            return True
        if route.only_reads:
            is_named = any(name in words for words in route.programs)
            return not is_named and matcher(tuple(conventions().readers.configuration))(name)
        inside = os.path.relpath(name, self._folder)  # The project may itself lie under tests/.
        return is_test_file(name if inside.startswith("..") else inside, self._patterns)

    def _mixed(self, name: str, code: str, tests: str, route: Route) -> str | None:
        """The entry of a file with one version's code and another's tests, if it has both."""
        keys = conventions().readers.keys if route.only_reads else conventions().keys
        is_rust = name.endswith(".rs") and not route.only_reads
        is_named = route.only_reads and any(name in words for words in route.programs)
        if is_named or not code or not (is_rust or name.rpartition("/")[2] in keys):
            return None
        if (text := parts.mixed(name, self._text(code), self._text(tests), keys)) is None:
            return None
        stored = git(self._top, "hash-object", "-w", "--stdin", stdin=text.encode())
        return f"{code[:6]} {stored.decode().strip()}"

    def for_command(self, command: str, inherited: Mapping[str, tuple[str, str]]) -> Versions:
        """`inherited` are test files that an earlier task weakened. Any still so count as ours."""
        route = follow(command, self._folder, self._read_old)
        earlier = {
            real(name): old
            for name, (old, left) in inherited.items()
            if left == objects.entry_in(self._top, self._old, real(name)) != old
        }
        changed = dict(self._changed)
        for name, old in earlier.items():
            changed[name] = old, objects.entry_in(self._top, self._new, name)
        old_tests, new_tests, test_files = {}, {}, {}
        for name, (old, new) in changed.items():
            if old == new:
                continue
            if self._is_test(name, route):
                old_tests[name], new_tests[name] = old, new
            elif entry := self._mixed(name, new, old, route):
                old_tests[name] = entry
                new_tests[name] = self._mixed(name, old, new, route) or old
            if name in old_tests:
                test_files[name] = old, new
        if not route.only_reads:
            test_files |= self._ignored
        was = tuple((name, old) for name, (old, _) in self._ignored.items())
        now = tuple((name, new) for name, (_, new) in self._ignored.items())
        before = Version(tree_with(self._top, self._old, earlier), was)
        after = Version(self._new, now)
        if not test_files:
            return Versions(before, after, after, before, {}, route)
        with_old_tests = Version(tree_with(self._top, self._new, old_tests), was)
        with_new_tests = Version(tree_with(self._top, self._old, new_tests), now)
        return Versions(before, after, with_old_tests, with_new_tests, test_files, route)

    def diff_of(self, versions: Versions) -> str:
        """What the task did to the test files or, if it left them alone, to the code."""
        top = self._top
        first = versions.old_tests if versions.test_files else versions.before
        old, new = (
            tree_with(top, version.tree, {real(name): entry for name, entry in version.ignored})
            for version in (first, versions.after)
        )
        return objects.patch(top, old, new, stat=False).decode(errors="replace")
