"""Compares one check across the versions, running only what the answer needs.

Nothing counts for or against a task on one red run: it is run once more. A scratch tree may
also lack something, so the new version must pass there too. That run is the control.
"""

from concurrent.futures import Future
from dataclasses import replace

from layered.checkout.tracking.trail import Version
from layered.checks.proof import rules
from layered.checks.proof.evidence import Compared
from layered.checks.proof.runs import ScratchRuns
from layered.checks.proof.versions import Versions
from layered.environment import CommandRun


class Comparison:
    """`is_own_control` says that `after` runs in a tree which is made as the scratch trees are."""

    def __init__(
        self,
        command: str,
        versions: Versions,
        runs: ScratchRuns,
        head: str,
        *,
        is_own_control: bool,
    ) -> None:
        self.versions = versions
        self._command = command
        self._runs = runs
        self._head = head
        self._is_own_control = is_own_control

    def _start(self, version: Version, purpose: str = "") -> Future[CommandRun]:
        return self._runs.start(version, self._command, self._head, purpose)

    def _alone(self, version: Version) -> CommandRun:
        return self._runs.start(version, self._command, self._head, "alone", alone=True).result()

    def before(self) -> CommandRun:
        return self._start(self.versions.before).result()

    def begin(self, *, must_pass: bool) -> None:
        """Start the runs that are sure to be needed, to go on beside `after`."""
        versions = self.versions
        before = self._start(versions.before)
        if versions.test_files:
            self._start(versions.old_tests)
            if versions.new_tests != versions.after:
                self._start(versions.new_tests)
        elif must_pass and versions.before != versions.after:
            before.add_done_callback(self._confirm_if_red)

    def _confirm_if_red(self, before: Future[CommandRun]) -> None:
        if not before.cancelled() and not before.exception() and not before.result().passed:
            self._start(self.versions.before, "again")
            if not self._is_own_control:
                self._start(self.versions.after, "control")

    def _control(self, after: CommandRun) -> CommandRun:
        if self._is_own_control:
            return after
        control = self._start(self.versions.after, "control").result()
        # It may have tripped over one of the runs beside it.
        return self._alone(self.versions.after) if rules.regressions(after, control) else control

    @property
    def is_waiting(self) -> bool:
        return not self._start(self.versions.before).done() or bool(self.versions.test_files)

    def was_red_already(self, after: CommandRun) -> bool:
        """Whether all that is red in `after` is red without the change too."""
        if not rules.regressions(self.before(), after):
            return True
        has_names = bool(after.outcomes and after.outcomes.failed_cases)
        return has_names and not rules.regressions(self._alone(self.versions.before), after)

    def conclude(self, after: CommandRun) -> Compared:
        """For a check that passed, or that was red already."""
        found = Compared(after)
        before = self.before()
        if before.outcomes and not before.outcomes.ran_nothing and after.outcomes is None:
            return Compared(replace(after, fault="no_report", is_excused=False))
        versions = self.versions
        old_tests = self._start(versions.old_tests).result() if versions.test_files else after
        is_tests_only = versions.new_tests == versions.after
        new_tests = after if is_tests_only else self._start(versions.new_tests).result()
        if None in (before.code, old_tests.code, new_tests.code):
            found.unknown = "scratch_timeout"
        self._find_proof(found, before, new_tests)
        self._find_edits(found, before, old_tests, new_tests)
        for names in found.went_green, found.weakened, found.changed, found.flaky:
            names[:] = [name or self._command for name in dict.fromkeys(names)]
        return found

    def _find_proof(self, found: Compared, before: CommandRun, without: CommandRun) -> None:
        if not (green := rules.went_green(before, without, found.after)):
            return
        version = self.versions.new_tests
        again = self._start(version, "again")
        control = self._control(found.after)
        green = [name for name in green if rules.outcome(control, name) == "passed"]
        if not green:
            found.unknown, found.detail = (
                "scratch_fails",
                control.output.strip().rpartition("\n")[2],
            )
            return
        for name in green:
            is_red_again = rules.outcome(again.result(), name) == "failed"
            (found.went_green if is_red_again else found.flaky).append(name)

    def _find_edits(
        self, found: Compared, before: CommandRun, old_tests: CommandRun, new_tests: CommandRun
    ) -> None:
        versions, after = self.versions, found.after
        as_a_whole = versions.counts_as_a_whole(old_tests)

        def suspects(before: CommandRun, old_tests: CommandRun) -> tuple[list[str], list[str]]:
            red = rules.red_in_old_tests(before, after, old_tests, counts_as_a_whole=as_a_whole)
            weakened = [name for name in red if rules.is_weakened(name, before, after, new_tests)]
            changed = [name for name in red if name not in weakened]
            return weakened + rules.evaded(before, after, old_tests), changed

        weakened, changed = suspects(before, old_tests)
        found.changed = changed + rules.removed(before, after, old_tests)
        if not weakened:
            return
        control = self._control(after)
        if rules.regressions(after, control) and not (control.outcomes and control.outcomes.passes):
            found.unknown, found.changed = "scratch_fails", []
            found.detail = control.output.strip().rpartition("\n")[2]
            return
        if old_tests.code is None:  # Not worth the wait twice.
            found.weakened = weakened
            return
        before_again = self._alone(versions.before)
        old_again = self._alone(versions.old_tests) if versions.test_files else after
        confirmed, changed_after_all = suspects(before_again, old_again)
        for name in weakened:
            if rules.outcome(control, name) == "failed":
                continue  # Only in a scratch tree, so that is what fails it.
            is_steady = rules.outcome(before, name) == rules.outcome(before_again, name)
            if name in confirmed and is_steady:
                found.weakened.append(name)
            else:
                (found.changed if name in changed_after_all else found.flaky).append(name)
