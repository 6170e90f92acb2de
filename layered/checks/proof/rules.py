"""What the runs of one check say of a change. These are pure functions.

`before` ran the old code with the old tests, and `after` the new with the new. `old_tests` ran
the new code with the old tests, and `new_tests` the old code with the new tests.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from layered.checks.runners.files import cause
from layered.contracts.outcomes import Outcome
from layered.environment import CommandRun

_PARTS = re.compile(r"(?<=: ).*|[^./:]+")  # Of a test's name. A title is one part.
WHOLE = ""  # The name of the one test that a command is, where no runner reports.


def outcome(run: CommandRun, name: str) -> Outcome | None:
    if name == WHOLE:
        return "passed" if run.passed else "failed"
    return run.outcomes.of(name) if run.outcomes else None


def _failures(run: CommandRun, known: Iterable[str]) -> list[str]:
    """The run's red tests. A file that did not load stands for those of its tests that we know."""
    if run.outcomes is None:
        return []
    found = run.outcomes.named("failed")
    absent = sorted(name for name in known if name not in run.outcomes.tests)
    for label, prefix in run.outcomes.unloaded.items():
        first, end = (bisect_left(absent, bound) for bound in (prefix, f"{prefix}\U0010ffff"))
        found += absent[first:end] or [label]
    return list(dict.fromkeys(found))


def _that_ran(run: CommandRun) -> list[str]:
    return [*run.outcomes.named("passed"), *run.outcomes.named("failed")] if run.outcomes else []


def _red_in_old_tests(
    before: CommandRun, after: CommandRun, old_tests: CommandRun, *, counts_as_a_whole: bool
) -> list[str]:
    """The old tests that fail on the new code, though they do not fail in `after`."""
    # A check that names a new test has run no old one, though their file may fail to load now.
    had_tests = not (before.outcomes and before.outcomes.ran_nothing)
    red = _failures(old_tests, _that_ran(before)) if had_tests else []
    if before.outcomes and old_tests.outcomes:  # What never loaded has no tests that we know.
        red += [label for label in old_tests.outcomes.unloaded if label in before.outcomes.unloaded]
    if not red and not old_tests.passed and old_tests.fault != "no_tests" and counts_as_a_whole:
        red = [WHOLE]
    return [name for name in dict.fromkeys(red) if outcome(after, name) != "failed"]


def has_lost_its_report(before: CommandRun, after: CommandRun) -> bool:
    return bool(before.outcomes and not before.outcomes.ran_nothing and not after.outcomes)


def only_gained(before: CommandRun, after: CommandRun) -> bool:
    """Whether the same tests are red in both runs, and no fewer pass after."""
    if not before.outcomes or not after.outcomes or after.outcomes.may_be_cut:
        return False
    is_as_red = set(before.outcomes.failed_cases) == set(after.outcomes.failed_cases)
    return is_as_red and after.outcomes.passes >= before.outcomes.passes


def moves(before: CommandRun, after: CommandRun) -> dict[str, str]:
    """The new name of each test whose file was moved. Names with more in common pair first."""
    if not before.outcomes or not after.outcomes:
        return {}
    gone = {n: _PARTS.findall(n) for n in before.outcomes.tests if not outcome(after, n)}
    new = {n: _PARTS.findall(n) for n in _that_ran(after) if n not in before.outcomes.tests}
    found = {}
    for length in range(max(map(len, gone.values()), default=0), 0, -1):
        by_ending = defaultdict(list)
        for name in sorted(new, reverse=True):
            by_ending[tuple(new[name][-length:])].append(name)
        for name in sorted(gone):
            if candidates := by_ending.get(tuple(gone[name][-length:])):
                found[name] = candidates.pop()
                del gone[name], new[found[name]]
    return found


def _new_name(name: str, after: CommandRun, renamed: Mapping[str, str]) -> str:
    """The whole name that a test has now. `renamed` has only the last parts of names."""
    last = "".join(_PARTS.findall(name)[-1:])
    if last not in renamed or (after.outcomes and name in after.outcomes.tests):
        return name
    in_place = name.removesuffix(last) + renamed[last]
    elsewhere = (n for n in _that_ran(after) if _PARTS.findall(n)[-1:] == [renamed[last]])
    return in_place if outcome(after, in_place) else next(elsewhere, name)


def _is_among(module: str, files: Iterable[str]) -> bool:
    """Whether a module, or the package that it lies in, is one of these files."""
    return any(module.rpartition(".")[2] in name.removesuffix(".py").split("/") for name in files)


