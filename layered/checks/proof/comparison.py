"""Compares one check across the versions, running only what can change the verdict.

Nothing counts for or against a task on one red run: it is run once more. A scratch tree may also
differ from the real one, so the new version runs there too. That run is the control.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from layered.checks.edits import edits_in
from layered.checks.proof import excuses, owed, reading, rules
from layered.checks.proof.evidence import Compared, Doubt
from layered.checks.proof.renames import renamed_tests
from layered.checks.proof.runs import Runs
from layered.contracts.markdown.text import clip
from layered.environment import CommandRun
from layered.errors import LayeredError
from layered.git.repository import storable
from layered.messages import N_

_looked_at: set[tuple[str, str]] = set()  # The project's checks that this process knows, by run.


class Comparison(Runs):
    """One check's runs, and what they say of the change."""

    @property
    def _is_a_linter(self) -> bool:
        return self.versions.route.only_reads and not self.is_own

    @cached_property
    def _names_the_checkout(self) -> bool:
        return reading.names_the_checkout(self)

    def look_back(self) -> None:
        """Start the old code's run. The first time, wait, and warn if it could excuse nothing."""
        check, before = self.check, self.versions.before
        key = self.baseline.trials.run_id, check.command
        if self._names_the_checkout or self.green_before:
            return
        if not self.is_own and key not in _looked_at:
            _looked_at.add(key)
            with suppress(LayeredError):  # The comparison will say why there is no scratch tree.
                run = self.on(before)
                self.baseline.trials.remember(before, check, run)
                run = run if run.passed else self.on(self.with_outputs(before))
                if not run.passed and not excuses.can_be_excused(self, run):
                    check.warn_of(run)
        # With `serial` it would be in the way of the agent, which runs the tests too.
        elif not check.environment.settings.checks.serial and not self._is_a_linter:
            self.start(before)

    def was_as_red(self, run: CommandRun) -> bool:
        """Whether a second run could not change what a red one means."""
        with suppress(LayeredError):
            may_be_excused = not self.is_own and not self._names_the_checkout
            return may_be_excused and not excuses.is_worse(self, run)
        return False

    def judge(self, after: CommandRun, *, is_lost: bool) -> Compared:
        """With `is_lost`, a check that must pass has failed, so no weakened test is looked for."""
        found = Compared(after, self.is_own)
        if self._names_the_checkout:
            doubt = Doubt("absolute_path")
            is_elsewhere = self.tree.place.is_worktree
            return replace(found, obstacle=doubt) if is_elsewhere else self._unseen(found, doubt)
        try:
            if not after.passed:
                found = excuses.judge_red(self, found)
            if self.baseline.guards_tests and not found.after.passed and self.tree.branch:
                # In a lane, a check that reads another tree would fail every attempt.
                found = replace(found, obstacle=found.obstacle or reading.other_copy(self, after))
            elif self.baseline.guards_tests and found.after.passed and not is_lost:
                found = found if found.owed else self._guard(found)
        except LayeredError as error:  # A scratch tree could not be made or set up.
            return self._unseen(found, Doubt("scratch_fails", error.problem))
        self.baseline.trials.remember(self.versions.after, self.check, found.after)
        return found

    def _unseen(self, found: Compared, doubt: Doubt) -> Compared:
        """A check that passes only holds if it is known that its tests were not weakened."""
        is_guarded = self.baseline.guards_tests and not self.baseline.may_change_tests
        if is_guarded and found.after.passed and self.versions.edits_what_was_there:
            found = replace(found, obstacle=Doubt("edited_tests", doubt.detail))
        return replace(found, unknown=doubt)

    def _before(self) -> CommandRun:
        return self.green_before or self.on(self.versions.before)

    def _guard(self, found: Compared) -> Compared:
        """Look for weakened tests, in a check that passed or that was red already."""
        versions = self.versions
        if self._is_a_linter and not versions.test_files:
            return found
        if reading.reads_an_old_build(self, found.after):
            return replace(found, obstacle=Doubt("old_build"))
        before = self._before()
        if rules.has_lost_its_report(before, found.after):
            before = self.on(versions.before)  # A remembered run is never held against a task.
        if rules.has_lost_its_report(before, found.after):
            return replace(found, after=replace(found.after, fault="no_report", is_excused=False))
        found = self._with_edits(found, before, self._old_tests(before, found.after))
        if self.baseline.may_change_tests:
            kept = [name for name in found.weakened if owed.is_owed(name, self.baseline.owed)]
            allowed = [name for name in found.weakened if name not in kept]
            found = replace(found, weakened=kept, changed=[*found.changed, *allowed])
        if not found.weakened:
            return found
        files = {storable(name): pair for name, pair in versions.test_files.items()}
        diff = clip(self.maker.diff_of(versions), 8000)
        return replace(found, test_diff=diff, weakened_files=files)

    def _old_tests(self, before: CommandRun, after: CommandRun) -> CommandRun:
        """The new code with the old tests. Mostly, only the files that were edited need to run."""
        if not (files := self.versions.test_files):
            return after
        self.check.say(N_("comparing with the code and tests as they were: {command}"))
        edited = [name for name, (old, __) in files.items() if old]
        if rules.only_gained(before, after) and self.stand_alone(files):
            if not edited:
                return after
            if command := self.only(edited):
                run = self.on(self.versions.old_tests, command=command)
                if run.passed and run.outcomes:
                    return run
        return self.on(self.versions.old_tests)

    def _new_tests(self, before: CommandRun, after: CommandRun) -> CommandRun:
        """The old code with the new tests."""
        if self.versions.new_tests == self.versions.after:
            return after
        return self.on(self.versions.new_tests) if self.versions.test_files else before

    def _with_edits(self, found: Compared, before: CommandRun, old_tests: CommandRun) -> Compared:
        versions, after = self.versions, found.after
        is_as_now = rules.agree(old_tests, after)
        new_tests = before if is_as_now else self._new_tests(before, after)
        as_text = [] if is_as_now else edits_in(self.tree.top, self.maker.work, self.maker.is_test)
        edits = partial(
            rules.edits,
            as_a_whole=versions.counts_as_a_whole(old_tests),
            renamed=renamed_tests(as_text),
            added=[name for name, (old, __) in versions.test_files.items() if not old],
        )
        suspects, changed = edits(before, after, old_tests, new_tests)
        changed += rules.removed(before, after, old_tests)
        weakened: list[str] = []
        flaky: list[str] = []
        if suspects:
            control = self.control(after)
            passes_any = control.outcomes and control.outcomes.passes
            if rules.regressions(after, control) and not passes_any:
                return self._unseen(found, Doubt("scratch_fails", control.last_line))
            # What fails only in a scratch tree says nothing of the task.
            suspects = [name for name in suspects if rules.outcome(control, name) != "failed"]
        if suspects and old_tests.code is None:  # Not worth the wait twice.
            weakened = suspects
        elif suspects:
            before_again = self.on(versions.before, "alone")
            old_again = self.on(versions.old_tests, "alone") if versions.test_files else after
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
            and not owed.is_owed(name or self.check.command, self.baseline.owed)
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
        return [name or self.check.command for name in dict.fromkeys(names)]

    def prove(self, found: Compared) -> Compared:
        """Find what fails without the change. If nothing does, see whether the check reads it."""
        if found.unknown or found.obstacle or found.weakened or found.owed or self._is_a_linter:
            return found
        try:
            found = self._with_proof(found)
            if not found.went_green and not found.unknown:
                found = replace(found, blind_to=reading.blind_to(self, found.after))
            if found.blind_to or self.versions.before == self.versions.after:
                found = replace(found, obstacle=reading.other_copy(self, found.after))
        except LayeredError as error:
            return replace(found, unknown=Doubt("scratch_fails", error.problem))
        return found

    def _with_proof(self, found: Compared) -> Compared:
        versions, after = self.versions, found.after
        before = self._before()
        written = [name for name, (__, new) in versions.test_files.items() if new]
        command = self.only(written) if before.passed else ""
        if command and not self.on(versions.after, command=command).passed:
            command = ""  # The files cannot run by themselves.
        if command:
            without = self.on(versions.new_tests, command=command)
        else:
            without = self._new_tests(before, after)
        if without.code is None:
            return replace(found, unknown=Doubt("scratch_timeout"))
        if not (green := rules.went_green(before, without, after)):
            return found
        again = self.start(versions.new_tests, "again", command)
        control = after if command else self.control(after)
        if not (green := [name for name in green if rules.outcome(control, name) == "passed"]):
            return replace(found, unknown=Doubt("scratch_fails", control.last_line))
        steady = [name for name in green if rules.outcome(again.result(), name) == "failed"]
        flaky = [name for name in green if name not in steady]
        return replace(
            found, went_green=self._named(steady), flaky=self._named([*found.flaky, *flaky])
        )
