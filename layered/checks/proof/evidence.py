"""What the gate saw of some checks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from layered.contracts.models import ProofState
from layered.environment import CommandRun


@dataclass(frozen=True, slots=True)
class Doubt:
    """Why a check shows less than it seems to. `code` names a phrase."""

    code: str
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Compared:
    """For one check. Where it has no tests of its own, the command is the test's name."""

    after: CommandRun
    is_own: bool = True  # Otherwise it is the project's, or an earlier task's.
    obstacle: Doubt | None = None  # Why it is unknown whether the check holds.
    unknown: Doubt | None = None  # Why the versions could not be compared.
    went_green: Sequence[str] = ()
    weakened: Sequence[str] = ()
    were_red: Sequence[str] = ()  # Those of `weakened` that did not pass before.
    changed: Sequence[str] = ()
    how_changed: Mapping[str, str] = field(default_factory=dict)  # Where the runner shows that.
    flaky: Sequence[str] = ()
    owed: Sequence[str] = ()  # New tests that fail, as they are meant to.
    blind_to: Sequence[str] = ()  # It passes with these files spoiled.
    test_diff: str = ""  # For what was weakened,
    weakened_files: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # and its files.


def _joined(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))


@dataclass(frozen=True, slots=True)
class Evidence:
    checks: Mapping[str, Compared] = field(default_factory=dict)

    @staticmethod
    def of(found: Iterable[Compared]) -> "Evidence":
        """Where several tasks ran one command, a failure is what counts."""
        checks: dict[str, Compared] = {}
        for one in found:
            if one.after.command not in checks or checks[one.after.command].after.passed:
                checks[one.after.command] = one
        return Evidence(checks)

    @property
    def runs(self) -> dict[str, CommandRun]:
        return {command: one.after for command, one in self.checks.items()}

    @property
    def failures(self) -> list[CommandRun]:
        return [run for run in self.runs.values() if not run.passed]

    @property
    def weakened(self) -> list[str]:
        return _joined(one.weakened for one in self.checks.values())

    @property
    def were_red(self) -> list[str]:
        return _joined(one.were_red for one in self.checks.values())

    @property
    def owed(self) -> list[str]:
        return _joined(one.owed for one in self.checks.values())

    @property
    def test_diff(self) -> str:
        return next((one.test_diff for one in self.checks.values() if one.weakened), "")

    @property
    def changed(self) -> list[str]:
        return _joined(one.changed for one in self.checks.values())

    @property
    def changed_by_kind(self) -> dict[str, list[str]]:
        """The changed tests under `rewritten`, `skipped`, `removed` or only `changed`."""
        how = {name: kind for one in self.checks.values() for name, kind in one.how_changed.items()}
        found: dict[str, list[str]] = {}
        for name in self.changed:
            found.setdefault(how.get(name, "changed"), []).append(name)
        return found

    @property
    def flaky(self) -> list[str]:
        return _joined([*one.flaky, *one.after.flaky] for one in self.checks.values())

    @property
    def doubt(self) -> Doubt | None:
        return next(filter(None, (one.unknown for one in self.checks.values())), None)

    @property
    def state(self) -> ProofState:
        if any(one.went_green for one in self.checks.values()):
            return "proven"
        return "unknown" if self.doubt else "unproven"