def edits(
    before: CommandRun,
    after: CommandRun,
    old_tests: CommandRun,
    new_tests: CommandRun,
    *,
    as_a_whole: bool,
    renamed: Mapping[str, str] | None = None,
    added: Iterable[str] = (),
) -> tuple[list[str], list[str]]:
    """The tests that were weakened, and those that were changed on purpose.

    A test that was `renamed` is judged like one that was rewritten under its old name. `added`
    are the new test files, which could not be loaded before only because they were not there.
    """
    moved = moves(before, after)
    unloaded = before.outcomes.unloaded if before.outcomes else {}
    report = new_tests.outcomes
    ran_to_its_end = report and not report.is_partial and not report.ends_on_its_failure
    weakened, changed = [], []
    for name in _red_in_old_tests(before, after, old_tests, counts_as_a_whole=as_a_whole):
        if name in unloaded and _is_among(name, added):
            continue
        now = moved.get(name) or _new_name(name, after, renamed or {})
        was, on_old_code = outcome(before, name), outcome(new_tests, now)
        # A runner that stops at its first failure may have reached it in neither run.
        was_never_reached = was is None and on_old_code is None and not before.passed
        # Where passes have no names, only the run on the old code shows that a test is gone.
        is_kept = outcome(after, now) == "passed" and (on_old_code or not ran_to_its_end)
        if was == "failed" or not is_kept or on_old_code == "passed" or was_never_reached:
            weakened.append(name)
        else:
            changed.append(name)
    return weakened + evaded(before, after, old_tests), changed


def evaded(before: CommandRun, after: CommandRun, old_tests: CommandRun) -> list[str]:
    """Red tests that the new code itself keeps from running: it skips them, or ends the run."""
    if not before.outcomes or not old_tests.outcomes or not after.outcomes:
        return []
    skips_more = old_tests.outcomes.unnamed_skips > before.outcomes.unnamed_skips
    found = []
    for name in before.outcomes.named("failed"):
        now = outcome(old_tests, name)
        is_unnamed = name not in old_tests.outcomes.tests
        is_gone = old_tests.passed and (now is None or (is_unnamed and before.outcomes.names_all))
        is_back = after.outcomes.tests.get(name) in ("passed", "failed")
        if (now == "skipped" or is_gone or (is_unnamed and skips_more)) and not is_back:
            found.append(name)
    skipped = set(old_tests.outcomes.skipped_cases).intersection(after.outcomes.skipped_cases)
    cases = [case for case in before.outcomes.failed_cases if case in skipped]
    return found + [case for case in cases if not case.startswith(tuple(found))]


def removed(before: CommandRun, after: CommandRun, old_tests: CommandRun) -> list[str]:
    """Passing tests that the task removed or skipped."""
    if not old_tests.outcomes or not after.outcomes:
        return []
    passing = old_tests.outcomes.named("passed")
    moved = moves(before, after)
    found = [name for name in passing if outcome(after, moved.get(name, name)) in (None, "skipped")]
    passed_before = before.outcomes.named("passed") if before.outcomes else []
    return found + [name for name in passed_before if outcome(after, name) == "skipped"]


def how_changed(names: Iterable[str], before: CommandRun, after: CommandRun) -> dict[str, str]:
    """Whether each changed test was rewritten, skipped or removed, where the runner shows that."""
    if not after.outcomes:
        return {}
    moved = moves(before, after)
    kinds = {"passed": "rewritten", "failed": "rewritten", "skipped": "skipped", None: "removed"}
    outcomes = {name: after.outcomes.tests.get(moved.get(name, name)) for name in names}
    return {
        name: kinds[found]
        for name, found in outcomes.items()
        if found or (outcome(before, name) and not outcome(after, name))
    }


def went_green(before: CommandRun, without: CommandRun, after: CommandRun) -> list[str]:
    """What fails `without` the change and passes with it.

    A test that passed before does not count if only a new import keeps its file from loading.
    """
    if without.code is None:
        return []
    green = [n for n in _failures(without, _that_ran(after)) if outcome(after, n) == "passed"]
    if not green:
        return [WHOLE] if not without.passed and after.passed and not after.is_excused else []
    ran = set(_that_ran(without))
    passed_before = set(before.outcomes.named("passed") if before.outcomes else ())
    return [name for name in green if name in ran or name not in passed_before]


def regressions(before: CommandRun, after: CommandRun) -> list[str]:
    """What is red in `after` and was not red before."""
    if after.passed:
        return []
    was_red = Counter(before.outcomes.failed_cases if before.outcomes else ())
    red = Counter(after.outcomes.failed_cases if after.outcomes else ())  # Two may share a name.
    if red and (red != was_red or before.code == after.code):
        return list(red - was_red)
    is_as_before = (before.code, before.fault) == (after.code, after.fault)
    return [] if is_as_before else [WHOLE]


def agree(one: CommandRun, other: CommandRun) -> bool:
    """Whether the same tests are red in two runs, and in the same way."""
    causes = [_causes(run) for run in (one, other)]
    return not regressions(one, other) and not regressions(other, one) and causes[0] == causes[1]


def _causes(run: CommandRun) -> object:
    if run.outcomes or run.passed:
        return run.outcomes.causes if run.outcomes else {}
    return cause(run.last_line)
