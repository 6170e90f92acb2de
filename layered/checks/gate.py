"""The one gate: a tree, commands and a baseline go in, and evidence comes out.

An attempt, a chat's result, the merge queue, a goal's end, the preflight and an undo all pass here.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from layered.checkout.checkout import Checkout
from layered.checks.commands import Check
from layered.checks.proof.comparison import Comparison
from layered.checks.proof.evidence import Compared, Evidence
from layered.checks.proof.runs import Baseline
from layered.environment import CommandRun
from layered.messages import N_

_Key = tuple[str, str]


@dataclass
class Gate:
    """Runs each task's checks in their order. Without a baseline, nothing is excused or proven."""

    tree: Checkout
    sequences: Sequence[Sequence[Check]]
    baseline: Baseline | None = None
    output_file: str = ""  # Where to keep a check's output, by its `attempt` and its `number`.
    asks_about_timeouts: bool = False
    at_once: int = 1  # How many checks of different tasks may run side by side.
    # For a tree that holds nobody's work: a red check is run again in a clean tree.
    start_afresh: Callable[[], None] | None = None

    def __post_init__(self) -> None:
        self._own = {check.key for one in self.sequences for check in one if check.must_pass}
        self._steps: dict[_Key, Sequence[Check]] = {}  # Each check, after those that precede it.
        for sequence in self.sequences:
            for number, check in enumerate(sequence):
                self._steps.setdefault(check.key, sequence[: number + 1])
        self._comparisons = {
            key: Comparison(self.tree, steps, self.baseline, is_own=key in self._own)
            for key, steps in self._steps.items()
            if self.baseline
        }
        self._found: dict[_Key, Compared] = {}
        self._has_recovered = False  # Then later checks may have failed only because of that one.

    def look_back(self) -> None:
        for comparison in self._comparisons.values():
            comparison.look_back()

    def run(self) -> Evidence:
        """Run the checks in the real tree, and compare as far as the verdict needs."""
        first = self._run_all()
        runs = {key: self._settle(key, *first[key]) for key in self._steps}
        is_lost = any(not runs[key].passed for key in self._own)
        for key, run in runs.items():
            self._found[key] = Compared(run, is_own=key in self._own)
            if comparison := self._comparisons.get(key):
                self._found[key] = comparison.judge(run, is_lost=is_lost)
        return Evidence.of(self._found.values())

    def prove(self) -> Evidence:
        """Also find out what fails without the change, if all the checks have passed."""
        if all(one.after.passed for one in self._found.values()):
            for key, comparison in self._comparisons.items():
                self._found[key] = comparison.prove(self._found[key])
            self._comparisons = {}
        return Evidence.of(self._found.values())

    def _run_all(self) -> dict[_Key, tuple[CommandRun, bool]]:
        first: dict[_Key, tuple[CommandRun, bool]] = {}
        with ThreadPoolExecutor(self.at_once, thread_name_prefix="check") as pool:
            for stage in stages(self.sequences):
                each = pool.map if len(stage) > 1 else map
                for check, run in zip(stage, each(Check.run, stage), strict=True):
                    if check.key not in first or not run[0].passed:
                        first[check.key] = run
        return first

    def _settle(self, key: _Key, run: CommandRun, had_company: bool) -> CommandRun:
        """The run of a check that counts. A failure that may be chance gets a second run."""
        *earlier, check = self._steps[key]
        comparison = self._comparisons.get(key)
        red = run.outcomes.named("failed") if run.outcomes else []
        may_be_chance = had_company or self._has_recovered or (comparison and red)
        if (
            not run.passed
            and not check.counts_as_failed
            and (may_be_chance or self.start_afresh)
            and not (comparison and comparison.was_as_red(run))
        ):
            check.say(N_("{command} failed; running it once more, alone"))
            if self.start_afresh:
                self.start_afresh()
                for step in earlier:
                    step.run(alone=True)
            run, __ = check.run(alone=True)
            flaky = [name for name in red if run.outcomes and run.outcomes.of(name) == "passed"]
            run = replace(run, flaky=tuple(flaky))
            self._has_recovered |= run.passed
        if run.code is None and self.asks_about_timeouts and not check.counts_as_failed:
            check.ask_about_timeout(run)
        if self.output_file:
            attempt = check.environment.attempt
            check.record(run, self.output_file.format(attempt=attempt, number=len(earlier) + 1))
        return run


def stages(sequences: Sequence[Sequence[Check]]) -> Iterator[list[Check]]:
    """Groups of checks that may run side by side, so that each sequence keeps its order.

    A check that several sequences share runs once, unless they disagree about the order.
    """
    while sequences := [sequence for sequence in sequences if sequence]:
        later = {check.key for sequence in sequences for check in sequence[1:]}
        ready: dict[_Key, Check] = {}
        for first, *_ in sequences:
            if first.key not in later:
                ready.setdefault(first.key, first)
        ready = ready or {sequences[0][0].key: sequences[0][0]}
        yield list(ready.values())
        sequences = [one[1:] if one[0].key in ready else one for one in sequences]
