"""Runs a task's checks together with the runs that they are compared with."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from layered.checkout.checkout import Checkout
from layered.checkout.tracking.trail import Trail, Version
from layered.checks.commands import Check, run_checks
from layered.checks.policy import policy_for
from layered.checks.proof.comparison import Comparison
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.proof.runs import ScratchRuns
from layered.checks.proof.versions import VersionMaker, tree_without
from layered.checks.turns import Turns
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import Task
from layered.contracts.wire import Progress
from layered.environment import CommandRun, Environment
from layered.errors import LayeredError
from layered.git.repository import storable
from layered.messages import _

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTrees

_NOT_FOUND = 127


class Prover:
    """Serves one dispatch. `own` checks must pass, and `always` ones must not get worse."""

    def __init__(
        self,
        trees: "ScratchTrees",
        checkout: Checkout,
        environment: Environment,
        own: Sequence[str],
        always: Sequence[str],
    ) -> None:
        self._checkout = checkout
        self._settings = environment.settings.checks
        self._port = environment.port
        self._clean = environment.clean
        self._own = own
        self._commands = list(dict.fromkeys([*own, *always]))
        self._runs = ScratchRuns(trees, checkout, environment)

    def close(self) -> None:
        self._runs.close()

    def _cannot_compare(self, command: str, tree: str) -> str:
        """The code of the reason, if there is one."""
        if not self._checkout.place.in_git:
            return "no_git"
        if not tree:
            return "not_watched"
        names_the_checkout = f"{self._checkout.repository}/" in f"{command}/".replace(" ", "/")
        return "absolute_path" if names_the_checkout else ""

    def look_back(self, trail: Trail) -> None:
        """Start the `before` runs, to go on while the agent works."""
        now = trail.before.tree if trail.before else ""
        if not self._commands or self._settings.serial:  # The agent runs the tests too.
            return
        tree = tree_without(self._checkout.top, trail, now)
        for command in self._commands:
            if not self._cannot_compare(command, tree):
                self._runs.start(Version(tree), command, trail.head).add_done_callback(self._warn)

    def _warn(self, ended: Future[CommandRun]) -> None:
        if ended.cancelled() or ended.exception():
            return
        run = ended.result()
        if run.code == _NOT_FOUND and "command not found" in run.output:
            said = shorten(run.output.strip().rpartition("\n")[2], 200)
            note = _(
                "this check cannot run: {command}: {said}",
                command=self._clean(run.command),
                said=said,
            )
            self._port.emit(Progress("warning", note))

    def examine(
        self,
        checks: Sequence[Check],
        trail: Trail,
        inherited: Mapping[str, tuple[str, str]],
        *,
        is_seen: bool,
    ) -> Evidence:
        """Run the checks. `inherited` are the test files that earlier tasks left weakened.

        `is_seen` says that the task's changes are in the trail.
        """
        evidence = Evidence()
        tree = (
            tree_without(self._checkout.top, trail, trail.last_tree) if is_seen and checks else ""
        )
        reasons = {check.command: self._cannot_compare(check.command, tree) for check in checks}
        comparisons: dict[str, Comparison] = {}
        if not all(reasons.values()):
            maker = VersionMaker(self._checkout, trail, tree, tuple(self._settings.tests))
            for command in (command for command, reason in reasons.items() if not reason):
                versions = maker.for_command(command, inherited if command in self._own else {})
                # A later check may use what an earlier one built.
                is_like_scratch = self._checkout.place.is_worktree and not trail.ignored_made
                is_own_control = is_like_scratch and command == checks[0].command
                comparisons[command] = Comparison(
                    command, versions, self._runs, trail.head, is_own_control=is_own_control
                )
        try:
            for command, comparison in comparisons.items():
                comparison.begin(must_pass=command in self._own)
            turns = Turns(self._checkout.repository) if comparisons else None
            runs = run_checks(checks, "attempt", turns, doubts_named_failures=bool(comparisons))
            is_lost = any(not run.passed for run in runs if run.command in self._own)
            for run in runs:
                compared = Compared(run, unknown=reasons[run.command])
                if comparison_of := comparisons.get(run.command):
                    compared = self._compare(comparison_of, run, is_lost=is_lost)
                    if compared.weakened and not evidence.test_diff:
                        evidence.test_diff = clip(maker.diff_of(comparison_of.versions), 8000)
                        files = comparison_of.versions.test_files
                        evidence.weakened_files = {storable(name): files[name] for name in files}
                compared.flaky += run.flaky
                evidence.checks[run.command] = compared
        finally:
            self._runs.drop_all_but({one.versions.before for one in comparisons.values()})
        return evidence

    def _compare(self, comparison: Comparison, run: CommandRun, *, is_lost: bool) -> Compared:
        """With `is_lost`, a check of the task's own has failed, so no proof is looked for."""
        self._runs.kept.put(Version(comparison.versions.after.tree), run)
        try:
            if not run.passed and run.command not in self._own and run.code is not None:
                run = replace(run, is_excused=comparison.was_red_already(run))
            if is_lost or not run.passed:
                return Compared(run)
            if comparison.is_waiting:
                note = _(
                    "comparing with the code and tests as they were: {command}",
                    command=self._clean(run.command),
                )
                self._port.emit(Progress("info", note))
            return comparison.conclude(run)
        except LayeredError as error:  # A scratch tree could not be made or set up.
            return Compared(run, unknown="scratch_fails", detail=error.problem)


@contextmanager
def proving(
    task: Task, trees: "ScratchTrees", checkout: Checkout, environment: Environment
) -> Iterator[Prover | None]:
    """A prover for the task, unless its checks are not to be compared."""
    policy = policy_for(task, environment.settings)
    if not policy.is_compared:
        yield None
        return
    with closing(Prover(trees, checkout, environment, task.commands, policy.always)) as prover:
        yield prover
