"""Tests that are written first: they must fail at first, and are owed until they pass."""

import re
from collections.abc import Collection

from layered.contracts.outcomes import Outcomes
from layered.environment import CommandRun


def is_owed(name: str, owed: Collection[str]) -> bool:
    """An owed file that did not load stands for all its tests, and a test for all its cases."""
    return any(re.match(rf"{re.escape(one)}($|[.:/\[])", name) for one in owed)


def red_in(run: CommandRun) -> list[str]:
    """A run's red tests. Where its runner names none, the command is the one test."""
    if run.outcomes and run.outcomes.failures:
        return run.outcomes.failures
    return [] if run.code == 0 and not run.fault else [run.command]


def written_first(before: CommandRun, after: CommandRun, *, is_own: bool) -> list[str]:
    """The new tests that fail in `after`. Empty if they hide or break a test that passed before.

    A check of the whole project must name its tests, since a bare exit code could hide anything.
    """
    if after.code is None or after.fault not in ("", "tests_failed"):
        return []
    if not after.outcomes or not after.outcomes.failures:
        return red_in(after) if is_own and not before.passed else []
    was = before.outcomes or Outcomes()
    is_hiding = any(after.outcomes.of(name) != "passed" for name in was.named("passed"))
    if is_hiding or after.outcomes.unnamed_passes < was.unnamed_passes:
        return []
    return [name for name in after.outcomes.failures if name not in was.failures]


def beyond(names: list[str], before: CommandRun, owed: Collection[str]) -> list[str]:
    """The failures that are not owed. A test that has passed since is owed no longer."""
    passed = set(before.outcomes.named("passed")) if before.outcomes else set()
    return [name for name in names if not is_owed(name, owed) or name.partition("[")[0] in passed]


def still_red(owed: list[str], runs: Collection[CommandRun]) -> list[str]:
    """The owed tests that these runs do not show to be past failing."""
    red = [name for run in runs for name in red_in(run)]
    # A check that broke off before its runner reported shows nothing of its tests.
    has_broken_off = any(red_in(run) == [run.command] for run in runs)
    has_reported = any(run.outcomes and not run.outcomes.ran_nothing for run in runs)
    return [
        one
        for one in owed
        if any(is_owed(name, [one]) or is_owed(one, [name]) for name in red)
        or (has_broken_off and not has_reported)
    ]
