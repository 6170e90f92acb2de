"""What a test runner reported of its tests."""

from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "failed", "skipped"]
Fault = Literal["", "tests_failed", "no_tests", "no_report"]  # Why a check fails at any exit code.
_WORST_FIRST: tuple[Outcome, ...] = ("failed", "passed", "skipped")


class Outcomes(Struct, omit_defaults=True):
    """Tests go by their function, since a case's ID may change with its expected value."""

    tests: dict[str, Outcome] = {}
    failed_cases: list[str] = []  # With their parameters, and with all that did not load.
    skipped_cases: list[str] = []
    causes: dict[str, str] = {}  # How each case failed, where its runner says so.
    # Files or packages that did not load or compile, each with how its tests' names begin.
    unloaded: dict[str, str] = {}
    # Some runners name only the tests that fail, and count the others.
    unnamed_passes: int = 0
    unnamed_skips: int = 0
    may_be_cut: bool = False  # It was read from output that was filtered, or too long.
    is_partial: bool = False  # The run stopped early, or did not name its failures.
    ends_on_its_failure: bool = False  # So it may have stopped there, without saying so.
    not_set_up: int = 0  # Tests that failed before they began.

    def add(self, function: str, outcome: Outcome, case: str = "") -> None:
        earlier = self.tests.get(function, outcome)
        self.tests[function] = min(earlier, outcome, key=_WORST_FIRST.index)
        if outcome == "failed":
            self.failed_cases.append(case or function)
        elif outcome == "skipped":
            self.skipped_cases.append(case or function)

    def add_unloaded(self, label: str, prefix: str) -> None:
        self.unloaded[label] = prefix
        self.failed_cases.append(label)

    def named(self, outcome: Outcome) -> list[str]:
        return [name for name, found in self.tests.items() if found == outcome]

    def of(self, name: str) -> Outcome | None:
        """The outcome of a test, or of a file that may not have loaded. None if it is not there."""
        if name in self.tests:
            return self.tests[name]
        if name in self.unloaded or name.startswith(tuple(self.unloaded.values())):
            return "failed"
        return "passed" if self.unnamed_passes or self.may_be_cut else None

    @property
    def passes(self) -> int:
        return len(self.named("passed")) + self.unnamed_passes

    @property
    def failures(self) -> list[str]:
        return [*self.named("failed"), *self.unloaded]

    @property
    def names_all(self) -> bool:
        return bool(self.named("passed")) and not self.unnamed_passes and not self.may_be_cut

    @property
    def is_whole(self) -> bool:
        """Whether the suite ran to its end, and most of it got as far as the code."""
        is_mostly_green = self.passes >= len(self.failures) and self.passes > self.not_set_up
        return is_mostly_green and not self.is_partial and not self.may_be_cut

    @property
    def ran_nothing(self) -> bool:
        return not self.passes and not self.failed_cases and not self.may_be_cut
