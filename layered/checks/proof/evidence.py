"""What the comparison of a task's checks showed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from layered.contracts.models import ProofState
from layered.environment import CommandRun


@dataclass(slots=True)
class Compared:
    """For one check. Where it has no tests of its own, the command is the test's name."""

    after: CommandRun
    went_green: list[str] = field(default_factory=list)
    weakened: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    unknown: str = ""  # The code of the reason why nothing can be said.
    detail: str = ""


def _joined(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


@dataclass(slots=True)
class Evidence:
    checks: dict[str, Compared] = field(default_factory=dict)
    test_diff: str = ""
    weakened_files: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def weakened(self) -> list[str]:
        return _joined(one.weakened for one in self.checks.values())

    @property
    def changed(self) -> list[str]:
        return _joined(one.changed for one in self.checks.values())

    @property
    def flaky(self) -> list[str]:
        return _joined(one.flaky for one in self.checks.values())

    @property
    def doubt(self) -> Compared | None:
        return next((one for one in self.checks.values() if one.unknown), None)

    @property
    def state(self) -> ProofState:
        if any(one.went_green for one in self.checks.values()):
            return "proven"
        return "unknown" if self.doubt else "unproven"

    def allow_changes(self) -> None:
        """Count what was weakened as changed on purpose."""
        for one in self.checks.values():
            one.changed += one.weakened
            one.weakened = []
        self.weakened_files = {}
