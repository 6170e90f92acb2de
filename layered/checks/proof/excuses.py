"""Finds out whether a red check is the task's fault, was red already, or shows nothing."""

import re
from dataclasses import replace
from functools import partial

from layered.checks.proof import owed, rules
from layered.checks.proof.evidence import Compared, Doubt
from layered.checks.proof.runs import Runs
from layered.checks.runners.table import is_case_file
from layered.contracts.outcomes import Outcomes
from layered.environment import CommandRun
from layered.git import objects


def is_worse(runs: Runs, after: CommandRun, purpose: str = "") -> bool:
    """Whether something is red that is neither red on the old code, nor owed."""
    before = runs.green_before or runs.on(runs.with_outputs(runs.versions.before), purpose)
    red = [name or after.command for name in rules.regressions(before, after)]
    return bool(owed.beyond(red, before, runs.baseline.owed))


def judge_red(runs: Runs, found: Compared) -> Compared:
    after, old = found.after, runs.versions.before
    if runs.baseline.writes_tests_first and (first := _written_first(runs, found)):
        return first
    if after.code is None or (found.is_own and not runs.green_before):
        return found
    old = runs.with_outputs(old)
    if runs.green_before and not runs.confirmed(old, lambda run: run.passed, "again").passed:
        is_real = _fails_alike_in_scratch(runs, after)
        return replace(found, obstacle=Doubt("surroundings") if is_real else None)
    # A test that has a name may be flaky on the old code too.
    purposes = ["", "alone"] if after.outcomes and after.outcomes.failed_cases else [""]
    if found.is_own or all(is_worse(runs, after, purpose) for purpose in purposes):
        return found
    if not _fails_alike_in_scratch(runs, after):
        return replace(found, unknown=Doubt("scratch_differs"))
    before = runs.green_before or runs.on(old)
    if can_be_excused(runs, after) and (before.passed or can_be_excused(runs, before)):
        return replace(found, after=replace(after, is_excused=True))
    return replace(found, obstacle=Doubt("broken_suite") if rules.agree(before, after) else None)


def _fails_alike_in_scratch(runs: Runs, after: CommandRun) -> bool:
    """Otherwise a file that scratch trees lack could be what fails the old code."""
    if runs.baseline.is_like_scratch:
        return True
    control = runs.with_outputs(runs.versions.after)
    return rules.agree(runs.confirmed(control, partial(rules.agree, after)), after)


def can_be_excused(runs: Runs, run: CommandRun) -> bool:
    """Whether a red run can hide no other failure. An earlier task's own check is taken whole."""
    if run.command not in runs.check.environment.settings.checks.always:
        return True
    if run.fault == "no_tests" and run.outcomes == Outcomes():
        # A project that has no test files yet has no suite to fail.
        trees = runs.versions.before.tree, runs.versions.after.tree
        return not any(
            map(is_case_file, (n for t in trees for n in objects.names_in(runs.tree.top, t)))
        )
    if not run.outcomes or not (route := runs.versions.route).ends_with_its_tests:
        return False
    is_plain = route.starts and not any(re.fullmatch(r"-\w*f\w*", word) for word in route.words)
    if run.outcomes.ends_on_its_failure and not is_plain:
        return False
    is_all_owed = all(owed.is_owed(name, runs.baseline.owed) for name in owed.red_in(run))
    return run.outcomes.is_whole or (is_all_owed and not run.outcomes.is_partial)


def _written_first(runs: Runs, found: Compared) -> Compared | None:
    """The check as excused, if only the task's new tests make it fail."""
    versions = runs.versions
    if not versions.test_files or versions.route.only_reads:
        return None
    before = runs.on(versions.before)
    if not (new := owed.written_first(before, found.after, is_own=found.is_own)):
        return None
    if rules.regressions(before, runs.on(versions.old_tests)):  # Its code has broken an old test.
        return None
    return replace(found, after=replace(found.after, is_excused=True), owed=new)
