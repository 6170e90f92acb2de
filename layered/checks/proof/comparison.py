"""Compares one check across the versions, running only what can change the verdict.

Nothing counts for or against a task on one red run: it is run once more. A scratch tree may also
differ from the real one, so the new version runs there too. That run is the control.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from layered.checkout.checkout import Checkout
from layered.checks.commands import Check
from layered.checks.proof import excuses, owed, reading, rules
from layered.checks.proof.evidence import Compared, Doubt
from layered.checks.proof.renames import renamed_tests
from layered.checks.proof.runs import Baseline, Runs
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun
from layered.errors import LayeredError
from layered.git.repository import storable
from layered.messages import N_

_looked_at: set[tuple[str, str]] = set()  # The project's checks that this process knows, by run.


class Comparison:
    def __init__(
        self, tree: Checkout, steps: Sequence[Check], baseline: Baseline, *, is_own: bool
    ) -> None:
        self._runs = runs = Runs(tree, steps, baseline, is_own=is_own)
        self._is_own = is_own
        self._baseline = baseline
        self._check = runs.check
        self._versions = runs.versions
        self._is_a_linter = runs.versions.route.only_reads and not is_own
        self._names_the_checkout = reading.names_the_checkout(runs)

    def look_back(self) -> None:
        """Start the old code's run. The first time, wait, and warn if it could excuse nothing."""
        runs, check = self._runs, self._check
        settings = check.environment.settings.checks
        key = self._baseline.trials.run_id, check.command
        is_new = not self._is_own and key not in _looked_at
        if self._names_the_checkout or runs.green_before:
            return
        if is_new:
            _looked_at.add(key)
            with suppress(LayeredError):  # The comparison will say why there is no scratch tree.
                run = runs.on(self._versions.before)
                self._baseline.trials.remember(self._versions.before, check, run)
                run = run if run.passed else runs.on(runs.with_outputs(self._versions.before))
                if not run.passed and not excuses.can_be_excused(runs, run):
                    check.warn_of(run)
        # With `serial` it would be in the way of the agent, which runs the tests too.
        elif not settings.serial and not self._is_a_linter:
            runs.start(self._versions.before)

    def was_as_red(self, run: CommandRun) -> bool:
        """Whether a second run could not change what a red one means."""
        with suppress(LayeredError):
            may_be_excused = not self._is_own and not self._names_the_checkout
            return may_be_excused and not excuses.is_worse(self._runs, run)
        return False

    def judge(self, after: CommandRun, *, is_lost: bool) -> Compared:
        """With `is_lost`, a check that must pass has failed, so no weakened test is looked for."""
        runs, found = self._runs, Compared(after, self._is_own)
        if self._names_the_checkout:
            doubt = Doubt("absolute_path")
            is_elsewhere = runs.tree.place.is_worktree
            return replace(found, obstacle=doubt) if is_elsewhere else self._unseen(found, doubt)
        try:
            if not after.passed:
                found = excuses.judge_red(runs, found)
            if self._baseline.guards_tests and not found.after.passed and runs.tree.branch:
                # In a lane, a check that reads another tree would fail every attempt.
                found = replace(found, obstacle=found.obstacle or reading.other_copy(runs, after))
            elif self._baseline.guards_tests and found.after.passed and not is_lost:
                found = found if found.owed else self._guard(found)
        except LayeredError as error:  # A scratch tree could not be made or set up.
            return self._unseen(found, Doubt("scratch_fails", error.problem))
        self._baseline.trials.remember(self._versions.after, self._check, found.after)
        return found

    def _unseen(self, found: Compared, doubt: Doubt) -> Compared:
        """A check that passes only holds if it is known that its tests were not weakened."""
        is_guarded = self._baseline.guards_tests and not self._baseline.may_change_tests
        if is_guarded and found.after.passed and self._versions.edits_what_was_there:
            found = replace(found, obstacle=Doubt("edited_tests", doubt.detail))
        return replace(found, unknown=doubt)

    def _before(self) -> CommandRun:
        return self._runs.green_before or self._runs.on(self._versions.before)

    def _guard(self, found: Compared) -> Compared:
        """Look for weakened tests, in a check that passed or that was red already."""
        runs, versions = self._runs, self._versions
        if self._is_a_linter and not versions.test_files:
            return found
        if reading.reads_an_old_build(runs, found.after):
            return replace(found, obstacle=Doubt("old_build"))
        before = self._before()
        if rules.has_lost_its_report(before, found.after):
            before = runs.on(versions.before)  # A remembered run is never held against a task.
        if rules.has_lost_its_report(before, found.after):
            return replace(found, after=replace(found.after, fault="no_report", is_excused=False))
        found = self._with_edits(found, before, self._old_tests(before, found.after))
        if self._baseline.may_change_tests:
            kept = [name for name in found.weakened if owed.is_owed(name, self._baseline.owed)]
            allowed = [name for name in found.weakened if name not in kept]
            found = replace(found, weakened=kept, changed=[*found.changed, *allowed])
        if not found.weakened:
            return found
        files = {storable(name): pair for name, pair in versions.test_files.items()}
        diff = clip(runs.maker.diff_of(versions), 8000)
        return replace(found, test_diff=diff, weakened_files=files)

    def _old_tests(self, before: CommandRun, after: CommandRun) -> CommandRun:
        """The new code with the old tests. Mostly, only the files that were edited need to run."""
        runs, versions = self._runs, self._versions
        if not versions.test_files:
            return after
        self._check.say(N_("comparing with the code and tests as they were: {command}"))
        edited = [name for name, (old, __) in versions.test_files.items() if old]
        if rules.only_gained(before, after) and runs.stand_alone(versions.test_files):
            if not edited:
                return after
            if command := runs.only(edited):
                run = runs.on(versions.old_tests, command=command)
                if run.passed and run.outcomes:
                    return run
        return runs.on(versions.old_tests)

    def _new_tests(self, before: CommandRun, after: CommandRun) -> CommandRun:
        """The old code with the new tests."""
        versions = self._versions
        if versions.new_tests == versions.after:
            return after
        return self._runs.on(versions.new_tests) if versions.test_files else before

    def _with_edits(self, found: Compared, before: CommandRun, old_tests: CommandRun) -> Compared:
        runs, versions, after = self._runs, self._versions, found.after
        is_as_now = rules.agree(old_tests, after)
        new_tests = before if is_as_now else self._new_tests(before, after)
        edits = partial(
            rules.edits,
            as_a_whole=versions.counts_as_a_whole(old_tests),
            renamed={} if is_as_now else renamed_tests(self._baseline.edits()),
            added=[name for name, (old, __) in versions.test_files.items() if not old],
        )
        suspects, changed = edits(before, after, old_tests, new_tests)
        changed += rules.removed(before, after, old_tests)
        weakened: list[str] = []
        flaky: list[str] = []
        if suspects:
            control = runs.control(after)
            if rules.regressions(after, control) and not (
                control.outcomes and control.outcomes.passes
            ):
                return self._unseen(found, Doubt("scratch_fails", control.last_line))
            # What fails only in a scratch tree says nothing of the task.
            suspects = [name for name in suspects if rules.outcome(control, name) != "failed"]
        if suspects and old_tests.code is None:  # Not worth the wait twice.
            weakened = suspects
        elif suspects:
            before_again = runs.on(versions.before, "alone")
            old_again = runs.on(versions.old_tests, "alone") if versions.test_files else after
            confirmed, changed_after_all = edits(before_again, after, old_again, new_tests)
            for name in suspects:
                is_steady = rules.outcome(before, name) == rules.outcome(before_again, name)
                if name in confirmed and is_steady:
                    weakened.append(name)
                else:
                    (changed if name in changed_after_all else flaky).append(name)
        were_red = [
            name
            for name in weakened
            if rules.outcome(before, name) != "passed"
            and not owed.is_owed(name or self._check.command, self._baseline.owed)
        ]
        return replace(
            found,
            weakened=self._named(weakened),
            were_red=self._named(were_red),
            changed=self._named(changed),
            flaky=self._named(flaky),
            how_changed=rules.how_changed([*changed, *weakened], before, after),
        )

    def _named(self, names: Sequence[str]) -> list[str]:
        return [name or self._check.command for name in dict.fromkeys(names)]

    def prove(self, found: Compared) -> Compared:
        """Find what fails without the change. If nothing does, see whether the check reads it."""
        if found.unknown or found.obstacle or found.weakened or found.owed or self._is_a_linter:
            return found
        try:
            found = self._with_proof(found)
            if not found.went_green and not found.unknown:
                found = replace(found, blind_to=reading.blind_to(self._runs, found.after))
            if found.blind_to or self._versions.before == self._versions.after:
                found = replace(found, obstacle=reading.other_copy(self._runs, found.after))
        except LayeredError as error:
            return replace(found, unknown=Doubt("scratch_fails", error.problem))
        return found

    def _with_proof(self, found: Compared) -> Compared:
        runs, versions, after = self._runs, self._versions, found.after
        before = self._before()
        written = [name for name, (__, new) in versions.test_files.items() if new]
        command = runs.only(written) if before.passed else ""
        if command and not runs.on(versions.after, command=command).passed:
            command = ""  # The files cannot run by themselves.
        if command:
            without = runs.on(versions.new_tests, command=command)
        else:
            without = self._new_tests(before, after)
        if without.code is None:
            return replace(found, unknown=Doubt("scratch_timeout"))
        if not (green := rules.went_green(before, without, after)):
            return found
        again = runs.start(versions.new_tests, "again", command)
        control = after if command else runs.control(after)
        if not (green := [name for name in green if rules.outcome(control, name) == "passed"]):
            return replace(found, unknown=Doubt("scratch_fails", control.last_line))
        steady = [name for name in green if rules.outcome(again.result(), name) == "failed"]
        flaky = [name for name in green if name not in steady]
        return replace(
            found, went_green=self._named(steady), flaky=self._named([*found.flaky, *flaky])
        )
