"""The one gate: a tree, commands and a baseline go in, and facts come out.

An attempt, a chat's result, the merge queue, a goal's end, the preflight and an undo all pass here.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from layered.checkout.checkout import Checkout
from layered.checks.commands import Check
from layered.checks.proof.comparison import Baseline, Comparison
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.proof.reach import Reaching
from layered.checks.turns import Turns
from layered.environment import CommandRun
from layered.messages import N_


@dataclass(frozen=True, slots=True, kw_only=True)
class Occasion:
    """What the caller wants besides the facts."""

    output_file: str = ""  # Where to keep a check's output, by its `attempt` and its `number`.
    asks_about_timeouts: bool = False
    at_once: int = 1  # How many checks of different tasks may run side by side.
    # For a tree that holds nobody's work: a red check is run again in a clean tree.
    start_afresh: Callable[[], None] | None = None


def gate(
    tree: Checkout,
    sequences: Sequence[Sequence[Check]],
    baseline: Baseline | None = None,
    occasion: Occasion | None = None,
) -> Evidence:
    """Run each task's checks in their order in `tree`, and return what they showed.

    Without a baseline, nothing is excused or proven.
    """
    occasion = occasion or Occasion()
    checks = _each_once(sequences)
    comparisons = {
        key: Comparison(tree, sequence, number, baseline)
        for key, (sequence, number) in checks.items()
        if baseline
    }
    try:
        for comparison in comparisons.values():
            comparison.begin()
        runner = _Runner(tree, occasion, doubts_named_failures=baseline is not None)
        runner.run_all(sequences)
        runs = {key: runner.settle(*place) for key, place in checks.items()}
        must_pass = {check.key for one in sequences for check in one if check.must_pass}
        is_lost = any(not runs[key].passed for key in must_pass)
        reaching = None
        if baseline and baseline.edits and not is_lost:
            reaching = Reaching(tree, sequences[0], baseline)
        evidence = Evidence()
        for key, run in runs.items():
            found = Compared(run)
            if baseline:
                found = comparisons[key].judge(run, must_pass=key in must_pass, is_lost=is_lost)
            evidence.add(found)
        is_in_doubt = evidence.failures or evidence.weakened or evidence.doubt
        if reaching and not is_in_doubt:
            evidence.reach = reaching.judge(evidence.runs)
        return evidence
    finally:
        if baseline:
            baseline.trials.drop_all_but(baseline.work.base)


def _each_once(
    sequences: Sequence[Sequence[Check]],
) -> dict[tuple[str, str], tuple[Sequence[Check], int]]:
    """For each check, the first sequence that has it, and its place there."""
    found: dict[tuple[str, str], tuple[Sequence[Check], int]] = {}
    for sequence in sequences:
        for number, check in enumerate(sequence):
            found.setdefault(check.key, (sequence, number))
    return found


def stages(sequences: Sequence[Sequence[Check]]) -> Iterator[list[Check]]:
    """Groups of checks that may run side by side, so that each sequence keeps its order.

    A check that several sequences share runs once, unless they disagree about the order.
    """
    while sequences := [sequence for sequence in sequences if sequence]:
        later = {check.key for sequence in sequences for check in sequence[1:]}
        ready: dict[tuple[str, str], Check] = {}
        for first, *_ in sequences:
            if first.key not in later:
                ready.setdefault(first.key, first)
        ready = ready or {sequences[0][0].key: sequences[0][0]}
        yield list(ready.values())
        sequences = [one[1:] if one[0].key in ready else one for one in sequences]


class _Runner:
    """Runs the checks in the real tree. A failure that may be chance gets a second run."""

    def __init__(self, tree: Checkout, occasion: Occasion, *, doubts_named_failures: bool) -> None:
        self._turns = Turns(tree.repository)
        self._occasion = occasion
        self._doubts_named_failures = doubts_named_failures
        self._first: dict[tuple[str, str], tuple[CommandRun, bool]] = {}
        self._has_recovered = False  # Then later checks may have failed only because of that one.

    def run_all(self, sequences: Sequence[Sequence[Check]]) -> None:
        with ThreadPoolExecutor(self._occasion.at_once, thread_name_prefix="check") as pool:
            for stage in stages(sequences):
                each = pool.map if len(stage) > 1 else map
                runs = each(lambda check: check.run(self._turns), stage)
                for check, run in zip(stage, runs, strict=True):
                    if check.key not in self._first or not run[0].passed:
                        self._first[check.key] = run

    def settle(self, sequence: Sequence[Check], number: int) -> CommandRun:
        """The run of a check that counts."""
        check, occasion = sequence[number], self._occasion
        run, had_company = self._first[check.key]
        red = run.outcomes.named("failed") if run.outcomes else []
        may_be_chance = had_company or self._has_recovered or (self._doubts_named_failures and red)
        if (
            not run.passed
            and not check.counts_as_failed
            and (may_be_chance or occasion.start_afresh)
        ):
            check.say(N_("{command} failed; running it once more, alone"))
            if occasion.start_afresh:
                occasion.start_afresh()
                for earlier in sequence[:number]:
                    earlier.run(self._turns, alone=True)
            run, __ = check.run(self._turns, alone=True)
            flaky = [name for name in red if run.outcomes and run.outcomes.of(name) == "passed"]
            run = replace(run, flaky=tuple(flaky))
            self._has_recovered |= run.passed
        if run.code is None and occasion.asks_about_timeouts and not check.counts_as_failed:
            check.ask_about_timeout(run)
        if occasion.output_file:
            attempt = check.environment.attempt
            check.record(run, occasion.output_file.format(attempt=attempt, number=number + 1))
        return run
