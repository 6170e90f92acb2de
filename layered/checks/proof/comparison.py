"""Compares one check across the versions, running only what the answer needs.

Nothing counts for or against a task on one red run: it is run once more. A scratch tree may also
differ from the real one, so the new version runs there too. That run is the control.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import msgspec

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checks.commands import Check
from layered.checks.edits import Edit
from layered.checks.proof import owed, reading, rules
from layered.checks.proof.evidence import Compared, Doubt
from layered.checks.proof.renames import renamed_tests
from layered.checks.proof.trials import Trials
from layered.checks.proof.versions import VersionMaker
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun
from layered.errors import LayeredError
from layered.git.repository import storable
from layered.messages import N_


@dataclass(frozen=True, slots=True)
class Baseline:
    """What a tree is held against. `work.result` is that tree."""

    work: Work
    trials: Trials
    # Excuses are always looked for. The preflight only asks which tree a check reads.
    seeks: Literal["excuses", "proof", "other_trees"] = "excuses"
    is_like_scratch: bool = False  # The tree was made as a scratch tree is, and has nothing more.
    may_change_tests: bool = False
    needs_proof: bool = False
    writes_tests_first: bool = False
    owed: Collection[str] = ()  # Tests that were written first. They may be red.
    named: Collection[str] = ()  # The words of the task.
    edits: Sequence[Edit] = ()  # The work as text, to see whether tests reach its functions.
    inherited: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # Left weakened.


class Comparison:
    def __init__(
        self, tree: Checkout, sequence: Sequence[Check], number: int, baseline: Baseline
    ) -> None:
        self._tree = tree
        self._sequence = sequence
        self._number = number
        self._check = check = sequence[number]
        self._baseline = baseline
        patterns = tuple(check.environment.settings.checks.tests)
        self._maker = VersionMaker(tree, baseline.work, patterns)
        inherited = baseline.inherited if check.must_pass else {}
        self._versions = self._maker.for_command(check.command, baseline.named, inherited)
        self._names_the_checkout = reading.names_the_checkout(
            tree.repository, baseline.work.result.tree, self._versions.route
        )

    def _start(self, version: Version, purpose: str = "") -> Future[CommandRun]:
        baseline = self._baseline
        runs = baseline.trials.start(version, self._sequence, baseline.work.head, purpose)
        return runs[self._number]

    def _run(self, version: Version, purpose: str = "") -> CommandRun:
        return self._start(version, purpose).result()

    def _remembered(self) -> CommandRun | None:
        baseline = self._baseline
        run = baseline.trials.remembered(self._versions.before, self._check)
        return None if baseline.needs_proof else run

    def begin(self) -> None:
        """Start the runs that are sure to be needed, to go on beside the real one."""
        versions = self._versions
        if self._baseline.seeks != "proof" or self._names_the_checkout:
            return
        if not self._remembered():
            before = self._start(versions.before)
            is_plain = not versions.test_files and versions.before != versions.after
            if is_plain and self._check.must_pass and before.done() and not before.exception():
                self._confirm_if_red(before.result())
        if versions.test_files:
            self._start(versions.old_tests)
            if versions.new_tests != versions.after:
                self._start(versions.new_tests)

    def _confirm_if_red(self, before: CommandRun) -> None:
        if not before.passed:
            self._start(self._versions.before, "again")
            if not self._baseline.is_like_scratch:
                self._start(self._versions.after)

    def judge(self, after: CommandRun, *, must_pass: bool, is_lost: bool) -> Compared:
        """With `is_lost`, a check that must pass has failed, so no proof is looked for."""
        found, baseline = Compared(after), self._baseline
        if self._names_the_checkout:
            return replace(found, other_tree=Doubt("absolute_path"))
        try:
            if (
                not after.passed
                and baseline.writes_tests_first
                and (first := self._first_tests(after, must_pass))
            ):
                return first
            if not after.passed and not must_pass and after.code is not None:
                found = self._excuse(after)
            if baseline.seeks == "proof" and found.after.passed and not is_lost:
                found = self._prove(found.after)
                baseline.trials.remember(self._versions.after, self._check, found.after)
            # In a lane, a check that reads another tree would fail every attempt.
            fails_in_a_lane = not after.passed and baseline.seeks == "proof" and self._tree.branch
            is_in_doubt = found.blind_to or found.after.is_excused or fails_in_a_lane
            if is_in_doubt or baseline.seeks == "other_trees":
                found.other_tree = self._other_tree(after)
        except LayeredError as error:  # A scratch tree could not be made or set up.
            return Compared(after, unknown=Doubt("scratch_fails", error.problem))
        if found.other_tree:
            found.after = replace(found.after, is_excused=False)
        return found

    def _first_tests(self, after: CommandRun, must_pass: bool) -> Compared | None:
        """The check as excused, if only the task's new tests make it fail."""
        versions = self._versions
        if not versions.test_files or versions.route.only_reads:
            return None
        before = self._run(versions.before)
        if not (new := owed.written_first(before, after, is_own=must_pass)):
            return None
        old_tests = self._run(versions.old_tests)
        if rules.regressions(before, old_tests):  # The task's code has broken an old test.
            return None
        return Compared(replace(after, is_excused=True), owed=new)

    def _worse(self, before: CommandRun, after: CommandRun) -> list[str]:
        red = [name or after.command for name in rules.regressions(before, after)]
        return owed.beyond(red, before, self._baseline.owed)

    def _excuse(self, after: CommandRun) -> Compared:
        """Excuse a red check if it is just as red without the change, in a tree like this one."""
        before, control = self._versions.before, self._versions.after
        if not self._tree.place.is_worktree and self._baseline.trials.trees.lack_outputs():
            began_at = self._baseline.work.began_at
            before = msgspec.structs.replace(before, outputs_until=began_at)
            control = msgspec.structs.replace(control, outputs_until=began_at)
        has_names = bool(after.outcomes and after.outcomes.failed_cases)
        if self._worse(self._run(before), after) and (
            not has_names or self._worse(self._run(before, "alone"), after)
        ):
            return Compared(after)
        controls = (self._run(control, purpose) for purpose in ("", "alone"))
        if self._baseline.is_like_scratch or any(rules.agree(run, after) for run in controls):
            return Compared(replace(after, is_excused=True))
        return Compared(after, unknown=Doubt("scratch_differs"))

    def _prove(self, after: CommandRun) -> Compared:
        """For a check that passed, or that was red already."""
        versions, remembered = self._versions, self._remembered()
        if versions.test_files or not (remembered or self._start(versions.before).done()):
            self._check.say(N_("comparing with the code and tests as they were: {command}"))
        found = self._compare(remembered, after) if remembered and not after.is_excused else None
        # A remembered run is never held against a task.
        if not found or found != Compared(after, found.went_green):
            found = self._compare(None, after)
        if self._baseline.may_change_tests:
            kept = [name for name in found.weakened if owed.is_owed(name, self._baseline.owed)]
            found.changed += [name for name in found.weakened if name not in kept]
            found.weakened = kept
        if found.weakened:
            found.test_diff = clip(self._maker.diff_of(versions), 8000)
            found.weakened_files = {storable(n): pair for n, pair in versions.test_files.items()}
        elif not found.went_green and not found.unknown and found.after.passed:
            found.blind_to = self._blind_to(after)
        return found

    def _compare(self, remembered: CommandRun | None, after: CommandRun) -> Compared:
        found, versions = Compared(after), self._versions
        before = remembered or self._run(versions.before)
        if before.outcomes and not before.outcomes.ran_nothing and after.outcomes is None:
            return Compared(replace(after, fault="no_report", is_excused=False))
        old_tests, new_tests = after, before
        if versions.test_files:
            old_tests = self._run(versions.old_tests)
            is_tests_only = versions.new_tests == versions.after
            new_tests = after if is_tests_only else self._run(versions.new_tests)
        elif versions.before == versions.after:
            new_tests = after
        if None in (before.code, old_tests.code, new_tests.code):
            found.unknown = Doubt("scratch_timeout")
        self._find_proof(found, before, new_tests)
        self._find_edits(found, before, old_tests, new_tests)
        found.were_red = [
            name
            for name in found.weakened
            if rules.outcome(before, name) != "passed"
            and not owed.is_owed(name or self._check.command, self._baseline.owed)
        ]
        for names in found.went_green, found.weakened, found.changed, found.flaky:
            names[:] = [name or self._check.command for name in dict.fromkeys(names)]
        if edited := [*found.changed, *found.weakened]:
            found.how_changed = rules.how_changed(edited, before, after)
        return found

    def _control(self, after: CommandRun) -> CommandRun:
        if self._baseline.is_like_scratch:
            return after
        control = self._run(self._versions.after)
        # It may have tripped over one of the runs beside it.
        has_tripped = rules.regressions(after, control)
        return self._run(self._versions.after, "alone") if has_tripped else control

    def _find_proof(self, found: Compared, before: CommandRun, without: CommandRun) -> None:
        if not (green := rules.went_green(before, without, found.after)):
            return
        again = self._start(self._versions.new_tests, "again")
        control = self._control(found.after)
        if not (green := [name for name in green if rules.outcome(control, name) == "passed"]):
            found.unknown = _cannot_run(control)
        for name in green:
            is_red_again = rules.outcome(again.result(), name) == "failed"
            (found.went_green if is_red_again else found.flaky).append(name)

    def _find_edits(
        self, found: Compared, before: CommandRun, old_tests: CommandRun, new_tests: CommandRun
    ) -> None:
        versions, after = self._versions, found.after
        as_a_whole = versions.counts_as_a_whole(old_tests)
        renamed = {} if old_tests.passed else renamed_tests(self._baseline.edits)
        edits = partial(rules.edits, as_a_whole=as_a_whole, renamed=renamed)
        weakened, changed = edits(before, after, old_tests, new_tests)
        found.changed = changed + rules.removed(before, after, old_tests)
        if not weakened:
            return
        control = self._control(after)
        if rules.regressions(after, control) and not (control.outcomes and control.outcomes.passes):
            found.unknown, found.changed = _cannot_run(control), []
            return
        if old_tests.code is None:  # Not worth the wait twice.
            found.weakened = weakened
            return
        before_again = self._run(versions.before, "alone")
        old_again = self._run(versions.old_tests, "alone") if versions.test_files else after
        again = edits(before_again, after, old_again, new_tests)
        confirmed, changed_after_all = map(set, again)
        for name in weakened:
            if rules.outcome(control, name) == "failed":
                continue  # Only in a scratch tree, so that is what fails it.
            is_steady = rules.outcome(before, name) == rules.outcome(before_again, name)
            if name in confirmed and is_steady:
                found.weakened.append(name)
            else:
                (found.changed if name in changed_after_all else found.flaky).append(name)

    def _blind_to(self, after: CommandRun) -> list[str]:
        """The changed source files, if the check does not notice that they are spoiled."""
        names = self._versions.source_files
        is_only_a_guard = self._versions.route.only_reads and not self._check.must_pass
        if not names or is_only_a_guard or (after.is_excused and not after.outcomes):
            return []
        spoiled = self._run(reading.spoiled(self._versions.after, names))
        return [] if rules.regressions(after, spoiled) else list(map(storable, names))

    def _other_tree(self, after: CommandRun) -> Doubt | None:
        """Whether tests import the project's code, and pass as well when all of it is spoiled."""
        version = self._versions.after
        if not (imported := reading.imported(self._tree.top, version, self._maker.is_test, after)):
            return None
        spoiled = self._run(reading.spoiled(version, imported.files))
        return Doubt("other_copy", imported.module) if rules.agree(after, spoiled) else None


def _cannot_run(control: CommandRun) -> Doubt:
    return Doubt("scratch_fails", control.output.strip().rpartition("\n")[2])
